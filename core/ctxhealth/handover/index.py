"""Finding the few live statements that a new one may bear on, at a cost that does not grow with their number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import islice

# A word leads to this many of the latest statements that have it. So a rare word reaches back any distance, and a
# common one does not cost more as the conversation grows.
_PER_KEY = 16


class Index:
    """Ids under keys, in the order in which they were added."""

    def __init__(self) -> None:
        self._ids: dict[str, dict[str, None]] = {}
        self._keys: dict[str, tuple[str, ...]] = {}

    def add(self, name: str, keys: Iterable[str]) -> None:
        self.remove(name)
        self._keys[name] = tuple(set(keys))
        for key in self._keys[name]:
            self._ids.setdefault(key, {})[name] = None

    def remove(self, name: str) -> None:
        for key in self._keys.pop(name, ()):
            del self._ids[key][name]
            if not self._ids[key]:
                del self._ids[key]

    def latest(self, key: str, limit: int | None = None) -> list[str]:
        return list(islice(reversed(self._ids.get(key, {})), limit))

    def nearest(self, keys: Iterable[str], limit: int) -> list[str]:
        """Those that share most with `keys`, a rare key counting for more."""
        scores: Counter[str] = Counter()
        for key in sorted(keys):
            names = self.latest(key, _PER_KEY)
            scores.update(dict.fromkeys(names, 2 * _PER_KEY - len(names)))
        return [name for name, _ in scores.most_common(limit)]
