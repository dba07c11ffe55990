"""Erasing sessions from the server, in one transaction."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable

from ctxhealth.sessions.forgetting import tombstone
from ctxhealth_postgres.checkpoints import remove_threads
from ctxhealth_postgres.server import Transaction
from ctxhealth_postgres.statements import escaped, unescaped

_HANDOVER = "handover/"


def find(tx: Transaction, asked: Collection[str]) -> list[str]:
    """Those of the sessions that have left anything, their replays, and the replays of those."""
    family = {tombstone(each): each for each in asked}
    newest = list(family)
    while newest:
        replays = {tombstone(each): each for each in _field("session_id", tx.run("replays", [newest]))}
        newest = list(replays.keys() - family.keys())
        family |= replays
    found = {family[owner] for (owner,) in tx.run("recorded", [list(family)])}
    found.update(unescaped(shelf).removeprefix(_HANDOVER) for (shelf,) in tx.run("shelves_held", [_journals(asked)]))
    found.update(unescaped(thread) for (thread,) in tx.run("threads_held", [[*map(escaped, asked)]]))
    return sorted(found)


def erase(tx: Transaction, asked: Collection[str]) -> list[str]:
    # Or a content could go just as another session comes to use it. Writers that tire of waiting use their spools.
    tx.run("exclude_writers")
    if found := find(tx, asked):
        owners = {"owners": [*map(tombstone, found)]}
        threads = _field("thread", tx.run("own_threads", owners))
        tx.run("erase_events", owners)
        tx.run("bury", owners)
        # Last, since graphs have no spool.
        tx.run("erase_shelves", [_journals(found)])
        remove_threads(tx, {*found, *threads})
    return found


def _field(name: str, rows: Iterable[tuple[str, ...]]) -> set[str]:
    return {json.loads(fields)[name] for (fields,) in rows}


def _journals(session_ids: Iterable[str]) -> list[str]:
    return [escaped(_HANDOVER + each) for each in session_ids]
