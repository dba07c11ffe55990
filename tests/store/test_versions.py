import sqlite3
from contextlib import closing

import duckdb
import pytest

from ctxhealth import StoreError
from ctxhealth_duckdb import schema
from store.recording import chat, commit, plain_rows, rows, run_script, step_numbers

NEW_COLUMN = "ALTER TABLE internal.steps ADD COLUMN mood VARCHAR DEFAULT 'calm';"


@pytest.fixture
def upgrade(store, tmp_path, monkeypatch):
    """Adds a migration, once the store has one folded step and one unfolded."""
    history = chat("s")
    assert step_numbers() == [0]
    chat("s", history=history)
    commit()

    def add(script):
        (tmp_path / "next.sql").write_text(script)
        monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, tmp_path / "next.sql"])

    return add


def test_a_migration_keeps_folded_and_unfolded_steps(store, upgrade):
    upgrade(NEW_COLUMN)
    assert step_numbers() == [0, 1]
    assert plain_rows(store, "SELECT mood FROM internal.steps WHERE step = 0") == [("calm",)]
    assert plain_rows(store, "FROM internal.version") == [(schema.version(),)]


def test_a_held_file_is_read_through_a_migrated_copy(store, upgrade):
    upgrade(NEW_COLUMN)
    with duckdb.connect(str(store / "history.duckdb"), read_only=True) as db:
        assert rows("SELECT count(*), max(mood) FROM internal.steps") == [(2, "calm")]
        assert db.execute("FROM internal.version").fetchall() == [(schema.version() - 1,)]


def test_a_failed_migration_leaves_the_store_to_the_older_version(upgrade, monkeypatch):
    released = schema.MIGRATIONS
    upgrade(NEW_COLUMN + "DELETE FROM internal.steps; SELECT error('no luck');")
    with pytest.raises(StoreError, match="no luck"):
        step_numbers()
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    assert step_numbers() == [0, 1]
    assert "mood" not in [name for name, *_ in rows("DESCRIBE internal.steps")]


@pytest.mark.parametrize("with_tail", [True, False])
def test_a_newer_store_is_left_alone_and_the_agent_is_told_once(store, with_tail):
    chat("s")
    assert step_numbers() == [0]
    with duckdb.connect(str(store / "history.duckdb")) as db:
        db.execute("UPDATE internal.version SET version = 99")
    with closing(sqlite3.connect(store / "tail.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    if not with_tail:
        (store / "tail.sqlite").unlink()
    before = {file: file.read_bytes() for file in store.glob("[ht]*")}

    done = run_script("chat('s', 2); ctxhealth.flush(); chat('t'); print('ran on')")

    assert done.stdout == "ran on\n"
    [warning] = done.stderr.splitlines()
    assert "format 99" in warning
    with pytest.raises(StoreError, match="upgrade ctxhealth"):
        step_numbers()
    assert {file: file.read_bytes() for file in before} == before
