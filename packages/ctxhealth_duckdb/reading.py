"""Querying the DuckDB file together with the events that are not folded yet, whoever holds the file."""

from __future__ import annotations

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ctxhealth.model.errors import StoreError
from ctxhealth.plugins.forks import at_fork, no_fork
from ctxhealth.text.encoding import well_formed
from ctxhealth_duckdb import children, database, schema
from ctxhealth_duckdb.fold import LOCK_SECONDS, fold
from ctxhealth_duckdb.folder import Folder
from ctxhealth_duckdb.tail import Tail

_COPY_PROGRAM = "import shutil, sys; [shutil.copy(name, sys.argv[1]) for name in sys.argv[2:]]"
_SESSION_TABLES = (
    *("steps", "calls", "results", "findings", "clearings", "interventions", "recoveries"),
    *("run_errors", "labels", "tags", "parents"),
)
# A process can attach a file only once at a time.
_turn = threading.RLock()


@contextmanager
def turn() -> Iterator[None]:
    with no_fork(), _turn:
        yield


@contextmanager
def reading(db: database.Connection, folder: Folder, tail: Tail) -> Iterator[None]:
    """Attach everything recorded so far, read-only. A store that does not exist reads as an empty one."""
    with turn(), ExitStack() as cleanup:
        try:
            if folder.exists():
                with folder.locked(LOCK_SECONDS):
                    _attach_current(db, folder, tail, cleanup)
            else:
                attach_empty(db)
        except OSError as error:
            raise StoreError(f"{error.filename or folder.path}: {error.strerror}") from error
        try:
            yield
        finally:
            database.detach(db)


def attach_empty(db: database.Connection) -> None:
    db.execute("ATTACH ':memory:' AS history; USE history")
    database.migrate(db, Path(":memory:"))


def session_rows(db: database.Connection, session_id: str) -> dict[str, list[dict[str, Any]]]:
    """Like `Store.session_rows`, from what is attached."""
    queries = {table: f"FROM internal.{table} WHERE session_id = $session" for table in _SESSION_TABLES}
    queries |= {table: schema.script(f"session_{table}") for table in ("contents", "documents")}
    rows = {}
    for table, query in queries.items():
        found = db.execute(query, {"session": well_formed(session_id)}).fetchall()
        names = [column[0] for column in db.description]
        rows[table] = [dict(zip(names, row, strict=True)) for row in found]
    return rows


def _attach_current(db: database.Connection, folder: Folder, tail: Tail, cleanup: ExitStack) -> None:
    held_here = False
    try:
        # Tried even with nothing to fold: only opening for writing reveals a reader in this process.
        if folder.is_writable():
            fold(db, folder, tail)
            database.attach(db, folder.history, "READ_ONLY")
            return
    except database.HeldError as held:
        held_here = held.here
    if not held_here and not tail.count() and _attach_shared(db, folder.history):
        return

    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ctxhealth-")), folder.history.name)
    _copy(folder.history, copy.parent, held_here=held_here)
    with database.writing(db, copy):
        for batch in tail.batches():
            database.ingest(db, batch)
    database.attach(db, copy, "READ_ONLY")


def _attach_shared(db: database.Connection, path: Path) -> bool:
    """Join the file's other readers, if it has no writer and needs no migration."""
    try:
        database.attach(db, path, "READ_ONLY")
    except StoreError:
        return False
    if (found := database.stored_version(db)) == schema.version():
        return True
    database.detach(db)
    schema.refuse_newer(found, path)
    return False


def _copy(path: Path, target: Path, *, held_here: bool) -> None:
    files = [file for file in (path, path.with_name(f"{path.name}.wal")) if file.exists()]
    if held_here:
        # Opening and closing the file in its holder's process would drop the holder's lock.
        children.finish(children.spawn("-c", _COPY_PROGRAM, str(target), *map(str, files)), LOCK_SECONDS)
    else:
        for file in files:
            shutil.copyfile(file, target / file.name)


def _new_turn() -> None:
    global _turn
    _turn = threading.RLock()


at_fork(in_child=_new_turn)
