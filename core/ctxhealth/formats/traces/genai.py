"""Messages and tools in the shape of OpenTelemetry's GenAI conventions, both ways."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctxhealth.formats.media import inline
from ctxhealth.formats.places import expected
from ctxhealth.formats.plain import tag
from ctxhealth.formats.provider import settled
from ctxhealth.formats.residue import Json, as_data, as_text
from ctxhealth.model.message import Message, Role
from ctxhealth.model.parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from ctxhealth.model.step import Tool

_ROLES: Mapping[str, Role] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
}
_MEDIA = ("blob", "uri", "file")


def role_of(name: str) -> Role:
    """The conventions allow any role. What is not the system's or the model's is input."""
    return _ROLES.get(name.lower(), "user")


def read_message(item: object) -> Message:
    if not isinstance(item, dict) or not isinstance(parts := item.get("parts"), list):
        raise expected("a message with parts", item)
    read = tuple(map(_read_part, parts))
    return Message(settled(role_of(tag(item, "role")), read), read, tag(item, "name") or None)


def write_message(message: Message) -> Json:
    named = {"name": message.name} if message.name else {}
    return {"role": message.role, "parts": [*map(_write_part, message.parts)], **named}


def write_tool(tool: Tool) -> Json:
    kind = tag(tool.raw) or "function"
    fields = {"type": kind, "name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {key: value for key, value in fields.items() if value}


def _read_part(part: object) -> Part:
    if not isinstance(part, dict):
        return Text(part) if isinstance(part, str) else Opaque(part)
    match tag(part):
        case "reasoning" | "thinking":
            return Thinking(as_text(part.get("content")))
        case "tool_call":
            return ToolCall(as_text(part.get("id")), tag(part, "name"), as_text(part.get("arguments")))
        case "tool_call_response":
            failed = part.get("is_error")
            content = _read_response(part.get("response", part.get("result")))
            return ToolResult(as_text(part.get("id")), content, failed if isinstance(failed, bool) else None)
    return _read_content(part)


def _read_content(part: Json) -> Text | Media | Opaque:
    if tag(part) == "text":
        return Text(as_text(part.get("content", part.get("text"))))
    if tag(part) not in _MEDIA:
        return Opaque(part)
    data = tag(part, "content") and f"data:{tag(part, 'mime_type')};base64,{part['content']}"
    modality = tag(part, "modality")
    return Media(modality if modality in ("image", "audio") else "file", tag(part, "uri") or data or None)


def _read_response(response: object) -> tuple[Text | Media | Opaque, ...]:
    if isinstance(response, list) and response and all(map(_is_content, response)):
        return tuple(map(_read_content, response))
    return () if response is None else (Text(as_text(response)),)


def _is_content(value: object) -> bool:
    """A tool's own data may have a `type` too."""
    if not isinstance(value, dict):
        return False
    if tag(value) == "text":
        return value.keys() in ({"type", "content"}, {"type", "text"})
    return tag(value) == "opaque" or (tag(value) in _MEDIA and "modality" in value)


def _write_part(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "content": part.text}
        case Thinking():
            return {"type": "reasoning", "content": part.text}
        case Media() if part.url and not part.url.startswith("data:"):
            return {"type": "uri", "modality": part.kind, "uri": part.url}
        case Media():
            # The bytes would go out again with every step, and cannot be masked.
            media_type, _ = inline(part.url) or (None, "")
            return {"type": "blob", "modality": part.kind, "mime_type": media_type, "content": ""}
        case Opaque():
            return {"type": "opaque", "data": part.data}
        case ToolCall():
            data = as_data(part.arguments)
            arguments = data if isinstance(data, dict) else part.arguments
            return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}
        case ToolResult():
            is_text = all(isinstance(each, Text) for each in part.content)
            response: Any = part.text if is_text else [*map(_write_part, part.content)]
            flag = {} if part.is_error is None else {"is_error": part.is_error}
            return {"type": "tool_call_response", "id": part.call_id, "response": response, **flag}
