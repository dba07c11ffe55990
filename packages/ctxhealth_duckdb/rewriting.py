"""A copy of the DuckDB file without some sessions. DELETE will not do: the bytes outlive it, and VACUUM too."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ctxhealth.model.errors import StoreError
from ctxhealth_duckdb import database, schema

# The tables that sessions share, and the column by which `temp.unused` names their rows.
_SHARED = {"contents": "id", "documents": "id", "packs": "id", "pack_items": "pack_id"}
# One parameter of JSON binds far faster than a list of many strings.
_IDS = """SELECT unnest(from_json(?, '["VARCHAR"]')) AS session_id"""
_TABLES = """
SELECT schema_name, table_name, bool_or(column_name = 'session_id') AND schema_name = 'internal'
FROM duckdb_tables() JOIN duckdb_columns() USING (database_name, schema_name, table_name, table_oid)
WHERE database_name = 'history' GROUP BY schema_name, table_name, table_oid ORDER BY table_oid
"""


def with_replays(db: database.Connection, session_ids: Collection[str]) -> set[str]:
    """Those of the sessions that have a row in the attached file, their replays, and the replays of those."""
    tables = [name for _, name, by_session in db.execute(_TABLES).fetchall() if by_session]
    recorded = " UNION ".join(f"SELECT session_id FROM internal.{_quoted(name)}" for name in tables)
    query = schema.script("with_replays").format(asked=_IDS, recorded=recorded)
    return {session_id for (session_id,) in db.execute(query, [json.dumps(list(session_ids))]).fetchall()}


def own_threads(db: database.Connection, session_ids: Collection[str]) -> set[str]:
    """The threads named after these sessions, and those that no other session ran in."""
    found = db.execute(schema.script("own_threads").format(gone=_IDS), [json.dumps(list(session_ids))]).fetchall()
    return {*session_ids, *(thread for (thread,) in found)}


def copy_without(db: database.Connection, session_ids: Collection[str], draft: Path) -> None:
    """Copy the attached file, with any tables and views that a user has added to it."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE gone AS {_IDS}", [json.dumps(list(session_ids))])
    db.execute(schema.script("unused"))
    tables = db.execute(_TABLES).fetchall()
    db.execute(f"ATTACH {database.literal(draft)} AS draft (TYPE duckdb, {database.NEW_FILE}, {database.APPENDING})")
    try:
        _give_same_owner(draft, draft.with_suffix(".duckdb").stat())
        db.execute("COPY FROM DATABASE history TO draft (SCHEMA)")
        for space, name, by_session in tables:
            kept = "session_id NOT IN (FROM temp.gone)" if by_session else "true"
            if space == "internal" and name in _SHARED:
                kept = f"{_SHARED[name]} NOT IN (FROM temp.unused)"
            table = f"{_quoted(space)}.{_quoted(name)}"
            db.execute(f"INSERT INTO draft.{table} FROM history.{table} WHERE coalesce({kept}, true)")
        db.execute("CHECKPOINT draft")
    except BaseException:
        with suppress(Exception):
            db.execute("DETACH draft")
            database.clear_draft(draft)
        raise
    db.execute("DETACH draft")


def replace(history: Path, draft: Path) -> None:
    """Call this once both are detached."""
    # DuckDB would replay the old file's log into the new one.
    if history.with_name(f"{history.name}.wal").exists():
        raise StoreError(f"{history}: another connection has written to it meanwhile; try again")
    draft.replace(history)
    # So that a power cut cannot bring the old file back. Windows cannot open a folder.
    with suppress(OSError):
        folder = os.open(history.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _give_same_owner(draft: Path, old: os.stat_result) -> None:
    """A nightly job that runs as root must not take the file away from the agents."""
    draft.chmod(old.st_mode)
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(draft, old.st_uid, old.st_gid)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
