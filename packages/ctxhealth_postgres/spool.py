"""Where a machine's events wait while the server is away, and how its processes share out step numbers meanwhile."""

from __future__ import annotations

import importlib
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from ctxhealth.model.errors import StoreError
from ctxhealth.model.store import Row
from ctxhealth.plugins.forks import no_fork
from ctxhealth.sessions.forgetting import tombstone, without_sessions
from ctxhealth_duckdb.folder import PRIVATE_FOLDER, Folder
from ctxhealth_duckdb.tail import Tail
from ctxhealth_postgres import events
from ctxhealth_postgres.server import Server
from ctxhealth_postgres.statements import statement

_PARCELS = "parcels"
# The silence that sending bears, however near or far its deadline is.
LEAST_SECONDS, MOST_SECONDS = 1.0, 300.0


class SpoolError(StoreError):
    """The fault is this machine's, such as a full disk, and not the server's."""


def locked(folder: Folder, timeout: float) -> AbstractContextManager[None]:
    # A child forked during this import would wait for ever for its end.
    with no_fork():
        importlib.import_module("filelock")
    return folder.locked(timeout)


def mark_by_clock() -> int:
    """Stands in for the server's mark, in a process that has not heard it yet."""
    return time.time_ns() // 1000


class Spool(Tail):
    """Each event in the file is a parcel: the rows of one `Store.append`, which reach the server all or none."""

    def keep(self, rows: Sequence[Row], mark: int | None) -> None:
        self.append([Row(_PARCELS, {"mark": mark_by_clock() if mark is None else mark, "rows": rows})])

    def send(self, server: Server, deadline: float) -> None:
        """Send what any process has left here. Being killed or cut off at any point loses and doubles nothing."""
        if not self.count():
            return
        with locked(self._folder, max(deadline - time.monotonic(), 0)):
            for at, batch in enumerate(self.batches()):
                left = deadline - time.monotonic()
                if at and left <= 0:
                    raise StoreError(f"{server.url.shown}: time ran out, and some events still wait on disk")
                if parcels := [json.loads(each) for each in batch.events.get(_PARCELS, ())]:
                    with server.writing(min(max(left, LEAST_SECONDS), MOST_SECONDS)) as tx:
                        forgotten = events.hold_tombstones(tx, min(each["mark"] for each in parcels))
                        events.add(tx, [row for each in parcels for row in _living(forgotten, **each)])
                self.discard(batch)
            # What was sent may be forgotten later, from another machine.
            self.scrub()

    def waiting_rows(self) -> int:
        return sum(len(json.loads(each)["rows"]) for batch in self.batches() for each in batch.events.get(_PARCELS, ()))

    def beyond_unconfirmed(self, wanted: Mapping[str, range]) -> dict[str, range]:
        """What to ask of the server, which may not have heard of the numbers taken during an outage."""
        with self._open(recording=True) as db:
            starts = {owner: max(steps.start, _numbers(db, owner)[1]) for owner, steps in wanted.items()}
        return {owner: range(start, start + len(wanted[owner])) for owner, start in starts.items()}

    def settle(self, wanted: Mapping[str, range], granted: Mapping[str, int]) -> dict[str, int]:
        """Each range's start: that which the server `granted`, unless there is none or it was taken here meanwhile."""
        starts = {}
        with self._writing(recording=True) as db:
            for owner, steps in wanted.items():
                next_step, unconfirmed = _numbers(db, owner)
                if (start := granted.get(owner, -1)) < unconfirmed:
                    start = max(start, next_step, steps.start)
                    unconfirmed = start + len(steps)
                db.execute(statement("set_numbers"), [owner, max(next_step, start + len(steps)), unconfirmed])
                starts[owner] = start
        return starts

    @contextmanager
    def _open(self, *, recording: bool = False) -> Iterator[sqlite3.Connection]:
        if recording:
            # Making the spool's own folder reports any failure.
            with suppress(OSError):
                self._folder.path.parent.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        try:
            with super()._open(recording=recording) as db:
                yield db
        except StoreError as error:
            raise SpoolError(str(error)) from error

    def _connect(self) -> sqlite3.Connection:
        db = super()._connect()
        try:
            db.execute(statement("make_numbers"))
        except BaseException:
            db.close()
            raise
        return db


def _numbers(db: sqlite3.Connection, owner: str) -> tuple[int, int]:
    return db.execute(statement("numbers"), [owner]).fetchone() or (0, 0)


def _living(forgotten: Mapping[str, int], mark: int, rows: Sequence[Row]) -> list[Row]:
    """A parcel's rows, less those of the sessions that were forgotten since it was made."""
    rows = [Row(*each) for each in rows]
    sessions = {row.fields["session_id"] for row in rows if "session_id" in row.fields} if forgotten else ()
    gone = {each for each in sessions if forgotten.get(tombstone(each), mark) > mark}
    return without_sessions(rows, gone) if gone else rows
