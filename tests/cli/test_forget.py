import json
import time
import uuid

import pytest

from ctxhealth import ContextManager, sql
from ctxhealth.model.checkpoints import Address, Entry
from ctxhealth.model.store import Row
from ctxhealth.sessions.stores import open_for_reading
from store.recording import chat


def listed():
    return sorted(session_id for (session_id,) in sql("SELECT session_id FROM sessions").fetchall())


def step_at(session_id, started_at, step=0):
    fields = {"id": f"{session_id}{step}", "session_id": session_id, "step": step, "started_at": started_at}
    open_for_reading(None).append([Row("steps", fields)])


def checkpoint_at(thread, seconds):
    ticks = f"{int(seconds * 1e7) + 0x01B21DD213814000:015x}"
    address = Address(thread, "", str(uuid.UUID(f"{ticks[:12]}6{ticks[12:]}8{'0' * 15}")))
    open_for_reading(None).checkpoints().put(Entry(address, None, None, "json", b"{}", {}), [])


@pytest.mark.every_store
def test_only_a_whole_id_is_taken(cli, store):
    chat("job-1")
    chat("job-12")
    done = cli("forget", "job")
    assert (done.code, done.out) == (2, "")
    assert "no session has the whole id 'job'" in done.err
    assert cli("forget", "job-1", "--dry-run") == (0, "Would forget 1 session:\n  job-1\n", "")
    assert listed() == ["job-1", "job-12"]
    done = cli("forget", "job-1")
    assert (done.code, done.out) == (0, "Forgot 1 session:\n  job-1\n")
    assert "VACUUM FULL" in done.err if str(store).startswith("postgres") else not done.err
    assert listed() == ["job-12"]
    assert cli("forget", "job-1", "job-12").code == 2
    assert listed() == []


@pytest.mark.every_store
def test_age_is_that_of_the_last_activity(cli):
    chat("new")
    for name in ("old", "resumed", "handed", "graph", "old graph"):
        step_at(name, "2020-01-01 12:00:00+00:00")
    step_at("resumed", time.strftime("%F %T+00:00", time.gmtime()), step=1)
    step_at("undated", None)
    manager = ContextManager(session_id="handed", tokenizer="estimate")
    manager.add_message("Never push to main.")
    manager.save()
    checkpoint_at("graph", time.time() - 29 * 86_400)
    checkpoint_at("old graph", time.time() - 31 * 86_400)

    assert json.loads(cli("forget", "--older-than", "2020-01-01", "--json").out)["forgotten"] == []
    assert cli("forget", "--older-than", "30d").out == (
        "Forgot 2 sessions:\n  old\n  old graph\nKept, as they have no recorded time:\n  undated\n"
    )
    assert listed() == ["graph", "handed", "new", "resumed", "undated"]
    assert cli("forget", "--older-than", "0s").code == 0
    assert listed() == ["undated"]


@pytest.mark.every_store
def test_it_names_the_sessions_that_keep_atoms_of_the_forgotten_one(cli):
    manager = ContextManager(tokenizer="estimate")
    manager.add_message("Never push to main.")
    old, new = manager.handover_to_new_session(max_tokens=500)
    assert cli("forget", old).out.endswith(f"Kept, with the atoms that a handover gave them:\n  {new}\n")
    assert sql("SELECT session_id, text FROM atoms").fetchall() == [(new, "Never push to main.")]


@pytest.mark.parametrize("age", ["30", "6m", "6M", "-1d", "", "soon", "20240131", "2999-01-01", "9" * 20 + "d"])
def test_an_unclear_age_is_refused(cli, age):
    done = cli("forget", f"--older-than={age}")
    assert done.code == 2
    assert done.err.startswith("ctxhealth: --older-than: expected a number with a unit")


def test_it_takes_ids_or_an_age_and_a_store_that_exists(cli, tmp_path):
    assert "expected either" in cli("forget").err
    assert "expected either" in cli("forget", "a", "--older-than", "1d").err
    done = cli("forget", "--older-than", "1d", "--store", tmp_path / "typo")
    assert (done.code, "no such store" in done.err) == (2, True)
