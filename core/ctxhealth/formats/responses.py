"""OpenAI's Responses API, where one assistant turn is a run of items."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxhealth.formats.blocks import SAID, Dialect, noted
from ctxhealth.formats.media import inline
from ctxhealth.formats.places import expected
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.porting import Limits, port
from ctxhealth.formats.provider import SPEAKERS, ProviderFormat, blocks_of, speaker, wire_object
from ctxhealth.formats.residue import Json, residue, restore
from ctxhealth.model.message import Message, Role
from ctxhealth.model.parts import Extra, Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.model.step import Tool

_OUTPUTS = frozenset(
    f"{tool}_call_output" for tool in ("function", "custom_tool", "computer", "local_shell", "shell", "apply_patch")
)
_OWN_ITEMS = ("_call", "_output", "reasoning", "item_reference", "compaction", "_list_tools", "_request", "_response")
_OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")


def _spelling(media: Media) -> str:
    if media.kind == "image":
        return "input_image"
    return "input_file" if media.url is None or media.url.startswith("data:") else "input_file_url"


def _accepted(media: Media) -> Media | None:
    if media.kind == "image":
        return noted(media, {"detail": "auto"})
    if found := inline(media.url):
        return noted(media, {"filename": "document.pdf"}) if found[0] == "application/pdf" else None
    return media if media.kind == "file" else None


INPUT = Dialect("input_text", "reasoning", "function_call", _spelling)
OUTPUT = Dialect("output_text", "reasoning", "function_call", _spelling)
LIMITS = Limits(call_id=re.compile(r".{1,64}"), media=_accepted)


class ResponsesFormat(ProviderFormat):
    """An assistant Message's `$items` note lists its message items: how many parts each held, and its residue."""

    name = "openai-responses"
    list_key = "input"
    prompt_key = "instructions"
    max_tokens_key = "max_output_tokens"

    def claims(self, item: object) -> bool:
        fields = fields_of(item)
        kind = tag(fields)
        if kind.endswith(_OWN_ITEMS) and "role" not in fields:
            return True
        kinds = [tag(block) for block in blocks_of(fields)]
        # An Anthropic reply has the type `message` too.
        return any(one in _OWN_BLOCKS for one in kinds) or (kind == "message" and not kinds and "model" not in fields)

    def decode(self, item: object) -> Message:
        wire = wire_object(item)
        kind = tag(wire)
        if kind in _OUTPUTS:
            result = INPUT.read_result(wire.get("call_id", wire.get("id")), wire.get("output"))
            return Message("tool", (noted(result, residue(wire, _write_result(result))),), format=self.name)
        if kind in ("", "message"):
            if "role" in wire or wire.keys() - {"type"} != {"id"}:
                return self._decode_message(wire)
            part: Part = Opaque(wire)  # A reference to a stored item may leave out its type.
        else:
            part = OUTPUT.read_block(wire, (Thinking, ToolCall))
        role: Role = "assistant"
        if isinstance(part, Opaque):
            role = SPEAKERS.get(tag(wire, "role"), "user" if kind.endswith("_response") else "assistant")
            part = noted(part, {"$item": True})
        return Message(role, (part,), format=self.name)

    def _decode_message(self, wire: Json) -> Message:
        role = speaker(wire)
        if wire.get("tool_calls"):
            raise expected("function_call items instead", wire["tool_calls"], "tool_calls")
        parts, notes = (OUTPUT if role == "assistant" else INPUT).read_content(wire.get("content"), SAID)
        parts = parts or [Text("")]
        extra = notes | residue(wire, _write_message(role, parts, notes))
        if role == "assistant" and (extra or len(parts) > 1):
            extra = {"$items": [[len(parts), extra]]}
        return Message(role, tuple(parts), format=self.name, extra=extra)

    def decode_prompt(self, prompt: object) -> Message | None:
        if not prompt or not isinstance(prompt, str):
            return None
        return Message("system", (Text(prompt),), format=self.name, extra={"$instructions": True})

    def continues(self, previous: Message, message: Message) -> bool:
        return previous.role == message.role == "assistant" and previous.format == message.format == self.name

    def join(self, pieces: Sequence[Message]) -> Message:
        spoken = [piece for piece in pieces if not _stands_alone(piece.parts[0])]
        items = [piece.extra.get("$items", [[1, {}]])[0] for piece in spoken]
        extra = {"$items": items} if any(piece.extra for piece in spoken) else {}
        return Message("assistant", tuple(part for one in pieces for part in one.parts), format=self.name, extra=extra)

    def encode(self, messages: Sequence[Message]) -> Json:
        body: Json = {"input": []}
        for message in port(messages, self.name, LIMITS):
            if "$instructions" in message.extra and "instructions" not in body:
                body["instructions"] = message.text
            else:
                body["input"] += _write(message)
        return body

    def encode_tool(self, tool: Tool, schema: Json) -> Json:
        # Strict mode is the default here, and it rejects most schemas that were not written for it.
        definition = {"name": tool.name, "description": tool.description, "parameters": schema}
        return {"type": "function", **definition, "strict": False}

    def validate(self, messages: Sequence[Message]) -> list[str]:
        problems = list(LIMITS.problems(messages))
        for index, message in enumerate(messages):
            if message.parts and isinstance(message.parts[-1], Thinking):
                problems.append(f"messages[{index}]: a reasoning item lacks the call or message that followed it")
        return problems


def _stands_alone(part: Part) -> bool:
    return isinstance(part, Thinking | ToolCall | ToolResult) or "$item" in part.extra


def _write_result(result: ToolResult) -> Json:
    return {"type": "function_call_output", "call_id": result.call_id, "output": INPUT.write_result(result)}


def _write_message(role: Role, parts: Sequence[Part], notes: Extra) -> Json:
    return {"role": role, "content": (OUTPUT if role == "assistant" else INPUT).write_content(parts, notes)}


def _write(message: Message) -> Iterator[Json]:
    role: Role = "user" if message.role == "tool" else message.role
    layout = deque(message.extra.get("$items", ()) if role == "assistant" else [(len(message.parts), message.extra)])
    for alone, group in groupby(message.parts, _stands_alone):
        parts = list(group)
        if alone:
            for part in parts:
                yield (
                    restore(_write_result(part), part.extra)
                    if isinstance(part, ToolResult)
                    else OUTPUT.write_block(part)
                )
            continue
        while parts:
            count, extra = layout.popleft() if layout else (1, {})
            yield restore(_write_message(role, parts[:count], extra), extra)
            del parts[:count]
