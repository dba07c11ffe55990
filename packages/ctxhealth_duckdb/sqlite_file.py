"""One lasting connection to a SQLite file, safe across threads, forks and the file's deletion."""

from __future__ import annotations

import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ctxhealth.plugins.forks import at_fork, no_fork


class SqliteFile:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        _files.add(self)

    def close(self) -> None:
        with no_fork(), self._lock:
            connection, self._connection = self._connection, None
            if connection:
                with suppress(sqlite3.Error):
                    connection.close()

    def _connected(self, path: Path) -> sqlite3.Connection:
        """Call this inside `no_fork()` and the lock."""
        # If the user deleted the store, our connection would go on writing to a file that nobody can find.
        if (inode := path.stat().st_ino) != self._inode:
            self.close()
        self._connection, self._inode = self._connection or self._connect(), inode
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        raise NotImplementedError


def connect(address: str, patience: float, prepare: Callable[[sqlite3.Connection], None]) -> sqlite3.Connection:
    db = sqlite3.connect(address, patience, isolation_level=None, check_same_thread=False, uri=True)
    try:
        prepare(db)
    except BaseException:
        db.close()
        raise
    return db


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def prepare(db: sqlite3.Connection, *, settings: str, tables: str, version: int, patience: float) -> None:
    """Apply the connection's settings, and make the tables if the file is older than `version`."""
    deadline = time.monotonic() + patience
    while True:
        try:
            db.executescript(settings)
            if version_of(db) < version:
                db.executescript(
                    "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                    f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {version}; COMMIT"
                )
            return
        except sqlite3.OperationalError as error:
            # A change of journal mode does not wait for other connections as statements do.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            db.rollback()
            time.sleep(0.01)


def scrub(db: sqlite3.Connection, patience: float) -> None:
    """Leave no deleted byte in the file or its log. `secure_delete` misses the copies that moving a row leaves."""
    db.execute("VACUUM")
    deadline = time.monotonic() + patience
    # It does not wait for another connection's checkpoint, and says so in its result and not by an error.
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise sqlite3.OperationalError("another program is reading it; close that, then try again")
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


_files: weakref.WeakSet[SqliteFile] = weakref.WeakSet()
at_fork(before=_close_all, in_child=_new_locks)
