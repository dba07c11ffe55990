"""What a recording process needs in order to let go of a session that the store has forgotten."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ctxhealth.model.digest import digest
from ctxhealth.model.store import Row
from ctxhealth.text.encoding import well_formed

_REFERENCES = ("reply_id", "tools_id", "params_id", "content_id", "pack_id")
_LISTS_OF_REFERENCES = ("added_ids", "before_ids", "after_ids")


def tombstone(session_id: str) -> str:
    """All that a store keeps of a forgotten session."""
    return digest(["forgotten", well_formed(session_id)])


def without_sessions(rows: Sequence[Row], session_ids: Collection[str]) -> list[Row]:
    """The rows less those of these sessions, and less the contents, documents and packs that only they refer to."""
    owned = [row for row in rows if "session_id" in row.fields]
    unused = referred(row for row in owned if row.fields["session_id"] in session_ids)
    unused -= referred(row for row in owned if row.fields["session_id"] not in session_ids)

    def stays(row: Row) -> bool:
        if "session_id" in row.fields:
            return row.fields["session_id"] not in session_ids
        return row.fields.get("pack_id", row.fields["id"]) not in unused

    return list(filter(stays, rows))


def referred(rows: Iterable[Row]) -> set[str]:
    """The ids of the contents, documents and packs that the rows use."""
    found: set[str] = set()
    for _, fields in rows:
        found.update(fields[name] for name in _REFERENCES if name in fields)
        found.update(each for name in _LISTS_OF_REFERENCES for each in fields.get(name, ()))
    return found
