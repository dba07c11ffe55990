"""Turns a list's items into messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ctxhealth.formats.places import at
from ctxhealth.formats.provider import ProviderFormat
from ctxhealth.model.format import Format
from ctxhealth.model.message import Message


def decode(format: Format, item: object) -> Message:
    return item if isinstance(item, Message) else format.decode(item)


def prompt_key(format: Format) -> str | None:
    return format.prompt_key if isinstance(format, ProviderFormat) else None


def decode_prompt(format: Format, rest: Mapping[str, Any]) -> Message | None:
    """The system prompt that a body keeps outside its list."""
    if isinstance(format, ProviderFormat) and format.prompt_key and format.prompt_key in rest:
        return at(format.prompt_key, format.decode_prompt, rest[format.prompt_key])
    return None


def turns(format: Format, items: Sequence[object], pieces: Sequence[Message], start: int = 0) -> Iterator[slice]:
    """The runs of items, from `start` on, that make one message each. `pieces` are the items decoded one by one."""
    for end in range(start + 1, len(items) + 1):
        if (
            end == len(items)
            or not isinstance(format, ProviderFormat)
            or not format.continues(pieces[end - 1], pieces[end])
            # A message that was given as one is whole already.
            or isinstance(items[end - 1], Message)
            or isinstance(items[end], Message)
        ):
            yield slice(start, end)
            start = end


def joins_items(format: Format) -> bool:
    """Whether several of its items can make one message."""
    return isinstance(format, ProviderFormat) and type(format).continues is not ProviderFormat.continues


def join(format: Format, pieces: Sequence[Message]) -> Message:
    return format.join(pieces) if len(pieces) > 1 and isinstance(format, ProviderFormat) else pieces[0]
