"""What a model call's span says was sent and answered, in whichever convention."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ctxhealth.formats.conversation import find_format, read
from ctxhealth.formats.plain import tag
from ctxhealth.formats.replies import read_reply
from ctxhealth.formats.residue import Json, as_text
from ctxhealth.formats.tools import read_tools
from ctxhealth.formats.traces import genai
from ctxhealth.formats.traces.otlp import Span, parsed
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.step import Tool

# What OpenInference writes in place of content that it was told to hide.
HIDDEN = "__REDACTED__"
_SIDES = {"input": "gen_ai.prompt", "output": "gen_ai.completion"}
_BLOCKS = ("text", "tool_use", "tool_result", "thinking", "image", "image_url")
# No convention nests deeper, and a name with thousands of dots must not exhaust the stack.
_DEEPEST = 12


class Request(NamedTuple):
    messages: list[Message]
    partial: bool = False


class Contents:
    """Each span repeats the history, so what was read once is shared."""

    def __init__(self) -> None:
        self._messages: dict[str, Message] = {}
        self._tools: dict[str, tuple[Tool, ...] | None] = {}
        self._chat = find_format("openai-chat")

    def request(self, span: Span) -> Request:
        """Empty and partial if the messages were not recorded, or were cut short."""
        with suppress(InputError):
            if messages := self._structured(span, "input"):
                return Request([*self._instructions(span), *messages], span.incomplete)
        listed = self._listed(span, "input")
        if listed.messages and not listed.partial:
            return listed
        # SDKs keep 128 attributes by default, which a long history exceeds. The raw body is only one.
        with suppress(InputError):
            if isinstance(body := span.data("input.value"), dict) and (whole := read(body)).messages:
                return Request([self._messages.setdefault(each.id, each) for each in whole.messages], whole.partial)
        return Request(listed.messages, partial=True)

    def reply(self, span: Span) -> Message | None:
        """The first choice."""
        with suppress(InputError):
            if messages := self._structured(span, "output"):
                return Message("assistant", messages[0].parts, messages[0].name)
        if said := [each for each in self._listed(span, "output").messages if each.role == "assistant"]:
            # The items of a Responses reply are listed as messages, and belong together.
            is_one = len(said) == 1 or all(each.text for each in said)
            return said[0] if is_one else Message("assistant", tuple(part for each in said for part in each.parts))
        with suppress(InputError):
            if isinstance(body := span.data("output.value"), dict):
                return read_reply(body).message
        return None

    def tools(self, span: Span) -> tuple[Tool, ...] | None:
        """None unless all are known, since a missing one would look made up when the model calls it."""
        given = span.data("gen_ai.tool.definitions")
        if given is None and not span.incomplete:
            schemas = [parsed(_at(each, "tool").get("json_schema")) for each in _items(_tree(span, "llm.tools"))]
            functions = _items(_tree(span, "llm.request.functions"))
            given = schemas or [each | {"parameters": parsed(each.get("parameters"))} for each in functions] or None
        if given is None and isinstance(body := span.data("input.value"), dict):
            given = body.get("tools")
        if (key := json.dumps(given)) not in self._tools:
            try:
                self._tools[key] = read_tools(given)
            except InputError:
                self._tools[key] = None
        return self._tools[key]

    def _shared(self, item: object, decode: Callable[[object], Message]) -> Message:
        if (key := json.dumps(item)) not in self._messages:
            self._messages[key] = decode(item)
        return self._messages[key]

    def _structured(self, span: Span, side: str) -> list[Message]:
        items = span.data(f"gen_ai.{side}.messages") or span.data(_SIDES[side])
        if not isinstance(items, list):
            return []
        has_parts = [isinstance(item, dict) and "parts" in item for item in items]
        decoders = [genai.read_message if each else self._chat.decode for each in has_parts]
        messages = list(map(self._shared, items, decoders))
        # Some instrumentations keep the outline of each message when content is switched off.
        return messages if any(map(_has_content, items)) else []

    def _instructions(self, span: Span) -> list[Message]:
        if not (given := span.attributes.get("gen_ai.system_instructions")):
            return []
        parts = listed if isinstance(listed := parsed(given), list) else [as_text(given)]
        return [self._shared({"role": "system", "parts": parts}, genai.read_message)] if parts else []

    def _listed(self, span: Span, side: str) -> Request:
        """Messages with an attribute for each field, as in OpenInference and the earlier GenAI instrumentations."""
        tree = _tree(span, f"llm.{side}_messages") or _tree(span, _SIDES[side])
        entries = [_at(each, "message") or each for each in _items(tree)]
        wires = [_chat_message(each, "user" if side == "input" else "assistant") for each in entries]
        if any(map(_is_hidden, wires)) or not any(each["content"] or "tool_calls" in each for each in wires):
            return Request([], partial=True)
        try:
            messages = [self._shared(wire, self._chat.decode) for wire in wires]
        except InputError:
            return Request([], partial=True)
        return Request(messages, span.incomplete or any(str(at) not in tree for at in range(len(messages))))


def _has_content(item: Json) -> bool:
    said = {"content", "text", "arguments", "response", "result", "uri", "data"}
    return "parts" not in item or any(not isinstance(part, dict) or part.keys() & said for part in item["parts"])


def _is_hidden(wire: Json) -> bool:
    content = wire["content"]
    return content == HIDDEN or (isinstance(content, list) and {"type": "text", "text": HIDDEN} in content)


def _chat_message(entry: Json, usual_role: str) -> Json:
    role, call_id = tag(entry, "role") or usual_role, as_text(entry.get("tool_call_id"))
    blocks = [_block(_at(each, "message_content")) for each in _items(_at(entry, "contents"))]
    wire: Json = {"role": genai.role_of(role), "content": [*filter(None, blocks)] or _content(entry.get("content"))}
    if call_id or role == "tool":
        return wire | {"role": "tool", "tool_call_id": call_id}
    calls = [_at(each, "tool_call") or each for each in _items(_at(entry, "tool_calls"))]
    if name := tag(entry, "function_call_name"):
        calls.append({"name": name, "arguments": entry.get("function_call_arguments_json")})
    if calls:
        wire["tool_calls"] = [*map(_call, calls)]
    return wire | ({"name": entry["name"]} if tag(entry, "name") else {})


def _call(call: Json) -> Json:
    given = _at(call, "function") or call
    function = {"name": tag(given, "name"), "arguments": as_text(given.get("arguments"))}
    return {"id": as_text(call.get("id")), "type": "function", "function": function}


def _block(content: Json) -> Json | None:
    if url := tag(_at(_at(content, "image"), "image"), "url"):
        return {"type": "image_url", "image_url": {"url": url}}
    if "text" not in content:
        return None
    kind = "thinking" if tag(content) == "reasoning" else "text"
    return {"type": kind, kind: as_text(content["text"])}


def _content(content: object) -> Any:
    """A provider's list of blocks is recorded as its JSON."""
    blocks = parsed(content) if isinstance(content, str) and content.startswith("[{") else None
    if isinstance(blocks, list) and all(isinstance(each, dict) and tag(each) in _BLOCKS for each in blocks):
        return blocks
    return None if content is None else as_text(content)


def _tree(span: Span, prefix: str) -> Json:
    """The attributes under a prefix, nested by the dots in their names."""
    tree: Json = {}
    for name, value in span.attributes.items():
        if name.startswith(f"{prefix}."):
            *path, last = name[len(prefix) + 1 :].split(".", _DEEPEST)
            node = tree
            for key in path:
                if not isinstance(node.get(key), dict):
                    node[key] = {}
                node = node[key]
            node[last] = value
    return tree


def _at(tree: Json, key: str) -> Json:
    return found if isinstance(found := tree.get(key), dict) else {}


def _items(tree: Json) -> list[Json]:
    return [_at(tree, key) for key in sorted(filter(str.isdecimal, tree), key=lambda key: (len(key), key))]
