import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ctxhealth import Session
from ctxhealth.model.checkpoints import Address, Entry, piece
from ctxhealth.model.store import Row
from ctxhealth.sessions.stores import open_store
from postgres.machines import elsewhere, files_with, other_machine, run_script
from store.recording import chat, commit, held_elsewhere, plain_rows, rows, user

pytestmark = pytest.mark.shared_store
MANUAL = Path(__file__).parents[2] / "docs" / "postgres.md"
CONTENTS = "SELECT body FROM internal.contents WHERE body LIKE '%zebra%'"


def save(opened, thread):
    value = piece("text", f"zebra state of {thread}".encode())
    opened.checkpoints().put(Entry(Address(thread, "", "1"), None, None, "json", b"", {"c": value.key}), [value])


def row(table, name, /, **fields):
    return Row(table, {"id": name, **fields})


def texts(session_id):
    return [[message.text for message in step.request] for step in Session.load(session_id).steps]


def test_all_that_a_session_left_goes_and_what_others_use_stays(postgres, store):
    chat("gone", 2, [user("common")], "zebra ")
    chat("kept", 1, [user("common")])
    commit()
    opened = open_store(store)
    opened.append(
        [
            row("parents", "a", session_id="replay", parent_id="gone"),
            row("parents", "b", session_id="replay of replay", parent_id="replay"),
            *(row("packs", name) for name in ("own-pack", "common-pack", "unsent-pack")),
            row("pack_items", "c", pack_id="own-pack", name="zebra"),
            row("pack_steps", "d", session_id="gone", pack_id="own-pack"),
            *(row("pack_steps", name, session_id=name, pack_id="common-pack") for name in ("gone", "kept")),
            *(row("threads", name, session_id="gone", thread=name) for name in ("own", "common", "kept")),
            row("threads", "e", session_id="kept", thread="common"),
        ]
    )
    for name in "gone", "own", "common", "kept", "only a thread":
        save(opened, name)
    for name in "handover/gone", "handover/kept", "handover/only atoms":
        opened.shelves().update(name, "0", lambda _: {})

    asked = ["gone", "only a thread", "only atoms", "unknown"]
    expected = ["gone", "only a thread", "only atoms", "replay", "replay of replay"]
    assert opened.forget(asked, dry_run=True) == expected
    assert rows(CONTENTS)
    assert opened.forget(asked) == expected
    assert opened.forget(asked) == []

    assert postgres.run("SELECT fields FROM ctxhealth.events WHERE fields ~ 'zebra|gone|replay'", store) == []
    assert texts("kept") == [["common", "question 1"]]
    assert rows("SELECT pack_id FROM packs ORDER BY ALL") == [("common-pack",), ("unsent-pack",)]
    assert postgres.run("SELECT thread FROM ctxhealth.pieces ORDER BY 1", store) == [("common",), ("kept",)]
    assert [shelf for shelf, _, _ in opened.shelves().under("")] == ["handover/kept"]
    assert opened.spent("gone") == (0, 0, 0)


def test_the_manuals_statement_clears_the_servers_table_files(postgres, store):
    chat("gone", who="zebra ")
    commit()
    save(open_store(store), "gone")
    [(number,)] = postgres.run("SELECT oid FROM pg_database WHERE datname = current_database()", store)
    open_store(store).forget(["gone"])
    postgres.run("CHECKPOINT")
    assert files_with("zebra", postgres.data / "base" / str(number))
    postgres.run(re.search(r"^VACUUM FULL.*", MANUAL.read_text(encoding="utf-8"), re.M)[0], store)
    postgres.run("CHECKPOINT")
    assert not files_with("zebra", postgres.data / "base" / str(number))


def test_a_tombstone_reaches_every_mirror_without_a_new_copy(store, tmp_path, monkeypatch):
    chat("gone", 2, who="zebra ")
    chat("kept", 2)
    far = other_machine(store, tmp_path / "far", monkeypatch)
    assert rows(CONTENTS)
    assert far.query(CONTENTS).fetchall()
    monkeypatch.setattr("ctxhealth_postgres.mirror.Mirror._copy_anew", lambda *_: pytest.fail("It copied everything."))
    open_store(store).forget(["gone"])
    assert plain_rows(open_store(store)._mirror.folder.path, CONTENTS) == []
    assert files_with("zebra", tmp_path / "far")
    assert far.query("SELECT session_id, steps FROM sessions").fetchall() == [("kept", 2)]
    assert not files_with("zebra", tmp_path)


def test_a_mirror_that_was_behind_keeps_what_a_newer_session_shares(store, tmp_path, monkeypatch):
    far = other_machine(store, tmp_path / "far", monkeypatch)
    chat("gone")
    commit()
    assert far.query("SELECT count(*) FROM steps").fetchall() == [(1,)]
    chat("newer")
    commit()
    open_store(store).forget(["gone"])
    found = far.query("SELECT session_id, content FROM messages").fetchall()
    assert found == [("newer", "question 0"), ("newer", "answer 1")]


def test_a_pack_goes_from_a_mirror_that_never_saw_its_session(store, tmp_path, monkeypatch):
    opened, far = open_store(store), other_machine(store, tmp_path / "far", monkeypatch)
    opened.append([row("packs", "p", task="zebra")])
    assert far.query("SELECT task FROM packs").fetchall() == [("zebra",)]
    opened.append([row("pack_steps", "a", session_id="gone", pack_id="p")])
    opened.forget(["gone"])
    assert far.query("FROM packs").fetchall() == []


def test_a_held_mirror_is_replaced(store, tmp_path):
    chat("gone", who="zebra ")
    chat("kept")
    assert rows(CONTENTS)
    with held_elsewhere(open_store(store)._mirror.folder.path):
        assert open_store(store).forget(["gone"]) == ["gone"]
        assert not files_with("zebra", tmp_path)
        assert rows("SELECT session_id FROM sessions") == [("kept",)]


def test_another_machines_spool_does_not_bring_a_session_back(postgres, store, tmp_path):
    chat("gone")
    chat("reused")
    commit()
    open_store(store).forget(["reused"])
    postgres.stop()
    run_script("chat('gone', who='zebra '); chat('reused', 2)", env=elsewhere(tmp_path / "far"))
    postgres.start()
    open_store(store).forget(["gone"])
    run_script("assert ctxhealth.flush()", env=elsewhere(tmp_path / "far"))
    assert rows("SELECT session_id, steps FROM sessions") == [("reused", 2)]
    assert rows(CONTENTS) == []
    assert not files_with("zebra", tmp_path)


def test_a_session_that_goes_on_after_being_forgotten_elsewhere_starts_afresh(store, tmp_path, monkeypatch):
    history = chat("s", 2)
    commit()
    other_machine(store, tmp_path / "far", monkeypatch).forget(["s"])
    chat("s", 1, history)
    assert texts("s") == [[message["content"] for message in history[:-1]]]


def test_sessions_that_share_contents_stay_whole_while_others_are_forgotten(store, tmp_path, monkeypatch):
    far = other_machine(store, tmp_path / "far", monkeypatch)
    with ThreadPoolExecutor(1) as pool:
        for number in range(25):
            chat("gone", who=f"{number} ")
            commit()
            forgetting = pool.submit(far.forget, ["gone"])
            chat(f"kept {number}", who=f"{number} ")
            commit()
            assert forgetting.result() == ["gone"]
    assert rows("SELECT count(content), count(DISTINCT session_id) FROM messages") == [(50, 25)]


def test_queries_side_by_side_with_erasures_see_whole_sessions(store):
    chat("kept", 2)
    commit()
    opened, done = open_store(store), threading.Event()

    def watch():
        seen = set()
        while not done.is_set() or not seen:
            seen.update(opened.query("SELECT count(content) FROM messages WHERE session_id = 'kept'").fetchall())
        return seen

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        try:
            for _ in range(2):
                chat("gone", 2)
                commit()
                assert opened.forget(["gone"]) == ["gone"]
        finally:
            done.set()
    assert [each.result() for each in watchers] == [{(4,)}] * 2
