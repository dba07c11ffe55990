"""Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ctxhealth.formats.blocks import SAID, Dialect
from ctxhealth.formats.media import inline
from ctxhealth.formats.plain import fields_of, plain, tag
from ctxhealth.formats.porting import Limits, port
from ctxhealth.formats.provider import ProviderFormat, blocks_of, settled, speaker, wire_object, with_residue
from ctxhealth.formats.residue import Json, restore
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolResult
from ctxhealth.model.step import Tool

MAX_CACHE_MARKS = 4
_MEDIA_TYPES = {"image": ("image/jpeg", "image/png", "image/gif", "image/webp"), "file": ("application/pdf",)}
_OWN_BLOCKS = ("tool_use", "tool_result", "thinking", "search_result", "container_upload", "compaction")


def _accepted(media: Media) -> Media | None:
    if found := inline(media.url):
        return media if found[0] in _MEDIA_TYPES.get(media.kind, ()) else None
    return media if media.kind in _MEDIA_TYPES and str(media.url).startswith(("http://", "https://")) else None


DIALECT = Dialect(
    "text", "thinking", "tool_use", lambda one: "image_source" if one.kind == "image" else "document_source"
)
LIMITS = Limits(call_id=re.compile(r"[a-zA-Z0-9_-]+"), media=_accepted, blank_text=False)


class AnthropicFormat(ProviderFormat):
    name = "anthropic"
    prompt_key = "system"

    def claims(self, item: object) -> bool:
        return any(
            tag(block).endswith(_OWN_BLOCKS) or "source" in block or "cache_control" in block
            for block in blocks_of(fields_of(item))
        )

    def decode(self, item: object) -> Message:
        wire = wire_object(item)
        role = speaker(wire, "user, assistant or system")
        parts, notes = DIALECT.read_content(wire.get("content"))
        if role == "system":
            notes["$inline"] = True
        message = Message(settled(role, parts), tuple(parts), tag(wire, "name") or None, format=self.name, extra=notes)
        return with_residue(message, wire, _write(message))

    def decode_prompt(self, prompt: object) -> Message | None:
        if not prompt:
            return None
        try:
            parts, notes = DIALECT.read_content(plain(prompt), SAID)
        except InputError as error:
            raise InputError(error.cause, error.place.removeprefix("content")) from None
        return Message("system", tuple(parts), format=self.name, extra=notes)

    def encode(self, messages: Sequence[Message]) -> Json:
        prompt: list[Message] = []
        turns: list[Message] = []
        for message in port(messages, self.name, LIMITS):
            if message.role == "system" and "$inline" not in message.extra:
                if not turns:
                    prompt.append(message)
                    continue
                # Moving it up into `system` would change the prefix that the cache and later thinking depend on.
                message = replace(message, role="user")
            if turns and turns[-1].role == message.role == "tool" and None in (message.format, turns[-1].format):
                message = replace(turns[-1], parts=turns.pop().parts + message.parts)
            turns.append(message)
        if turns and turns[-1].format is None and _ends_in_space(turns[-1]):
            *others, last = turns[-1].parts
            turns[-1] = Message("assistant", (*others, Text(last.text.rstrip()) if isinstance(last, Text) else last))
        body: Json = {"messages": [restore(_write(message), message.extra) for message in turns]}
        if prompt:
            body["system"] = DIALECT.write_content([part for one in prompt for part in one.parts], prompt[0].extra)
        return body

    def encode_tool(self, tool: Tool, schema: Json) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": schema}

    def validate(self, messages: Sequence[Message]) -> list[str]:
        problems = [*LIMITS.problems(messages), *_cache_problems(messages)]
        for index, message in enumerate(messages):
            prefill = index == len(messages) - 1 and message.role == "assistant"
            problems += (
                f"messages[{index}]: {problem}" for problem in _problems(message, first=not index, prefill=prefill)
            )
        if messages and all(message.role == "system" for message in messages):
            problems.append("messages: there is only a system prompt")
        return problems


def _write(message: Message) -> Json:
    role = "user" if message.role == "tool" else message.role
    wire = {"role": role, "content": DIALECT.write_content(message.parts, message.extra)}
    return {**wire, "name": message.name} if message.format and message.name else wire


def _ends_in_space(message: Message) -> bool:
    last = message.parts[-1] if message.parts and message.role == "assistant" else None
    return isinstance(last, Text) and last.text != last.text.rstrip()


def _problems(message: Message, *, first: bool, prefill: bool) -> Iterator[str]:
    parts = message.parts
    if first and "$inline" in message.extra:
        yield "the opening system prompt belongs in `system`, not in the list"
    if not prefill and (not parts or any(isinstance(part, Text) and not part.text.strip() for part in parts)):
        yield "content and text blocks must not be blank"
    if prefill and _ends_in_space(message):
        yield "a final assistant message must not end in white space"
    if any(isinstance(b, ToolResult) and not isinstance(a, ToolResult) for a, b in pairwise(parts)):
        yield "tool results must come before any other content"
    if any(
        isinstance(part, Thinking) and not (part.extra.get("signature") or part.extra.get("data")) for part in parts
    ):
        yield "a thinking block has no signature"
    for call in message.tool_calls:
        if not isinstance(call.parsed_arguments(), dict):
            yield f"the input of call {call.id!r} is not an object"


def _cache_marks(parts: Sequence[Part]) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, ToolResult):
            yield from _cache_marks(part.content)
        if mark := fields_of(part.data if isinstance(part, Opaque) else part.extra).get("cache_control"):
            yield mark


def with_cache_mark_of(source: Message, message: Message) -> Message:
    """The message with no cache mark but that of `source`, if it has one."""

    def unmarked(part: Any) -> Any:
        content = {"content": tuple(map(unmarked, part.content))} if isinstance(part, ToolResult) else {}
        return replace(part, extra={k: v for k, v in part.extra.items() if k != "cache_control"}, **content)

    parts = list(map(unmarked, message.parts))
    if parts and (mark := next(_cache_marks(source.parts), None)):
        parts[-1] = replace(parts[-1], extra={**parts[-1].extra, "cache_control": mark})
    return replace(message, parts=tuple(parts))


def _cache_problems(messages: Sequence[Message]) -> Iterator[str]:
    marks = [
        (index, fields_of(mark).get("ttl") == "1h")
        for index, message in enumerate(messages)
        for mark in _cache_marks(message.parts)
    ]
    if len(marks) > MAX_CACHE_MARKS:
        yield f"messages[{marks[MAX_CACHE_MARKS][0]}]: {len(marks)} cache marks, where {MAX_CACHE_MARKS} are allowed"
    for (_, was_long), (index, long) in pairwise(marks):
        if long and not was_long:
            yield f"messages[{index}]: a one-hour cache mark follows a five-minute one"
