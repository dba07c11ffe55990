"""Reads successive requests of one conversation, paying only for what is new."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from ctxhealth.formats.conversation import Conversation, assemble
from ctxhealth.formats.decoding import decode, decode_prompt, join, joins_items, prompt_key, turns
from ctxhealth.formats.detection import claimant, find_format, implied
from ctxhealth.formats.envelope import unwrap
from ctxhealth.formats.places import each
from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.provider import blocks_of
from ctxhealth.formats.tools import read_tools
from ctxhealth.model.format import Format
from ctxhealth.model.history import common_prefix, common_run
from ctxhealth.model.message import Message
from ctxhealth.model.step import Tool

T = TypeVar("T")


class Reader:
    """An item that is, or equals, one of the last request's gives the same `Message` object again.

    The list may be changed in place between requests, but an item may not: being the same object, it looks unchanged.
    Plain messages read before the format showed itself keep the format that they were read in.
    """

    def __init__(self, format: str | None = None) -> None:
        self._fixed = find_format(format) if format else None
        self._claimant: Format | None = None
        self._items: list[Any] = []
        self._pieces: list[Message] = []
        self._messages: list[Message] = []
        self._positions: list[int] = []
        self._prompt: _Last[Message | None] = _Last()
        self._tools: _Last[tuple[Tool, ...] | None] = _Last()

    def read(self, data: object) -> Conversation:
        items, rest, shape = given = unwrap(data)
        shared = _shared(self._items, items)
        # After an edit near the start, most of the last request follows unchanged.
        run = _run(self._items[shared:], items[shared:])
        start, stop, old_start = shared + run.start, shared + run.stop, len(self._items) - len(run)
        others = items[shared:start] + items[stop:]
        claimed = self._fixed or claimant(others, self._claimant if shared or run else None)
        format = claimed or implied(items, rest, shape)
        prompt = self._prompt.get(rest.get(prompt_key(format) or ""), lambda: decode_prompt(format, rest))
        tools = self._tools.get(rest.get(shape.tools_key), lambda: read_tools(rest.get(shape.tools_key)))
        earlier = _Earlier(self._items[shared:old_start], self._pieces[shared:old_start], others)
        decoded = partial(each, shape.key or "messages", partial(earlier.decode, format))
        pieces = self._pieces[:shared] + decoded(items[shared:start], shared)
        pieces += self._pieces[old_start:] + decoded(items[stop:], stop)

        messages, positions = self._joined(format, items, pieces, shared)
        self._claimant, self._items, self._pieces = claimed, items, pieces
        self._messages, self._positions = messages, positions
        return assemble(format, messages, positions, prompt=prompt, tools=tools, given=given)

    def _joined(
        self, format: Format, items: list[Any], pieces: list[Message], shared: int
    ) -> tuple[list[Message], list[int]]:
        if not joins_items(format):
            return pieces, list(range(len(pieces)))
        # The last shared message may have gained or lost items, so it is put together again.
        kept = max(bisect_left(self._positions, shared) - 1, 0)
        messages, positions = self._messages[:kept], self._positions[:kept]
        joined = self._joined_from(kept)
        for run in turns(format, items, pieces, self._positions[kept] if shared else 0):
            messages.append(joined.get(tuple(map(id, pieces[run]))) or join(format, pieces[run]))
            positions.append(run.start)
        return messages, positions

    def _joined_from(self, first: int) -> dict[tuple[int, ...], Message]:
        """The last request's messages from `first` on, by the identity of their pieces."""
        starts = self._positions[first:]
        runs = map(slice, starts, [*starts[1:], len(self._pieces)])
        return {tuple(map(id, self._pieces[run])): one for run, one in zip(runs, self._messages[first:], strict=True)}


class _Earlier:
    """The last request's items after the shared start, which a trimmed or edited history repeats elsewhere."""

    def __init__(self, items: Sequence[object], pieces: Sequence[Message], wanted: Sequence[object]) -> None:
        self._identical: dict[int, Message] = {}
        self._candidates: defaultdict[Hashable, list[tuple[object, Message]]] = defaultdict(list)
        present = set(map(id, wanted))
        for item, piece in zip(items, pieces, strict=True):
            if id(item) in present:
                self._identical[id(item)] = piece
            else:
                self._candidates[_fingerprint(item)].append((item, piece))

    def decode(self, format: Format, item: object) -> Message:
        if id(item) in self._identical:
            return self._identical[id(item)]
        candidates = self._candidates.get(_fingerprint(item), []) if self._candidates else []
        for index, (old, _) in enumerate(candidates):
            if _shared([old], [item]):
                return candidates.pop(index)[1]
        return decode(format, item)


class _Last(Generic[T]):
    """The last result, for as long as its source stays equal."""

    def __init__(self) -> None:
        self._last: tuple[object, T] | None = None

    def get(self, source: object, make: Callable[[], T]) -> T:
        source = list(source) if isinstance(source, list) else source
        if self._last is None or not _shared([self._last[0]], [source]):
            self._last = source, make()
        return self._last[1]


def _shared(old: list[Any], new: list[Any]) -> int:
    try:
        return common_prefix(old, new)
    except Exception:  # Comparing the caller's objects runs the caller's code. Converting them again is always right.
        return 0


def _run(old: list[Any], new: list[Any]) -> range:
    try:
        return common_run(old, new)
    except Exception:
        return range(len(new), len(new))


def _fingerprint(item: object) -> Hashable:
    """Equal for equal items, and different for most others."""
    fields = fields_of(item)
    block = next(blocks_of(fields), {})
    own = (tag(fields, key) for key in ("content", "id", "call_id", "tool_call_id"))
    return (*own, *(tag(block, key) for key in ("text", "thinking", "id", "tool_use_id")))
