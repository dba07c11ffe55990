"""A cache that is bounded in bytes."""

from __future__ import annotations

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

# About what Python spends on an entry beside its data.
_ENTRY_BYTES = 400


class Memo(Generic[K, V]):
    """Forgets everything once it is full, so that a hit costs one dictionary lookup and takes no lock."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._items: dict[K, V] = {}
        self.get = self._items.get

    def put(self, key: K, value: V, size: int) -> None:
        if self._size > self._limit:
            self._items.clear()
            self._size = 0
        self._items[key] = value
        self._size += size + _ENTRY_BYTES
