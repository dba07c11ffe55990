"""The ways in which the formats spell text, thinking and tool calls."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctxhealth.formats.places import expected
from ctxhealth.formats.residue import Json, as_data, as_text
from ctxhealth.model.parts import Part, Text, Thinking, ToolCall


@dataclass(frozen=True, slots=True)
class Spelling:
    """One shape of block. `read` gives None for a block of that `type` in another shape. Neither minds `extra`."""

    name: str
    block_type: str
    part: type[Part]
    read: Callable[[Json], Part | None]
    write: Callable[[Any], Json]


def object_arguments(call: ToolCall) -> Json:
    """The arguments for a format that takes only an object. Any other text is kept under one key."""
    data = as_data(call.arguments)
    if isinstance(data, dict):
        return data
    return {"arguments": call.arguments} if call.arguments.strip() else {}


def _text(kind: str, key: str = "text") -> Spelling:
    def read(block: Json) -> Text:
        if key not in block or not isinstance(block[key], str | None):
            raise expected("text", block.get(key), key)
        return Text(block[key] or "")

    return Spelling(kind, kind, Text, read, lambda part: {"type": kind, key: part.text})


def _read_text_document(block: Json) -> Text | None:
    match block.get("source"):
        case {"type": "text", "data": str(text)}:
            return Text(text)
    return None


def _write_text_document(part: Text) -> Json:
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": part.text}}


def _thinking(name: str, kind: str, key: str) -> Spelling:
    def read(block: Json) -> Thinking | None:
        return Thinking(as_text(block[key])) if key in block else None

    return Spelling(name, kind, Thinking, read, lambda part: {"type": kind, key: part.text})


def _reasoning(name: str, key: str, piece: str) -> Spelling:
    def read(block: Json) -> Thinking | None:
        pieces = block.get(key)
        if not pieces or not isinstance(pieces, list):
            return Thinking("") if key == "summary" else None
        return Thinking("\n\n".join(as_text(one.get("text") if isinstance(one, dict) else one) for one in pieces))

    def write(part: Thinking) -> Json:
        return {"type": "reasoning", "summary": [], key: [{"type": piece, "text": part.text}] if part.text else []}

    return Spelling(name, "reasoning", Thinking, read, write)


def _call(call_id: object, block: Json, key: str, place: str = "name") -> ToolCall:
    if not isinstance(name := block.get("name"), str):
        raise expected("the tool's name", name, place)
    return ToolCall(as_text(call_id), name, as_text(block.get(key)))


def _flat_call(kind: str, id_key: str, key: str, *, parsed: bool = False) -> Spelling:
    def write(call: ToolCall) -> Json:
        arguments = object_arguments(call) if parsed else call.arguments
        return {"type": kind, id_key: call.id, "name": call.name, key: arguments}

    return Spelling(kind, kind, ToolCall, lambda block: _call(block.get(id_key), block, key), write)


def _nested_call(kind: str, key: str) -> Spelling:
    def read(block: Json) -> ToolCall | None:
        inner = block.get(kind)
        return _call(block.get("id"), inner, key, f"{kind}.name") if isinstance(inner, dict) else None

    def write(call: ToolCall) -> Json:
        return {"id": call.id, "type": kind, kind: {"name": call.name, key: call.arguments}}

    return Spelling(kind, kind, ToolCall, read, write)


def _unfinished_call(kind: str) -> Spelling:
    """LangChain's calls whose arguments did not parse, or have not all arrived. Even the name may be missing."""

    def read(block: Json) -> ToolCall:
        return ToolCall(as_text(block.get("id")), as_text(block.get("name")), as_text(block.get("args")))

    return Spelling(kind, kind, ToolCall, read, _flat_call(kind, "id", "args").write)


def _action(tool: str, key: str) -> Spelling:
    """A built-in Responses tool that the client runs, and so must answer."""
    kind = f"{tool}_call"

    def read(block: Json) -> ToolCall | None:
        return ToolCall(as_text(block.get("call_id")), tool, as_text(block.get(key)))

    def write(call: ToolCall) -> Json:
        return {"type": kind, "call_id": call.id, key: object_arguments(call)}

    return Spelling(kind, kind, ToolCall, read, write)


def _write_bare_call(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": call.arguments}


SPELLINGS = (
    _text("text"),
    _text("input_text"),
    _text("output_text"),
    _text("refusal", "refusal"),
    Spelling("text_document", "document", Text, _read_text_document, _write_text_document),
    _thinking("thinking", "thinking", "thinking"),
    _thinking("reasoning_text", "reasoning", "reasoning"),
    _reasoning("reasoning_content", "content", "reasoning_text"),
    _reasoning("reasoning", "summary", "summary_text"),
    Spelling(
        "redacted_thinking",
        "redacted_thinking",
        Thinking,
        lambda _: Thinking(""),
        lambda _: {"type": "redacted_thinking"},
    ),
    _nested_call("function", "arguments"),
    _nested_call("custom", "input"),
    Spelling("bare_call", "", ToolCall, lambda block: _call(block.get("id"), block, "arguments"), _write_bare_call),
    _flat_call("tool_use", "id", "input", parsed=True),
    _flat_call("tool_call", "id", "args", parsed=True),
    _flat_call("function_call", "call_id", "arguments"),
    _flat_call("custom_tool_call", "call_id", "input"),
    _unfinished_call("invalid_tool_call"),
    _unfinished_call("tool_call_chunk"),
    _action("computer", "action"),
    _action("local_shell", "action"),
    _action("shell", "action"),
    _action("apply_patch", "operation"),
)
