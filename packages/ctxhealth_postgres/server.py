"""Transactions on the server, from a few lasting connections. Nothing outlives a transaction, so a pooler will do."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxhealth.model.digest import digest
from ctxhealth.model.errors import StoreError
from ctxhealth.model.store import Params
from ctxhealth.plugins.forks import at_fork, no_fork
from ctxhealth_postgres.statements import MIGRATIONS, statement
from ctxhealth_postgres.url import Url

if TYPE_CHECKING:
    from ctxhealth_postgres.connection import Connection

# Giving up fails the caller's run, so this allows for a long queue of writers.
PATIENCE_SECONDS = 30.0
# A small hosted database takes 60 connections in all.
MAX_CONNECTIONS = 4
# How long a connection that has lain idle gets to show that it still leads somewhere.
_IDLE_SECONDS = 5.0
# Subjects share this many locks, since a server has room for only a few thousand.
_TURNS = 512


class State(NamedTuple):
    """`identity` changes if the tables are made anew or restored, and `mark` grows when sessions are erased."""

    format: int
    identity: str
    mark: int


class Transaction:
    def __init__(self, db: Connection, state: State) -> None:
        self.db, self.state = db, state

    def run(self, name: str, params: Params = None) -> list[tuple[Any, ...]]:
        cursor = self.db.execute(statement(name), params, binary=True)
        return cursor.fetchall() if cursor.description else []

    def take_turn(self, kind: str, *subjects: str) -> None:
        """Wait for other transactions on these subjects, and keep later ones waiting until this one ends."""
        turns = {int(digest(each), 16) % _TURNS for each in subjects}
        self.run("take_turn", [f"ctxhealth {kind}", sorted(turns)])


class Server:
    def __init__(self, url: Url) -> None:
        self.url = url
        self._idle: list[Connection] = []
        self._places = threading.BoundedSemaphore(MAX_CONNECTIONS)
        _servers.add(self)
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def reading(self, patience: float = PATIENCE_SECONDS) -> Iterator[Transaction | None]:
        """The store at one moment, or None if nothing was ever written. `patience` is the longest silence borne."""
        with self._begun("ISOLATION LEVEL REPEATABLE READ, READ ONLY", patience) as (db, state):
            yield Transaction(db, state) if state else None

    @contextmanager
    def writing(self, patience: float = PATIENCE_SECONDS) -> Iterator[Transaction]:
        """Makes or migrates the tables first, if need be."""
        with self._begun("ISOLATION LEVEL READ COMMITTED", patience) as (db, state):
            yield Transaction(db, state if state and state.format == len(MIGRATIONS) else self._migrate(db))

    def read(self, name: str, params: Params = None) -> list[tuple[Any, ...]]:
        with self.reading() as tx:
            return tx.run(name, params) if tx else []

    def close(self) -> None:
        _close(self._idle)

    @contextmanager
    def _begun(self, mode: str, patience: float) -> Iterator[tuple[Connection, State | None]]:
        driver, places, db = self._driver(), self._places, None
        if not places.acquire(timeout=patience):
            raise StoreError(f"{self.url.shown}: no connection came free in {patience:.3g} seconds")
        try:
            with suppress(IndexError):
                db = self._idle.pop()
            if db:
                try:
                    db.patience = min(patience / 3, _IDLE_SECONDS)
                    state = self._begin(db, mode, patience)
                except driver.Error:
                    # As after a restart of the server. Nothing was written, so trying again is safe.
                    db.close()
                    db = None
            if db is None:
                db = driver.connect(self.url)
                db.patience = patience
                state = self._begin(db, mode, patience)
            db.patience = patience
            yield db, self._known(state)
            db.execute("COMMIT")
            self._idle.append(db)
            db = None
        except driver.Error as error:
            self.close()
            cause = " ".join((error.diag.message_primary or str(error).partition("\n")[0]).split())
            # The original holds the connection's settings, and may quote a row.
            raise StoreError(f"{self.url.shown}: {self.url.masked(cause)}") from None
        finally:
            if db:
                db.close()
            places.release()

    def _begin(self, db: Connection, mode: str, patience: float) -> State | None:
        opening = statement("begin").format(mode=mode, milliseconds=int(patience * 1000) + 1)
        try:
            cursor = db.execute(opening + statement("state"))
        except self._driver().UndefinedTable:
            db.execute(f"ROLLBACK; {opening}")
            return None
        while cursor.nextset():
            pass
        return State(*cursor.fetchall()[0])

    def _migrate(self, db: Connection) -> State:
        db.execute(statement("take_turn_to_migrate"))
        [(has_schema, has_tables)] = db.execute(statement("made")).fetchall()
        # Even with IF NOT EXISTS, this needs a right that a role with a schema made for it lacks.
        if not has_schema:
            db.execute("CREATE SCHEMA ctxhealth")
        state = self._known(State(*db.execute(statement("state")).fetchall()[0]) if has_tables else None)
        for migration in MIGRATIONS[state.format if state else 0 :]:
            db.execute(migration.read_text(encoding="utf-8"))
        db.execute(statement("set_format"), [len(MIGRATIONS)])
        return State(*db.execute(statement("state")).fetchall()[0])

    def _known(self, state: State | None) -> State | None:
        if state and state.format > len(MIGRATIONS):
            known = f"this ctxhealth knows up to {len(MIGRATIONS)}"
            raise StoreError(f"{self.url.shown}: has format {state.format}, and {known}; upgrade ctxhealth")
        return state

    def _driver(self) -> ModuleType:
        try:
            with no_fork():
                from ctxhealth_postgres import connection
        except ImportError:
            raise StoreError(f"{self.url.shown}: needs psycopg: pip install 'ctxhealth[postgres]'") from None
        return connection


def _close(connections: list[Connection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close()


def _leave_to_parent() -> None:
    """Using or closing a connection in a forked child would break it for the parent."""
    for server in _servers:
        _inherited.extend(server._idle)
        server._idle.clear()
        server._places = threading.BoundedSemaphore(MAX_CONNECTIONS)


_servers: weakref.WeakSet[Server] = weakref.WeakSet()
_inherited: list[Connection] = []
at_fork(in_child=_leave_to_parent)
