"""Requests for the providers' own SDKs, with their cache hints."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ctxhealth.formats.anthropic import LIMITS
from ctxhealth.formats.conversation import encode
from ctxhealth.formats.plain import tag
from ctxhealth.formats.requests import ANTHROPIC, CHAT, RESPONSES, request_settings
from ctxhealth.formats.residue import Json
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media
from ctxhealth.model.step import Tool
from ctxhealth.packs.caching import cache_key, prefix_of
from ctxhealth.repair.thinking import unbound
from ctxhealth.text.quoting import quote

if TYPE_CHECKING:
    from ctxhealth.packs.compiled import CompiledPack

# Anthropic demands a limit on the reply, and every Claude model allows this one.
DEFAULT_MAX_TOKENS = 4_096
_DATED = re.compile(r"_\d{8}$")
_MARK = "cache_control"
_UNMARKABLE = ("thinking", "redacted_thinking", "reasoning")


class Outgoing(NamedTuple):
    """`ends` are the numbers of leading messages that are worth caching, and `mark` is Anthropic's for them."""

    compiled: CompiledPack
    messages: list[Message]
    ends: list[int]
    mark: Json | None

    @classmethod
    def of(cls, compiled: CompiledPack, *, cache: bool | Literal["1h"]) -> Outgoing:
        # A pack puts its items before a history, and newer Claude models refuse thinking whose prefix has changed.
        kept = unbound(compiled.messages, 0, compiled.model)
        if not (messages := [message for message in kept if message is not None]):
            raise InputError("there is nothing to send; add an item, or compile it with a task", "pack")
        prefix = prefix_of(compiled)
        ends = {end - sum(one is None for one in kept[:end]) for end in (prefix.messages, prefix.with_history)}
        mark = {"type": "ephemeral"} | ({"ttl": "1h"} if cache == "1h" else {})
        return cls(compiled, messages, sorted(ends - {0}) if cache else [], mark if cache else None)

    @property
    def key(self) -> str | None:
        return cache_key(self.compiled) if self.mark else None


def chat(outgoing: Outgoing) -> Json:
    return _openai(outgoing, CHAT)


def responses(outgoing: Outgoing) -> Json:
    return _openai(outgoing, RESPONSES)


def _openai(outgoing: Outgoing, format: str) -> Json:
    body = _body(outgoing, format)
    return body | {"prompt_cache_key": key} if (key := outgoing.key) else body


def anthropic(outgoing: Outgoing) -> Json:
    require_anthropic_images(outgoing.compiled)
    body = _body(outgoing, ANTHROPIC)
    body.setdefault("max_tokens", DEFAULT_MAX_TOKENS)
    if not body["messages"]:
        raise InputError("Anthropic takes no request of instructions alone; compile the pack with a task", "pack")
    if outgoing.mark is None:
        return body
    # With those that came in a history there could be more than four, or two lifetimes in the wrong order.
    for blocks in (body.get("tools"), body.get("system"), *(message["content"] for message in body["messages"])):
        unmark(blocks)
    for end in outgoing.ends:
        # The format merges and drops messages, so the prefix alone shows where in the body it ends.
        head = encode(outgoing.messages[:end], ANTHROPIC)
        if turns := head["messages"]:
            holder = body["messages"][len(turns) - 1]
            holder["content"] = marked(holder["content"], outgoing.mark)
        elif prompt := head.get("system"):
            body["system"] = marked(body["system"], outgoing.mark, 1 if isinstance(prompt, str) else len(prompt))
    loaded = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    if loaded and not prefix_of(outgoing.compiled).messages:
        loaded[-1][_MARK] = dict(outgoing.mark)
    return body


def require_anthropic_images(compiled: CompiledPack) -> None:
    """The format would put a note in the place of an image that Anthropic does not take."""
    for decision in compiled.included:
        for each in decision.item.attachments:
            if each.kind == "image" and LIMITS.media(Media("image", each.url)) is None:
                raise InputError("Anthropic takes only JPEG, PNG, GIF and WebP images", quote(decision.item.name))


def marked(content: str | Sequence[Any], mark: Json, within: int | None = None) -> Any:
    """The content with a mark on the last of its first `within` blocks that can take one."""
    if not content:
        return content
    blocks: list[Any] = [content] if isinstance(content, str) else list(content)
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    for block in reversed(blocks[:within]):
        if block.get("type") not in _UNMARKABLE:
            block[_MARK] = dict(mark)
            break
    return blocks


def unmark(blocks: object) -> None:
    for block in blocks if isinstance(blocks, list) else ():
        if isinstance(block, dict):
            block.pop(_MARK, None)
            if block.get("type") == "tool_result":
                unmark(block.get("content"))


def _built_into(tool: Tool) -> str | None:
    """None for a function, which every format can describe."""
    if tool.parameters is not None or (kind := tag(tool.raw)) in ("", "function"):
        return None
    if "custom" in tool.raw:
        return CHAT
    return ANTHROPIC if _DATED.search(kind) or kind == "mcp_toolset" else RESPONSES


def _body(outgoing: Outgoing, format: str) -> Json:
    compiled = outgoing.compiled
    settings = request_settings((), {"max_output_tokens": compiled.reserved_output_tokens}, format, native=False)
    for tool in compiled.tools:
        if (owner := _built_into(tool)) not in (None, format):
            raise InputError(f"{quote(tool.name)!r} is a tool that only {owner} takes", "tools")
    tools = request_settings(compiled.tools, {}, format, native=True)
    model = {"model": compiled.model} if compiled.model else {}
    return model | encode(outgoing.messages, format) | tools | settings
