import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxhealth
import postgres_server
from ctxhealth import Memory, Session, StoreError
from ctxhealth.model.checkpoints import Address, Contents, Entry, Write, piece
from ctxhealth.model.store import Row
from ctxhealth.sessions.stores import open_store
from ctxhealth_duckdb import schema
from ctxhealth_postgres import events, statements
from ctxhealth_postgres.store import PostgresStore
from loopback import Loopback
from postgres.machines import elsewhere, other_machine, run_script
from store.recording import chat, commit, held_elsewhere, rows, step_numbers

pytestmark = pytest.mark.shared_store
ODD = ["nul\0 \1\1 \1\2", "it's \\ %s {a,b} \U0001f642", "NULL", ""]


def tag(name):
    return Row("tags", {"id": name, "session_id": "s", "tag": name})


def mirror_of(store):
    return open_store(store)._mirror.folder.path


def test_a_session_its_notes_and_its_handover_go_on_from_another_machine(tmp_path):
    source = """
        import os
        chat("s", 2)
        ctxhealth.Memory(durable=True).add("The key is under the mat.", key="k")
        ctxhealth.ContextManager(session_id="h", store=os.environ["CTXHEALTH_STORE"]).add_message("Never use tabs.")
    """
    assert run_script(source, env=elsewhere(tmp_path / "far")).stderr == ""
    chat("s")
    assert step_numbers() == [0, 1, 2]
    assert Memory(durable=True).get("k").content == "The key is under the mat."
    assert rows("SELECT key FROM notes") == [("k",)]
    assert rows("SELECT session_id, text FROM atoms") == [("h", "Never use tabs.")]


def test_a_guards_limit_counts_other_machines_steps(tmp_path):
    chat("s", 3)
    commit()
    with Loopback() as server:
        source = f"""
            import openai
            ctxhealth_postgres.sender.SPENT_SECONDS = DEADLINE_SECONDS
            client = openai.OpenAI(base_url={server.openai_url!r}, api_key="x")
            client = ctxhealth.wrap(client, guard=ctxhealth.Guard(max_steps=3, tokenizer="estimate"), session_id="s")
            client.chat.completions.create(model="scripted", messages=[user("More")])
        """
        assert "all of its 3 steps" in run_script(source, env=elsewhere(tmp_path / "far"), status=1).stderr


def test_the_commands_work_and_print_no_password(cli, postgres, store, tmp_path):
    chat("far", 2)
    commit()
    chat("near")
    assert ctxhealth.report().sessions == 2
    said = {}
    for name, *arguments in (
        ["sessions"],
        ["show", "far"],
        ["why", "far"],
        ["sql", "SELECT count(*) AS n FROM steps", "--json"],
        ["doctor"],
        ["export", tmp_path / "out"],
        ["mri", "-o", tmp_path / "page.html"],
        ["forget", "--older-than", "30d"],
        ["forget", "near"],
    ):
        done = cli(name, *arguments, "--store", store)
        assert done.code == 0, done
        said[name] = done.out + done.err
    assert "far" in said["sessions"]
    assert json.loads(said["sql"]) == [{"n": 3}]
    assert "2 sessions, 3 steps" in " ".join(said["doctor"].split())
    assert rows(f"SELECT count(*) FROM '{tmp_path}/out/steps.parquet'") == [(3,)]
    assert rows("SELECT session_id FROM sessions") == [("far",)]
    shown = [*said.values(), cli("show", "nowhere").err, (tmp_path / "page.html").read_text(encoding="utf-8")]
    assert postgres.password[:16] not in "".join(shown)


def test_reading_makes_no_table(postgres, store):
    opened = open_store(store)
    assert (rows("FROM sessions"), rows("FROM notes"), opened.status()) == ([], [], {"exists": False})
    assert (opened.checkpoints().entries(), opened.shelves().items("s"), opened.forget(["s"])) == ([], {}, [])
    assert opened.checkpoints().contents([Address("t", "", "1")]) == [None]
    assert postgres.run("SELECT to_regnamespace('ctxhealth')", store) == [(None,)]


def test_many_first_writers_make_the_tables_once(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: PostgresStore(store).append([tag(name), tag("all")]), "abcdefgh"))
    assert rows("SELECT count(*) FROM internal.tags") == [(9,)]


def test_the_mirror_misses_no_late_commit_and_fetches_nothing_twice(store, monkeypatch):
    opened, fetched = open_store(store), []
    opened.append([tag("first")])
    assert rows("SELECT tag FROM internal.tags") == [("first",)]
    append = opened._mirror._store.append
    monkeypatch.setattr(opened._mirror._store, "append", lambda news: fetched.extend(news) or append(news))
    with opened._server.writing() as slow:
        events.add(slow, [tag("late")])
        opened.append([tag("prompt")])
        for _ in range(2):
            assert rows("SELECT tag FROM internal.tags ORDER BY tag") == [("first",), ("prompt",)]
    assert rows("SELECT count(*) FROM internal.tags") == [(3,)]
    assert fetched == [tag("prompt"), tag("late")]


@pytest.mark.parametrize("deleted", ["history.duckdb", "tail.sqlite", "position.json"])
def test_a_mirror_that_lost_a_file_is_made_again(store, deleted):
    history = chat("s", 2)
    assert step_numbers() == [0, 1]
    (mirror_of(store) / deleted).unlink()
    chat("s", 1, history)
    assert step_numbers() == [0, 1, 2]


def test_the_mirror_may_be_held(store):
    history = chat("s")
    assert step_numbers() == [0]
    with held_elsewhere(mirror_of(store)):
        chat("s", 1, history)
        assert step_numbers() == [0, 1]


def test_a_session_goes_on_whole_after_the_schema_is_dropped(postgres, store):
    history = chat("s", 2)
    assert step_numbers() == [0, 1]
    postgres.run("DROP SCHEMA ctxhealth CASCADE", store)
    chat("s", 1, history)
    assert [(step.number, len(step.request)) for step in Session.load("s").steps] == [(2, 5)]


def test_a_mirror_follows_a_restore_from_a_dump(postgres, store):
    chat("old")
    commit()
    dump = subprocess.check_output([postgres_server.programs() / "pg_dump", "--clean", "--no-password", store])
    chat("new")
    assert len(rows("FROM sessions")) == 2
    subprocess.run([postgres_server.programs() / "psql", "-qXw", store], input=dump, check=True)
    assert rows("SELECT session_id FROM sessions") == [("old",)]


def test_events_restored_from_a_busier_server_are_fetched_once(postgres, store, monkeypatch):
    opened, fetched = open_store(store), []
    opened.append([tag("restored")])
    postgres.run("UPDATE ctxhealth.events SET xid = '4000000000'", store)
    assert rows("SELECT tag FROM internal.tags") == [("restored",)]
    monkeypatch.setattr(opened._mirror._store, "append", fetched.extend)
    opened.append([tag("new")])
    opened._mirror.refresh()
    assert fetched == [tag("new")]


def test_a_newer_format_is_left_alone_and_events_wait(postgres, store):
    chat("s")
    commit()
    postgres.run("UPDATE ctxhealth.state SET format = 99", store)
    [warning] = run_script("chat('s', 2); commit(); import os; os._exit(0)").stderr.splitlines()
    assert "format 99" in warning
    with pytest.raises(StoreError, match="upgrade ctxhealth"):
        step_numbers()
    postgres.run(f"UPDATE ctxhealth.state SET format = {len(statements.MIGRATIONS)}", store)
    assert step_numbers() == [0, 1, 2]


def test_a_migration_is_whole_or_nothing(postgres, store, tmp_path, monkeypatch):
    # An older reader's mirror would drop the columns of a newer DuckDB format, so each of those needs one here.
    assert len(statements.MIGRATIONS) >= schema.version()
    shelves = open_store(store).shelves()
    shelves.update("s", "k", lambda _: 1)
    monkeypatch.setattr("ctxhealth_postgres.server.MIGRATIONS", [*statements.MIGRATIONS, step := tmp_path / "2.sql"])
    step.write_text("UPDATE shelves SET value = value || '0'; SELECT 1 / 0")
    with pytest.raises(StoreError, match="division by zero"):
        shelves.update("s", "k", lambda n: n + 1)
    step.write_text("UPDATE shelves SET value = value || '0'")
    assert [shelves.update("s", "k", lambda n: n + 1) for _ in range(2)] == [(10, 11), (11, 12)]


def test_odd_names_come_back_exactly(store, tmp_path, monkeypatch):
    writer, reader = open_store(store), other_machine(store, tmp_path / "far", monkeypatch)
    long = "".join(f"{number**5:x}" for number in range(2000))
    for name in *ODD, long:
        writer.shelves().update(name, name, lambda _, name=name: [name, 2**70])
        assert reader.shelves().items(name) == {name: [name, 2**70]}
    for name in ODD:
        value = piece("list", b"\0", [piece("leaf", name.encode()), piece("leaf", name.encode())])
        entry = Entry(Address(name, name, name), name, name, "json", b"\0\xff", {name: value.key})
        writer.checkpoints().put(entry, [value])
        writer.checkpoints().put_writes(entry.address, [write := Write(name, name, 0, name, value)] * 2)
        assert (reader.checkpoints().entries(name), reader.checkpoints().threads_of([name])) == ([entry], [name])
        assert reader.checkpoints().contents([entry.address]) == [Contents({name: value}, [write])]
    chat(long)
    assert rows("SELECT session_id FROM sessions") == [(long,)]


def test_a_sweep_beside_a_writer_takes_only_what_nothing_uses(postgres, store):
    opened = open_store(store)
    checkpoints, leaf = opened.checkpoints(), piece("leaf", b"shared")

    def work(namespace):
        for number in range(30):
            value = piece("list", f"{namespace}{number}".encode(), [leaf])
            entry = Entry(Address("t", namespace, str(number)), None, None, "json", b"", {"c": value.key})
            checkpoints.put(entry, [value])
            assert opened._server.read("pieces", ["t", [leaf.key]])
            checkpoints.remove("t", [entry.address], [])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))
    assert postgres.run("SELECT count(*) FROM ctxhealth.pieces", store) == [(0,)]
