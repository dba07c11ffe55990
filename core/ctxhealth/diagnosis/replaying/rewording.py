"""Messages with other words in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Part, Text, ToolCall, ToolResult

P = TypeVar("P", bound=Part)


def reworded(message: Message, text: str, call_id: str | None) -> Message:
    """Text for its tool result's content, or else for its own words. Calls and attachments stay."""
    results = message.tool_results
    if not results and call_id is None:
        kept = [_bare(part) for part in message.parts if isinstance(part, ToolCall | Media)]
        return Message(message.role, (Text(text), *kept), message.name)
    chosen = [each for each in results if call_id in (None, each.call_id)]
    if len(chosen) != 1:
        ids = ", ".join(repr(each.call_id) for each in results) or "none"
        raise InputError(f"call_id= must pick one of the message's tool results, which are: {ids}", "edit")
    new = ToolResult(chosen[0].call_id, (Text(text),))
    parts = tuple(new if part is chosen[0] else _bare(part) for part in message.parts)
    return Message(message.role, parts, message.name)


def with_text_swapped(message: Message, old: str, new: str) -> Message:
    def swapped(part: P) -> P:
        if isinstance(part, Text):
            return replace(part, text=part.text.replace(old, new))
        return replace(part, content=tuple(map(swapped, part.content))) if isinstance(part, ToolResult) else part

    parts = tuple(map(swapped, message.parts))
    return message if parts == message.parts else replace(message, parts=parts)


def prompt_length(messages: Sequence[Message]) -> int:
    return len(list(takewhile(lambda message: message.role == "system", messages)))


def _bare(part: P) -> P:
    return replace(part, extra={})
