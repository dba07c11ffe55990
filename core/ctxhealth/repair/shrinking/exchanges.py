"""The groups of messages that stay or go together."""

from __future__ import annotations

from collections.abc import Sequence

from ctxhealth.formats.plain import tag
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Opaque, Thinking, ToolResult
from ctxhealth.repair.shrinking.markers import stands_for_messages
from ctxhealth.text.speakers import is_tool_output


def exchanges_of(messages: Sequence[Message]) -> list[list[int]]:
    """An assistant message with all that answers it, or any other message alone."""
    groups: list[list[int]] = []
    asking: list[int] | None = None
    for index, message in enumerate(messages):
        previous = messages[index - 1] if index else None
        follows_reasoning = previous is not None and any(isinstance(part, Thinking) for part in previous.parts[-1:])
        if asking is not None and (follows_reasoning if message.role == "assistant" else _answers(message, previous)):
            asking.append(index)
        else:
            groups.append([index])
            asking = groups[-1] if message.role == "assistant" else asking
    return groups


def _answers(message: Message, previous: Message | None) -> bool:
    if any(isinstance(part, ToolResult) or "$item" in part.extra for part in message.parts):
        return message.role != "system"
    return previous is not None and previous.role == "assistant" and is_tool_output(message)


def is_gap(message: Message) -> bool:
    """Whether an earlier pass put it in place of the messages that it dropped."""
    return message.role == "user" and len(message.parts) == 1 and stands_for_messages(message.text)


def holds_history(message: Message) -> bool:
    """Whether it carries the provider's own summary of all that came before."""
    return any(isinstance(part, Opaque) and "compaction" in tag(part.data) for part in message.parts)


def is_mixed(message: Message) -> bool:
    """Whether a person's words share it with tool results. The words outlive the exchange."""
    return message.role == "user" and bool(message.tool_results) and bool(message.text.strip())
