"""Moves the write-ahead tier into the DuckDB file. Run as a program, so that DuckDB stays out of the agent."""

from __future__ import annotations

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from ctxhealth.model.errors import StoreError
from ctxhealth_duckdb import database
from ctxhealth_duckdb.folder import Folder
from ctxhealth_duckdb.tail import Tail

LOCK_SECONDS = 60.0
# Outlasts an ordinary query by another process, and is not much to add to an exit while a notebook holds the file.
PATIENCE_SECONDS = 1.0


def fold(db: database.Connection, folder: Folder, tail: Tail) -> None:
    """Call this under the folder's lock. A kill at any point loses nothing and doubles nothing."""
    tail.notice_lost_history()
    with database.writing(db, folder.history):
        move(db, tail)


def move(db: database.Connection, tail: Tail, end: int | None = None) -> None:
    """Into the attached file: the events up to the sequence number `end`, or all that are there now."""
    for batch in tail.batches(end):
        database.ingest(db, batch)
        tail.discard(batch)


def _fold_patiently(folder: Folder) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    with closing(Tail(folder)) as tail, database.connect() as db:
        while folder.exists():
            try:
                with folder.locked(LOCK_SECONDS):
                    if tail.count():
                        fold(db, folder, tail)
                return
            except database.HeldError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


if __name__ == "__main__":
    os.umask(0o077)
    try:
        _fold_patiently(Folder(Path(sys.argv[1])))
    except (StoreError, OSError) as error:
        sys.exit(str(error))
