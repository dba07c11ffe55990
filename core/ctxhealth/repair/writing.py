"""Writing a plan in the host's format."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ctxhealth.formats.conversation import Conversation, encode
from ctxhealth.model.message import Message
from ctxhealth.repair.plan import Entry


def written(
    entries: Sequence[Entry], request: Conversation, given: Sequence[object]
) -> tuple[list[Any], dict[str, Any]]:
    """The list to send, and the keys that stand beside it. `request` was read from the items `given`."""
    items: list[Any] = []
    beside: dict[str, Any] = {}
    ends = [*request.positions[1:], len(given)]

    def encoded(messages: list[Message]) -> list[Any]:
        if request.shape.items == "models":
            return messages
        (_, listed), *others = encode(messages, request.format).items()
        beside.update(others)
        return list(listed)

    for are_results, group in groupby(entries, lambda entry: entry.message.role == "tool"):
        run = list(group)
        # Some formats want the results of one reply in one item.
        if are_results and any(entry.kind == "mended" for entry in run):
            items += encoded([entry.message for entry in run])
            continue
        for entry in run:
            if entry.kind == "own" and entry.source is not None:
                if (start := request.positions[entry.source]) is not None:
                    items += given[start : ends[entry.source]]
            else:
                entry.items = entry.items or encoded([entry.message])
                items += entry.items
    return items, beside
