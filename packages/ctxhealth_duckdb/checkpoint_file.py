"""The SQLite file that holds checkpoints. It is apart from the events, so that a graph never waits behind a fold."""

from __future__ import annotations

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ctxhealth.model.errors import StoreError
from ctxhealth.plugins.forks import at_fork, no_fork
from ctxhealth_duckdb import schema
from ctxhealth_duckdb.folder import PRIVATE_FILE, Folder

FORMAT = 1
# Giving up fails the graph's run, so this allows for a long queue of writers on a slow disk.
BUSY_SECONDS = 30.0
# A commit survives a power cut, deleted bytes are overwritten, and the log stays near a megabyte.
_SETTINGS = (
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
    "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1100000"
)


class CheckpointFile:
    def __init__(self, folder: Folder) -> None:
        self.path = folder.path / "checkpoints.sqlite"
        self._folder = folder
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        _files.add(self)

    def exists(self) -> bool:
        try:
            self.path.stat()
        except FileNotFoundError:
            return False
        except OSError as error:
            # Taking this for an empty store would start a thread afresh.
            raise StoreError(f"{self.path}: {error.strerror}") from error
        return True

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection]:
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            # Asked each time, as a newer ctxhealth may take the file over while this one runs.
            if (found := _format(db)) > FORMAT:
                raise StoreError(
                    f"{self.path}: has format {found}, and this ctxhealth knows up to {FORMAT}; upgrade ctxhealth"
                )
            yield db

    def empty_log(self) -> None:
        """Until then, the log holds old copies of what was deleted."""
        with self._open() as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with no_fork(), self._lock:
            connection, self._connection = self._connection, None
            if connection:
                with suppress(sqlite3.Error):
                    connection.close()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with no_fork(), self._lock:
            try:
                if not self.exists():
                    self.close()
                    self._folder.create()
                    # Exclusively, as closing a file that SQLite has open in this process would drop its locks.
                    with suppress(FileExistsError):
                        self.path.touch(PRIVATE_FILE, exist_ok=False)
                # If the user replaced the store, our connection would go on writing to a file that nobody can find.
                if (inode := self.path.stat().st_ino) != self._inode:
                    self.close()
                self._connection, self._inode = self._connection or self._connect(), inode
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                self.close()
                raise StoreError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from error

    def _connect(self) -> sqlite3.Connection:
        address = self.path.as_uri() + "?mode=rw"
        db = sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        try:
            _prepare(db)
        except BaseException:
            db.close()
            raise
        return db


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _prepare(db: sqlite3.Connection) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.executescript(_SETTINGS)
            if not _format(db):
                db.executescript(
                    "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                    f"BEGIN IMMEDIATE; {schema.script('checkpoint_tables')} PRAGMA user_version = {FORMAT}; COMMIT"
                )
            return
        except sqlite3.OperationalError as error:
            # A change of journal mode does not wait for other connections as statements do.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            db.rollback()
            time.sleep(0.01)


def _close_all() -> None:
    """SQLite loses committed rows if a connection is open across a fork."""
    for file in list(_files):
        if file._lock.acquire(blocking=False):
            try:
                file.close()
            finally:
                file._lock.release()


def _new_locks() -> None:
    for file in _files:
        file._lock = threading.RLock()


_files: weakref.WeakSet[CheckpointFile] = weakref.WeakSet()
at_fork(before=_close_all, in_child=_new_locks)
