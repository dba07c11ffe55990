"""A mapping that forgets what has gone unused for longest."""

from __future__ import annotations

from collections import OrderedDict
from contextlib import suppress
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Takes no lock, so that an agent's thread never waits on it; a race costs at most a forgotten entry."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._items: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        try:
            self._items.move_to_end(key)
            return self._items[key]
        except KeyError:
            return None

    def put(self, key: K, value: V) -> V | None:
        """Returns the value that had to make room, if any."""
        self._items[key] = value
        with suppress(KeyError):
            self._items.move_to_end(key)
            if len(self._items) > self._limit:
                return self._items.popitem(last=False)[1]
        return None

    def pop(self, key: K) -> V | None:
        return self._items.pop(key, None)

    def values(self) -> list[V]:
        """Oldest first."""
        return list(self._items.values())

    def keys(self) -> list[K]:
        return list(self._items)

    def clear(self) -> None:
        self._items.clear()

    def __len__(self) -> int:
        return len(self._items)
