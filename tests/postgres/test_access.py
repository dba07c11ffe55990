import logging
import os
import stat
import traceback

import pytest

import ctxhealth
from ctxhealth import ContextManager, InputError, Memory, StoreError
from ctxhealth.model.store import Row
from ctxhealth.sessions.stores import open_store
from ctxhealth_postgres.sender import OUTAGE
from ctxhealth_postgres.url import Url
from postgres.machines import files_with, run_script
from store.recording import chat, commit, rows, step_numbers

pytestmark = pytest.mark.shared_store
SECRET = "zebra"


@pytest.mark.parametrize(
    "shape",
    [
        "postgresql://admin:{secret}@{place}",
        "postgres://admin:{secret}%40{secret}@{place}?sslmode=disable",
        "postgresql+psycopg://admin@{place}?password={secret}&sslpassword={secret}",
        "postgresql://admin@{place}?pass%77ord={secret}",
        "postgresql://admin:{secret}@{secret}@{place}",
        "postgresql://admin:{secret}/{secret}?{secret}@{place}",
        "postgresql://admin:{secret}%zz{secret}@{place}",
        "postgresql://admin:{secret}%ff@{place}",
        "postgresql://admin:{secret} #{secret}@{place}",
        "postgresql://admin@{place}?password=a&{secret}",
        "postgresql://admin:{secret}",
        "postgresql://admin@{place}&password={secret}",
        "postgresql://{place}?user=admin;Password={secret}",
    ],
)
def test_a_password_is_never_shown(postgres, shape, caplog, own_faults, tmp_path):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "psycopg")
    url = shape.format(secret=SECRET, place=f"127.0.0.1:{postgres.port}/postgres")
    memory = Memory(store=url)
    with pytest.raises(StoreError) as caught:
        memory.add("x")
    with pytest.raises(StoreError) as also:
        ctxhealth.sql("FROM steps", store=url)
    if Url.parse(url).whole:
        open_store(url).append([])
        assert own_faults.popitem()
    shown = [repr(memory), caplog.text, *traceback.format_exception(caught.value), str(also.value)]
    assert SECRET not in "".join([*shown, *map(str, tmp_path.rglob("*"))])


def test_the_end_of_a_password_option_is_not_taken_for_a_host():
    assert Url.parse(f"postgresql://db:5432?password=a@{SECRET}") == Url("postgresql://...", None)


@pytest.mark.parametrize("options", ["pgbouncer=true", "sslmode=disable&supa=base-pooler.x"])
def test_options_meant_for_other_clients_are_ignored(store, options):
    Memory(store=f"{store}?{options}").add("x", key="k")
    assert Memory(store=store).get("k").content == "x"


def test_a_connection_string_is_not_taken_for_a_folder():
    with pytest.raises(InputError, match="postgresql://") as caught:
        ctxhealth.sql("FROM steps", store=f"host=db password={SECRET}")
    assert SECRET not in str(caught.value)


def test_a_handovers_error_shows_no_password(postgres, store):
    ContextManager(session_id="h", store=store).add_message("Never use tabs.")
    open_store(store).shelves().update("handover/h", "0" * 10, lambda old: old | {"format": 99})
    with pytest.raises(StoreError, match="newer format") as caught:
        ContextManager(session_id="h", store=store).add_message("Or spaces.")
    assert postgres.password[:16] not in str(caught.value)


def test_events_spooled_under_a_wrong_password_are_sent_under_the_right_one(postgres, store, tmp_path):
    wrong = os.environ | {"CTXHEALTH_STORE": store.replace("admin:", "admin:x")}
    done = run_script("chat('s', 2)", env=wrong, umask=0)
    assert "password authentication failed" in done.stderr
    assert step_numbers() == [0, 1]
    assert not files_with(postgres.password[:16], tmp_path)
    [home] = (tmp_path / "machine").iterdir()
    assert stat.S_IMODE(home.stat().st_mode) == 0o700


def test_databases_do_not_share_a_spool(monkeypatch):
    urls = ["postgresql://a@h/one", "postgresql://a@h/two", "postgresql://a@h?dbname=x", "postgresql://a@h"]
    folders = {Url.parse(url).local_folder() for url in urls}
    monkeypatch.setenv("PGDATABASE", "other")
    assert len({*folders, Url.parse(urls[-1]).local_folder()}) == 5


def test_without_psycopg_the_agent_runs_on_and_is_told_the_remedy():
    done = run_script("sys.modules['psycopg'] = None; chat('s', 2); print('ran on')")
    assert done.stdout == "ran on\n"
    assert "pip install 'ctxhealth[postgres]'" in done.stderr
    assert step_numbers() == [0, 1]


def test_the_roles_of_a_public_api_get_nothing(postgres, store):
    postgres.run("CREATE ROLE anon; CREATE ROLE authenticated")
    for kind in "SCHEMAS", "TABLES":
        postgres.run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO PUBLIC, anon, authenticated", store)
    chat("s")
    commit()
    spaces = "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
    assert postgres.run(spaces, store) == [("ctxhealth",)]
    for role in "anon", "authenticated":
        with pytest.raises(Exception, match="permission denied for schema"):
            postgres.run(f"SET ROLE {role}; SELECT * FROM ctxhealth.events", store)


def test_a_role_needs_only_its_schema_and_a_reader_only_select(postgres, store, own_faults):
    writer, reader = (postgres.url(store.rpartition("/")[2], user=name) for name in ("agents", "analyst"))
    for name in "agents", "analyst":
        postgres.run(f"CREATE ROLE {name} LOGIN PASSWORD '{postgres.password}'")
    postgres.run("CREATE SCHEMA ctxhealth AUTHORIZATION agents", store)
    chat("s", 2, store=writer)
    commit(writer)
    postgres.run("GRANT USAGE ON SCHEMA ctxhealth TO analyst", store)
    postgres.run("GRANT SELECT ON ALL TABLES IN SCHEMA ctxhealth TO analyst", store)
    assert rows("SELECT count(*) FROM steps", store=reader) == [(2,)]
    assert not open_store(reader).status()["writable"]
    with pytest.raises(StoreError, match="permission denied"):
        open_store(reader).forget(["s"])
    open_store(reader).append([Row("tags", {"id": "refused"})])
    assert own_faults.pop(OUTAGE)
    assert rows("SELECT count(*) FROM steps", store=reader) == [(2,)]
    assert own_faults.pop("a query is missing recent events")
    assert open_store(writer).forget(["s"]) == ["s"]


def test_a_database_that_cannot_hold_all_text_is_refused(postgres):
    postgres.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(StoreError, match="LATIN1"):
        Memory(store=postgres.url("latin")).add("x")
