"""What the built-in formats have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctxhealth.formats.places import expected
from ctxhealth.formats.plain import fields_of, plain, tag
from ctxhealth.formats.residue import Json, residue
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message, Role
from ctxhealth.model.parts import Part, ToolResult
from ctxhealth.model.step import Tool

SPEAKERS: Mapping[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
}


class ProviderFormat:
    """A format with a request body of its own. The defaults suit one whose body holds only the list."""

    name: str
    list_key = "messages"
    prompt_key: str | None = None
    max_tokens_key = "max_tokens"

    def decode_prompt(self, prompt: object) -> Message | None:
        """The value of `prompt_key` as a system message, or None if it holds no prompt."""
        return None

    def continues(self, previous: Message, message: Message) -> bool:
        """Whether two neighbouring items belong to one message."""
        return False

    def join(self, pieces: Sequence[Message]) -> Message:
        """One message from items that continue one another."""
        return pieces[0]

    def encode_tool(self, tool: Tool, schema: Json) -> Json:
        """A function tool that was defined in another format."""
        return {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": schema},
        }


def wire_object(item: object) -> Json:
    """A private copy of an item."""
    wire = plain(item)
    if not isinstance(wire, dict):
        raise expected("a message", item)
    return wire


def speaker(wire: Json, roles: str = "system, developer, user or assistant") -> Role:
    """The role of a message that is not a tool's. Only an assistant can do without content."""
    role = SPEAKERS.get(tag(wire, "role"))
    if role is None:
        raise expected(roles, wire.get("role"), "role")
    if "content" not in wire and (role != "assistant" or "parts" in wire):
        raise InputError("the message has no content", "content")
    return role


def settled(role: Role, parts: Sequence[Part]) -> Role:
    """`tool` for a user's message that holds nothing but results."""
    return "tool" if role == "user" and parts and all(isinstance(part, ToolResult) for part in parts) else role


def with_residue(message: Message, wire: Json, usual: Json) -> Message:
    extra = residue(wire, usual)
    return replace(message, extra={**message.extra, **extra}) if extra else message


def blocks_of(fields: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The content blocks of an item that has not been checked yet."""
    content = fields.get("content")
    return map(fields_of, content if isinstance(content, list | tuple) else ())
