"""A local DuckDB store that follows the server, and answers the queries."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from ctxhealth.model.errors import StoreError
from ctxhealth.model.store import Row
from ctxhealth.sessions.forgetting import tombstone
from ctxhealth_duckdb.folder import PRIVATE_FILE, PRIVATE_FOLDER, Folder
from ctxhealth_duckdb.store import DuckDBStore
from ctxhealth_postgres.server import Server, Transaction
from ctxhealth_postgres.spool import locked

T = TypeVar("T")
# Another process may be making the first copy of a long history.
LOCK_SECONDS = 600.0
# A snapshot that saw no transaction.
_NOTHING = "1:1:"
_SESSION_TABLES = (
    "SELECT table_name FROM duckdb_columns() WHERE schema_name = 'internal' AND column_name = 'session_id'"
)


class _Position(NamedTuple):
    """The server's state, and the last snapshot whose events are all here."""

    format: int
    identity: str
    mark: int
    seen: str


class Mirror:
    def __init__(self, server: Server, home: Path) -> None:
        self._server = server
        self._home, self.folder = Folder(home), Folder(home / "mirror")
        self._note = self.folder.path / "position.json"
        self._store = DuckDBStore(self.folder.path)

    def read(self, question: Callable[[DuckDBStore], T]) -> T:
        """Ask it of all that the server has now. Queries run side by side, so one that met an erasure is repeated."""
        while True:
            before = self.refresh()
            answer = question(self._store)
            after = self._noted()
            if (before and before[:-1]) == (after and after[:-1]):
                return answer

    def refresh(self) -> _Position | None:
        try:
            self._home.path.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
            with locked(self._home, LOCK_SECONDS), self._server.reading(LOCK_SECONDS / 10) as tx:
                if tx is None:
                    self._clear()
                    return None
                return self._follow(tx)
        except OSError as error:
            advice = "queries need a folder for their copy; name one in CTXHEALTH_SPOOL"
            raise StoreError(f"{error.filename or self._home.path}: {error.strerror}; {advice}") from error
        finally:
            self._store.release()

    def _follow(self, tx: Transaction) -> _Position:
        old = self._noted() if self.folder.tail.exists() and self.folder.history.exists() else None
        [(snapshot, went_back)] = tx.run("snapshot", [old.seen if old else _NOTHING])
        if not old or went_back or (old.format, old.identity) != (tx.state.format, tx.state.identity):
            self._copy_anew(tx)
        elif old.mark == tx.state.mark:
            self._pull(tx, old.seen)
        elif not self._follow_erasure(tx, old):
            self._copy_anew(tx)
        new = _Position(*tx.state, snapshot)
        if new != self._noted():
            draft = self._note.with_suffix(".new")
            draft.touch(PRIVATE_FILE)
            draft.write_text(json.dumps(new), encoding="ascii")
            draft.replace(self._note)
        return new

    def _follow_erasure(self, tx: Transaction, old: _Position) -> bool:
        """False if it could not, as when a notebook holds the file."""
        self._note.unlink()
        gone = {owner for owner, _ in tx.run("tombstones", [old.mark])}
        try:
            tables = self._store.query(_SESSION_TABLES).fetchall()
            held = self._store.query(" UNION ".join(f"SELECT session_id FROM internal.{name}" for (name,) in tables))
            self._store.forget([each for (each,) in held.fetchall() if each is not None and tombstone(each) in gone])
        except StoreError:
            return False
        self._pull(tx, old.seen, erased=True)
        # A pack may have gone with a session that came and went unseen.
        return self._store.query("SELECT count(*) FROM internal.packs").fetchall() == tx.run("count_packs")

    def _copy_anew(self, tx: Transaction) -> None:
        self._clear()
        self._store.append([])
        self._pull(tx, _NOTHING)
        # Makes the DuckDB file, whose absence from now on means that someone has deleted it.
        self._store.query("SELECT 1")

    def _pull(self, tx: Transaction, seen: str, *, erased: bool = False) -> None:
        tx.run("open_news", {"seen": seen, "first": seen == _NOTHING, "erased": erased})
        # Or another query could fold a step whose contents are yet to come.
        with self.folder.locked(LOCK_SECONDS):
            while news := tx.run("fetch_news"):
                self._store.append([Row(table, json.loads(fields)) for table, fields in news])
        tx.run("close_news")

    def _clear(self) -> None:
        self._store.release()
        if self.folder.path.exists():
            self._note.unlink(missing_ok=True)
            with self.folder.locked(LOCK_SECONDS):
                for file in self.folder.path.iterdir():
                    if file.suffix != ".lock":
                        shutil.rmtree(file) if file.is_dir() else file.unlink(missing_ok=True)

    def _noted(self) -> _Position | None:
        with suppress(OSError, ValueError, TypeError):
            return _Position(*json.loads(self._note.read_bytes()))
        return None
