"""The write-ahead tier: a SQLite file that any number of processes append to."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ctxhealth.model.errors import StoreError, StoreReplacedError
from ctxhealth.model.intervention import Spend
from ctxhealth.model.store import Forgotten, Row
from ctxhealth.plugins.forks import no_fork
from ctxhealth.sessions.forgetting import tombstone
from ctxhealth.text.encoding import well_formed
from ctxhealth_duckdb import schema
from ctxhealth_duckdb.folder import Folder
from ctxhealth_duckdb.sqlite_file import SqliteFile, connect, prepare, scrub, version_of

# Only background threads wait on this. A commit takes about a millisecond, so it allows for a long queue of writers.
BUSY_SECONDS = 10.0
# Bounds the memory of a fold that has much to catch up on.
BATCH_CHARACTERS = 32_000_000
_RAISE_HEAD = (
    "INSERT INTO heads VALUES (?, ?, ?, ?) ON CONFLICT (session_id) DO UPDATE SET "
    "next_step = max(next_step, excluded.next_step), tokens = max(tokens, excluded.tokens), "
    "cost_usd = max(cost_usd, excluded.cost_usd)"
)
_ADD_SPEND = (
    "INSERT INTO heads VALUES (?, 0, ?, ?) ON CONFLICT (session_id) DO UPDATE SET "
    "tokens = tokens + excluded.tokens, cost_usd = cost_usd + excluded.cost_usd"
)


class Batch(NamedTuple):
    """Events as JSON by table, up to and including the sequence number `last`."""

    generation: int
    last: int
    events: dict[str, list[str]]


class Tail(SqliteFile):
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        super().__init__()
        self._generation: int | None = None

    def reserve_steps(self, wanted: Mapping[str, range]) -> dict[str, int]:
        starts = {}
        self.notice_lost_history()
        with self._writing(recording=True) as db:
            known, self._generation = self._generation, _generation(db)
            if known not in (None, self._generation):
                raise StoreReplacedError(f"{self._folder.path}: was deleted or replaced")
            for session_id, steps in wanted.items():
                key = well_formed(session_id)
                [(taken,)] = db.execute("SELECT coalesce(max(next_step), 0) FROM heads WHERE session_id = ?", [key])
                starts[session_id] = start = max(taken, steps.start)
                db.execute(_RAISE_HEAD, [key, start + len(steps), 0, 0])
        return starts

    def is_numbered(self) -> bool:
        """False until `number_from` has said which step numbers the DuckDB file has used."""
        with self._open(recording=True) as db:
            return bool(db.execute("SELECT numbered FROM state").fetchone()[0])

    def number_from(self, heads: Iterable[tuple[str, int, int, float]]) -> None:
        with self._writing() as db:
            db.executemany(_RAISE_HEAD, heads)
            db.execute("UPDATE state SET numbered = 1")

    def notice_lost_history(self) -> None:
        if self._folder.tail.exists() and not self._folder.history.exists():
            with self._writing() as db:
                # Asked again, as the first fold may have ended while we waited to write.
                if not self._folder.history.exists():
                    db.execute("UPDATE state SET generation = random(), folded = 0 WHERE folded")

    def append(self, rows: Sequence[Row], *, mark: int | None = None) -> None:
        # A value that is not JSON, such as a plugin may put in a finding, must not hold up the rows around it.
        events = [(row.table, well_formed(json.dumps(row.fields, ensure_ascii=False, default=str))) for row in rows]
        with self._writing(recording=True) as db:
            if mark is not None and _mark(db) > mark:
                raise StoreReplacedError(f"{self._folder.path}: a session was forgotten meanwhile")
            db.executemany("INSERT INTO events (target, fields) VALUES (?, ?)", events)
            db.executemany(_ADD_SPEND, [spend_of(row.fields) for row in rows if row.table == "steps"])

    def forgotten(self, mark: int | None) -> Forgotten:
        with self._open(recording=True) as db:
            if mark is None:
                return Forgotten(_mark(db))
            found = dict(db.execute("SELECT tombstone, mark FROM tombstones WHERE mark > ? ORDER BY mark", [mark]))
        return Forgotten(max(found.values(), default=mark), frozenset(found))

    def bury(self, session_ids: Collection[str]) -> int:
        """Make the writers let go of these sessions. No event after the sequence number returned builds on them."""
        with self._writing(recording=True) as db:
            # By the clock, so that marks go on growing in a store that was deleted and made anew.
            mark = max(_mark(db) + 1, time.time_ns())
            db.executemany("INSERT INTO tombstones VALUES (?, ?)", [(mark, tombstone(each)) for each in session_ids])
            db.executemany("DELETE FROM heads WHERE session_id = ?", [(each,) for each in session_ids])
            return _end(db)

    def scrub(self) -> None:
        if self._folder.tail.exists():
            with self._open() as db:
                scrub(db, BUSY_SECONDS)

    def spent(self, session_id: str) -> Spend:
        if not self._folder.tail.exists():
            return Spend()
        with self._open() as db:
            query = "SELECT next_step, tokens, cost_usd FROM heads WHERE session_id = ?"
            return Spend(*db.execute(query, [well_formed(session_id)]).fetchone() or ())

    def count(self) -> int:
        if not self._folder.tail.exists():
            return 0
        with self._open() as db:
            return int(db.execute("SELECT count(*) FROM events").fetchone()[0])

    def batches(self, end: int | None = None) -> Iterator[Batch]:
        """What is there now. Events that arrive meanwhile are left, so that busy writers cannot keep a fold going."""
        if not self._folder.tail.exists():
            return
        with self._open() as db:
            end = _end(db) if end is None else end
            generation = _generation(db)
        last = 0
        while last < end:
            events: dict[str, list[str]] = {}
            size = 0
            with self._open() as db:
                if _generation(db) != generation:
                    return
                rows = db.execute("SELECT * FROM events WHERE seq > ? AND seq <= ? ORDER BY seq", [last, end])
                last = end
                for seq, table, fields in rows:
                    events.setdefault(table, []).append(fields)
                    if (size := size + len(fields)) > BATCH_CHARACTERS:
                        last = seq
                        break
                rows.close()
            yield Batch(generation, last, events)

    def discard(self, batch: Batch) -> None:
        with self._writing() as db:
            # In a store made anew since the batch was read, the same numbers belong to other events.
            if _generation(db) == batch.generation:
                db.execute("DELETE FROM events WHERE seq <= ?", [batch.last])
                db.execute("UPDATE state SET folded = 1")

    @contextmanager
    def _writing(self, *, recording: bool = False) -> Iterator[sqlite3.Connection]:
        with self._open(recording=recording) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _open(self, *, recording: bool = False) -> Iterator[sqlite3.Connection]:
        """Only `recording` creates the file, or marks it as beyond an older ctxhealth."""
        path = self._folder.tail
        with no_fork(), self._lock:
            try:
                if recording:
                    self._folder.create()
                db = self._connected(path)
                schema.refuse_newer(found := version_of(db), path)
                if recording and found < schema.version():
                    _prepare(db, schema.version())
                yield db
            except (sqlite3.Error, OSError) as error:
                self.close()
                raise StoreError(f"{path}: {getattr(error, 'strerror', None) or error}") from error

    def _connect(self) -> sqlite3.Connection:
        path = self._folder.tail
        # SQLite cannot make its side files in a read-only folder, and needs none if no writer has left any.
        frozen = not self._folder.is_writable() and not path.with_name(f"{path.name}-wal").exists()
        address = path.as_uri() + ("?immutable=1" if frozen else "?mode=rw")
        return connect(address, BUSY_SECONDS, _prepare)


def spend_of(step: Mapping[str, Any]) -> tuple[str, float, float]:
    """Tokens go in as a float, which SQLite takes at any size."""
    sent = step.get("input_tokens", 0 if "error" in step else step.get("estimated_input_tokens", 0))
    return well_formed(step["session_id"]), float(sent + step.get("output_tokens", 0)), step.get("cost_usd", 0)


def _end(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])


def _mark(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(mark), 0) FROM tombstones").fetchone()[0])


def _generation(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT generation FROM state").fetchone()[0])


def _prepare(db: sqlite3.Connection, version: int = 1) -> None:
    # A commit survives the death of the process at once, and a power cut after the next checkpoint.
    settings = "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1000000"
    prepare(db, settings=settings, tables=schema.script("tail"), version=version, patience=BUSY_SECONDS)
