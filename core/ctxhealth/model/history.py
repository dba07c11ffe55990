"""Requests that share their common beginning, so that a long session takes linear memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, overload

from ctxhealth.model.message import Message

# More than one step adds. Beyond it, a run is not looked for, which is slower but just as right.
_MOST_NEW_ITEMS = 256


class History(Sequence[Message]):
    """An immutable sequence of messages: a view of the start of a list that only ever grows.

    Histories derived from one another must be extended by one thread at a time.
    """

    __slots__ = ("_items", "_length")

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self._items = list(messages)
        self._length = len(self._items)

    @classmethod
    def of(cls, messages: Sequence[Message]) -> History:
        return messages if isinstance(messages, History) else cls(messages)

    def head(self, length: int) -> History:
        """The first `length` messages, without copying."""
        view = History()
        view._items, view._length = self._items, min(length, self._length)
        return view

    def plus(self, messages: Iterable[Message]) -> History:
        """This history followed by `messages`. Copies only where it departs from a longer history."""
        view, more = self.head(self._length), list(messages)
        there = view._items[view._length : view._length + len(more)]
        if there == more[: len(there)]:
            view._items += more[len(there) :]
        else:
            view._items = view._items[: view._length] + more
        view._length += len(more)
        return view

    def shared_with(self, other: History) -> int:
        """How many leading messages the two have in common."""
        limit = min(self._length, other._length)
        return limit if self._items is other._items else common_prefix(self._items, other._items, limit)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Message]:
        return islice(self._items, self._length)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            start, stop, stride = index.indices(self._length)
            return self._items[start:stop] if stride == 1 else list(self)[index]
        return self._items[range(self._length)[index]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History | list | tuple) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"History({list(self)!r})"


def common_prefix(a: list[Any], b: list[Any], limit: int | None = None) -> int:
    """How many leading items are equal. Compares slices, so that the loop over items runs in C."""
    low, high = 0, min(len(a), len(b)) if limit is None else limit
    if a[:high] == b[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        if a[low:middle] == b[low:middle]:
            low = middle
        else:
            high = middle
    return low


def common_run(old: list[Any], new: list[Any]) -> range:
    """Where in `new` the last items of `old` stand, found without comparing the items before them one by one."""
    for end in range(len(new), max(len(new) - _MOST_NEW_ITEMS, 0), -1) if old else ():
        if new[end - 1] is old[-1]:
            return range(end - common_prefix(old[::-1], new[end - 1 :: -1]), end)
    return range(len(new), len(new))
