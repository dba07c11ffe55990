"""Finding the few live statements that a new one may bear on, at a cost that does not grow with their number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from ctxhealth.handover import closing, merging
from ctxhealth.handover.atoms import Atom
from ctxhealth.handover.claims import claim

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


def wording_key(atom: Atom) -> str:
    return f"wording {atom.speaker} {merging.wording(atom.text)} {atom.about}"


def keys_for(atom: Atom) -> list[str]:
    """A statement's words are shelved by speaker, and those of tasks and questions by kind as well."""
    if atom.is_data:
        return [f"group {atom.group}"] if atom.group else []
    said = claim(atom)
    words = [*said.keys, *(f"sort {sort}" for sort in said.values)]
    if atom.kind == "question":
        waiting = [] if closing.is_labelled(atom) else [f"asked by {atom.speaker}"]
        return [wording_key(atom), *waiting, *(f"question:{word}" for word in words)]
    shelves = [atom.speaker, *(["task"] if atom.kind == "task" else [])]
    return [wording_key(atom), f"by {atom.speaker}", *(f"{shelf}:{word}" for shelf in shelves for word in words)]
