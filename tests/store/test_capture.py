import random
import string
import subprocess
import sys

import duckdb
import pytest

from ctxhealth import Monitor, Session
from store.recording import answers, asks, assistant, commit, rows, user

COPY = "import shutil, sys; shutil.copytree(*sys.argv[1:])"
TEXT_PLACES = ("system", "user", "reply", "arguments", "result", "output", "unasked", "schema")
ERROR_PLACES = ("tool_error", "model_error", "run_error")
LABEL_PLACES = ("tag", "agent", "model", "tool", "call_id")
PLACES = (*TEXT_PLACES, *ERROR_PLACES, *LABEL_PLACES, "param")


def noise(seed, length):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


KEYS = {place: "ghp" + "_" + noise(place, 36) for place in PLACES}
WORDS = {place: noise(f"word {place}", 12).lower() for place in PLACES}


def record(capture):
    say = {place: f"{WORDS[place]} {KEYS[place]}" for place in PLACES}
    function = {"name": say["tool"], "description": say["schema"], "parameters": {"title": say["schema"]}}
    options = {"model": say["model"], "tools": [{"type": "function", "function": function}], "user": say["param"]}
    history = [{"role": "system", "content": say["system"]}, user(say["user"])]
    run = Monitor(capture=capture, tags=[say["tag"]], agent=say["agent"]).run("s")
    # Three rounds make a loop, whose evidence quotes the arguments and the result.
    for number in range(3):
        call_id = f"{say['call_id']} {number}"
        reply = asks(call_id, say["tool"], {"q": say["arguments"]})
        run.model_call(history, options).returned(reply)
        run.tool_call(say["tool"], {"q": say["arguments"]}, call_id=call_id).returned(say["output"])
        history += [reply, answers(call_id, say["result"])]
    run.model_call(history, options).returned(assistant(say["reply"]))
    run.tool_call("other", {"q": say["unasked"]}).failed(ValueError(say["tool_error"]))
    run.model_call(history, options).failed(ValueError(say["model_error"]))
    run.end(ValueError(say["run_error"]))
    commit()


def file_bytes(store):
    return b"".join(file.read_bytes() for file in store.iterdir())


def table_bytes(store):
    """DuckDB compresses text, so the file's own bytes could hide a leak."""
    with duckdb.connect(str(store / "history.duckdb"), read_only=True) as db:
        tables = db.execute("SELECT schema_name, table_name FROM duckdb_tables()").fetchall()
        return repr([db.execute(f"FROM {schema}.{table}").fetchall() for schema, table in tables]).encode()


def found(planted, data):
    return {place for place, text in planted.items() if text.encode() in data}


@pytest.mark.parametrize(
    ("capture", "keys", "words"),
    [
        (None, set(), set(PLACES)),
        ("full", set(PLACES) - {"param"}, set(PLACES)),
        ("metadata", set(), set(LABEL_PLACES)),
    ],
)
def test_only_what_the_mode_allows_reaches_the_disk(store, capture, keys, words):
    record(capture)
    # In another process, since closing a file here would drop the recorder's locks on it.
    copy = store.with_name("copy")
    subprocess.run([sys.executable, "-c", COPY, store, copy], check=True)
    unfolded = file_bytes(copy)
    assert not (copy / "history.duckdb").exists()
    assert rows("SELECT count(*) > 0 FROM findings") == [(True,)]
    folded = file_bytes(store) + table_bytes(store)

    assert found(KEYS, folded) == keys
    assert found(WORDS, folded) == words
    # SQLite may split a long row across pages, and a planted text with it.
    assert found(KEYS, unfolded) <= keys
    assert words >= found(WORDS, unfolded) >= {"tag", "agent", "model"}


@pytest.mark.every_store
def test_metadata_keeps_the_figures_and_the_findings():
    record("metadata")
    session = Session.load("s")
    assert (session.capture, session.error) == ("metadata", "ValueError")
    assert [len(step.request) for step in session.steps] == [2, 4, 6, 8, 8]
    assert {finding.evidence for finding in session.findings} == {""}
    assert rows("SELECT count(content), count(parts), min(estimated_tokens) > 0 FROM messages") == [(0, 0, True)]
    assert rows("SELECT count(*), count(arguments), count(result) FROM tool_calls") == [(4, 0, 0)]


@pytest.mark.every_store
def test_each_run_of_a_session_is_stored_in_its_own_mode(monkeypatch):
    history = [user(KEYS["user"])]
    for mode in "full", "metadata", "redacted":
        monkeypatch.setenv("CTXHEALTH_CAPTURE", mode)
        with Monitor().run("s") as run:
            run.model_call(history).returned(assistant("Noted"))
    full, metadata, redacted = (step.request[0].text for step in Session.load("s").steps)
    assert (full, metadata) == (KEYS["user"], "")
    assert redacted.startswith("[secret:")
