"""A session's handover state in the store: numbered entries, each written once and holding only what changed."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from ctxhealth.model.errors import StoreError, StoreReplacedError
from ctxhealth.sessions.stores import open_store

FORMAT = 1
Entry = dict[str, Any]


class Journal:
    """Knows how far this reader has got. Of two writers, only one gets each number, so neither overwrites the other."""

    def __init__(self, location: str, session_id: str) -> None:
        self._store = open_store(location)
        self.location, self.session_id = self._store.location, session_id
        self.length = 0
        self._shelves, self._shelf = self._store.shelves(), f"handover/{session_id}"
        self._last_saved_at: str | None = None

    def unread(self) -> list[Entry]:
        """What others have written since the last call. Raises `StoreReplacedError` once if the journal is gone."""
        if not self.length:
            shelf = self._shelves.items(self._shelf)
            entries = [shelf[key] for key in sorted(shelf)]
        elif (self._get(self.length - 1) or {}).get("saved_at") != self._last_saved_at:
            self.length = 0
            raise StoreReplacedError(f"{self.location}: the state of session {self.session_id!r} is gone")
        else:
            entries = []
            while entry := self._get(self.length + len(entries)):
                entries.append(entry)
        for entry in entries:
            if entry["format"] > FORMAT:
                raise StoreError(
                    f"{self.location}: session {self.session_id!r} is of a newer format; upgrade ctxhealth"
                )
        if entries:
            self.length, self._last_saved_at = self.length + len(entries), entries[-1]["saved_at"]
        return entries

    def append(self, entry: Entry) -> bool:
        """False, with nothing written, if there are unread entries."""
        stamped: Entry = entry | {"format": FORMAT, "saved_at": datetime.now(UTC).isoformat()}
        taken, _ = self._shelves.update(self._shelf, _key(self.length), lambda old: old or stamped)
        if taken is None:
            self.length, self._last_saved_at = self.length + 1, stamped["saved_at"]
        return taken is None

    def _get(self, number: int) -> Any:
        return self._shelves.get(self._shelf, _key(number))


def _key(number: int) -> str:
    return f"{number:010}"
