"""Writing events to the server, each once however often it is sent."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ctxhealth.model.store import Row
from ctxhealth.sessions.forgetting import referred, tombstone
from ctxhealth.text.encoding import well_formed
from ctxhealth_duckdb.tail import spend_of
from ctxhealth_postgres.server import Transaction
from ctxhealth_postgres.statements import columns, escaped

# The rows that name another session or a thread, and the field in which they do.
_LINKS = {"parents": "parent_id", "threads": "thread"}


def reserve(tx: Transaction, wanted: Mapping[str, range]) -> dict[str, int]:
    """Like `Store.reserve_steps`, by owner."""
    if not wanted:
        return {}
    ends = tx.run("reserve", columns([(owner, steps.start, len(steps)) for owner, steps in wanted.items()]))
    return {owner: end - len(wanted[owner]) for owner, end in ends}


def hold_tombstones(tx: Transaction, mark: int) -> dict[str, int]:
    """When each session was forgotten, of those after `mark`. No more are until the transaction ends."""
    tx.run("exclude_forgetting")
    return dict(tx.run("tombstones", [mark]))


def add(tx: Transaction, rows: Sequence[Row]) -> None:
    # Of two rows with one id, the earlier counts.
    keyed = {(row.table, escaped(str(row.fields["id"]))): row for row in reversed(rows) if "id" in row.fields}
    if not keyed:
        return
    events = [(*key, _owner(row), " ".join(_uses(row)), _json(row)) for key, row in sorted(keyed.items())]
    steps = [keyed[key] for key in tx.run("add_events", columns(events)) if key[0] == "steps"]
    if steps:
        spent = [(_owner(row), row.fields.get("step", 0), *map(float, spend_of(row.fields)[1:])) for row in steps]
        tx.run("add_spend", columns(spent))


def _owner(row: Row) -> str:
    """A session is known by its tombstone, which fits in an index whatever its id is like."""
    if "session_id" in row.fields:
        return tombstone(row.fields["session_id"])
    return escaped(str(row.fields.get("pack_id", row.fields["id"])))


def _uses(row: Row) -> set[str]:
    if link := _LINKS.get(row.table):
        return {tombstone(row.fields[link])} if link in row.fields else set()
    return referred([row]) if "session_id" in row.fields else set()


def _json(row: Row) -> str:
    return well_formed(json.dumps(row.fields, ensure_ascii=False, separators=(",", ":"), default=str))
