"""Finding the conversations in a graph's state. Nothing here changes a message."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Overwrite

REPLIES = frozenset({"ai", "AIMessageChunk"})
_ROLES = ("system", "developer", "user", "human", "assistant", "ai")


def conversations_in(values: Mapping[str, Any]) -> dict[str, list[BaseMessage]]:
    """The channels that hold a list of messages, leaving out LangGraph's own."""
    return {name: found for name, value in values.items() if name[:2] != "__" and (found := messages_in(value))}


def messages_in(value: object) -> list[BaseMessage]:
    """Empty unless the value is a list of nothing but messages."""
    if isinstance(value, _DeltaSnapshot):
        value = value.value
    if not isinstance(value, list) or not value or not _is_message(value[0]):
        return []
    if all(issubclass(kind, BaseMessage) for kind in set(map(type, value))):
        return value.copy()
    try:
        return convert_to_messages(value)
    except (ValueError, TypeError, KeyError, NotImplementedError):  # It only began like a conversation.
        return []


def after_writes(messages: Sequence[BaseMessage], writes: Iterable[Any]) -> list[BaseMessage]:
    """A saver is not shown a delta channel's reducer, so it is taken to append, replace and remove by id."""
    merged: dict[object, BaseMessage] = {message.id or object(): message for message in messages}
    for write in writes:
        if isinstance(write, Overwrite):
            merged, write = {}, write.value
        for message in messages_in(write if isinstance(write, list) and not _is_message(write) else [write]):
            if message.type != "remove":
                merged[message.id or object()] = message
            elif message.id == REMOVE_ALL_MESSAGES:
                merged.clear()
            else:
                merged.pop(message.id, None)
    return list(merged.values())


def outputs_in(messages: Sequence[BaseMessage]) -> dict[Hashable, int]:
    """The place of each reply and tool result, by what identifies it from one checkpoint to the next."""
    return {
        message.id or (at, str(message.content)): at
        for at, message in enumerate(messages)
        if message.type in REPLIES or message.type == "tool"
    }


def _is_message(item: object) -> bool:
    if isinstance(item, tuple | list):
        return len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES
    if isinstance(item, dict):
        return "role" in item and ("content" in item or "tool_calls" in item)
    return isinstance(item, BaseMessage)
