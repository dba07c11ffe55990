"""OpenAI's Chat Completions, which most transcripts and compatible servers also use."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ctxhealth.formats.blocks import BY_NAME, Dialect, noted
from ctxhealth.formats.media import inline
from ctxhealth.formats.places import at, each, expected
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.porting import Limits, port
from ctxhealth.formats.provider import ProviderFormat, blocks_of, settled, speaker, wire_object, with_residue
from ctxhealth.formats.residue import Json, restore
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Part, Text, Thinking, ToolCall, ToolResult

_MEDIA = {"image": "image_url", "audio": "input_audio", "file": "file"}
_NOT_IN_A_NAME = re.compile(r"[\s<|\\/>]")
# Text beside `content`. Compatible servers put thinking in one of the first two.
_FIELDS: dict[str, type[Thinking] | type[Text]] = {
    "reasoning_content": Thinking,
    "reasoning": Thinking,
    "refusal": Text,
}


def _accepted(media: Media) -> Media | None:
    media_type, data = inline(media.url) or ("", "")
    if media.kind == "file" and media_type == "application/pdf":
        return noted(media, {"$in": {"file": {"filename": "document.pdf"}}})
    if media.kind == "audio" and media_type == "audio/mpeg":
        return Media("audio", f"data:audio/mp3;base64,{data}")
    return media if media.kind == "image" or media_type in ("audio/wav", "audio/mp3") else None


DIALECT = Dialect("text", "thinking", "function", lambda media: _MEDIA.get(media.kind, "file"))
LIMITS = Limits(call_id=re.compile(r".{1,40}"), media=_accepted, unique_ids=False, media_in_results=False)


class ChatFormat(ProviderFormat):
    name = "openai-chat"
    max_tokens_key = "max_completion_tokens"

    def claims(self, item: object) -> bool:
        fields = fields_of(item)
        if tag(fields, "role") in ("tool", "function") or "tool_calls" in fields or "function_call" in fields:
            return True
        return any(tag(block) in ("image_url", "input_audio", "file") for block in blocks_of(fields))

    def decode(self, item: object) -> Message:
        wire = wire_object(item)
        role, name = tag(wire, "role"), tag(wire, "name") or None
        if role in ("tool", "function"):
            result = DIALECT.read_result(wire.get("tool_call_id"), wire.get("content"), wire.get("is_error"))
            result = noted(result, {"$legacy": True} if role == "function" else {})
            message = Message("tool", (result,), name, format=self.name)
        else:
            who = speaker(wire, "system, developer, user, assistant, tool or function")
            content, notes = DIALECT.read_content(wire.get("content"))
            content = [
                noted(part, {"$inline": True}) if isinstance(part, ToolCall | ToolResult) else part for part in content
            ]
            beside = [kind(wire[key], extra={"$field": key}) for key, kind in _FIELDS.items() if tag(wire, key)]
            parts = (*beside, *content, *read_calls(wire))
            message = Message(settled(who, parts), parts, name, format=self.name, extra=notes)
        return with_residue(message, wire, _write(message)[0])

    def encode(self, messages: Sequence[Message]) -> Json:
        items: list[Json] = []
        for message in port(messages, self.name, LIMITS):
            if message.format is None and message.name is not None:
                message = replace(message, name=_NOT_IN_A_NAME.sub("_", message.name) or None)
            *others, last = _write(message)
            items += [*others, restore(last, message.extra)]
        return {"messages": items}

    def validate(self, messages: Sequence[Message]) -> list[str]:
        problems = list(LIMITS.problems(messages))
        for index, message in enumerate(messages):
            place = f"messages[{index}]"
            if not message.parts and not message.extra.get("audio"):
                problems.append(f"{place}: the message has neither content nor tool calls")
            if message.extra.get("tool_calls") == []:
                problems.append(f"{place}: tool_calls is an empty list")
            if message.name and _NOT_IN_A_NAME.search(message.name):
                problems.append(f"{place}: name {message.name!r} holds white space or one of < > | \\ /")
            held = [*message.parts, *(part for result in message.tool_results for part in result.content)]
            if message.role != "user" and any(isinstance(part, Media) for part in held):
                problems.append(f"{place}: only a user message can hold images, audio or files")
        return problems


def read_calls(wire: Json) -> list[Part]:
    """The calls in `tool_calls` and in the older `function_call`."""
    calls = wire.get("tool_calls")
    if not isinstance(calls, list | None):
        raise expected("a list of tool calls", calls, "tool_calls")
    parts = each("tool_calls", _read_call, calls or ())
    if wire.get("function_call") is not None:
        parts.append(noted(at("function_call", _read_call, wire["function_call"]), {"$legacy": True}))
    return parts


def _read_call(call: object) -> Part:
    if isinstance(call, dict):
        # Hand-written transcripts often leave out the wrapper, or borrow another format's call.
        flat = "tool_call" if "args" in call else "tool_use" if "input" in call else "bare_call"
        for name in ("function", "custom", flat) if "name" in call else ("function", "custom"):
            if part := DIALECT.read_as(BY_NAME[name], call):
                return part
        raise expected("the function's name and arguments", call.get("function"), "function")
    raise expected("a tool call", call)


def _write(message: Message) -> list[Json]:
    """One item, unless an edit left results in a message that cannot hold them all."""
    items: list[Json] = []
    wire: Json = {"role": "user" if message.role == "tool" else message.role, "content": None}
    content: list[Part] = []
    for part in message.parts:
        if isinstance(part, ToolResult) and "$inline" not in part.extra:
            head = {"role": "function"} if "$legacy" in part.extra else {"role": "tool", "tool_call_id": part.call_id}
            items.append({**head, "content": DIALECT.write_result(part)})
        elif isinstance(part, ToolCall) and "$legacy" in part.extra:
            wire["function_call"] = DIALECT.write_block(part)
        elif isinstance(part, ToolCall) and "$inline" not in part.extra:
            wire.setdefault("tool_calls", []).append(DIALECT.write_block(part))
        elif isinstance(part, Text | Thinking) and "$field" in part.extra:
            wire[part.extra["$field"]] = part.text
        else:
            content.append(part)
    if content or not message.tool_calls:
        wire["content"] = DIALECT.write_content(content, message.extra)
    if not items or len(items) < len(message.parts):
        items.append(wire)
    if message.name is not None:
        items[-1]["name"] = message.name
    return items
