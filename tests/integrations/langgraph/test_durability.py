import asyncio
import os
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from ctxhealth import sql
from ctxhealth.model.errors import StoreError
from ctxhealth_langgraph import ContextHealthSaver
from ctxhealth_postgres.sender import OUTAGE
from integrations.langgraph.graphs import chain, echo, in_file, say, steps, texts, thread
from loopback import Call, Loopback, Reply

TESTS = Path(__file__).parents[2]
KILLED = """
import os, signal
from ctxhealth import Session
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langgraph.graphs import chain, echo, say

def die(state):
    Session.load("t")  # Waits for the recording thread, whose last tenth of a second a kill would cost.
    os.kill(os.getpid(), signal.SIGKILL)

say(chain(ContextHealthSaver(), ("first", echo), ("second", die)), "a", durability="sync")
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.every_store
def test_a_killed_graph_continues_in_another_process():
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=TESTS).returncode == -signal.SIGKILL
    graph = chain(ContextHealthSaver(), ("first", lambda state: pytest.fail("It ran again.")), ("second", echo))
    graph.invoke(None, thread())
    assert texts(graph) == ["a", "re: a", "re: re: a"]
    assert steps() == [(["a"], "re: a"), (["a", "re: a"], "re: re: a")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.every_store
def test_forked_writers_lose_nothing():
    def write(name):
        for _ in range(10):
            saver.put(thread(name), {**empty_checkpoint(), "channel_values": {"by": name}}, {}, {})

    saver, children = ContextHealthSaver(), []
    write("parent")
    for name in "abc":
        if not (pid := os.fork()):
            try:
                write(name)
            finally:
                os._exit(0)
        children.append(pid)
    write("parent")
    for pid in children:
        os.waitpid(pid, 0)
    written = [each.checkpoint["channel_values"]["by"] for each in saver.list(None)]
    assert sorted(written) == [*sorted("abc" * 10), *["parent"] * 20]


def test_the_loop_runs_while_a_put_waits_for_another_writer(store):
    async def contend(other):
        other.execute("BEGIN IMMEDIATE")
        put = asyncio.create_task(saver.aput(thread(), empty_checkpoint(), {}, {}))
        await asyncio.sleep(0.05)
        assert not put.done()
        other.rollback()
        await put

    (saver := ContextHealthSaver()).put(thread(), empty_checkpoint(), {}, {})
    with closing(sqlite3.connect(store / "checkpoints.sqlite")) as other:
        asyncio.run(contend(other))
    assert len(list(saver.list(thread()))) == 2


@pytest.mark.shared_store
def test_a_graph_whose_server_crashes_raises_and_then_continues(postgres, own_faults):
    def crash(state):
        postgres.stop("immediate")
        return {}

    with pytest.raises(StoreError, match="postgresql://"):
        say(chain(ContextHealthSaver(), ("first", echo), ("second", crash)), "a", durability="sync")
    postgres.start()
    graph = chain(ContextHealthSaver(), ("first", lambda state: pytest.fail("It ran again.")), ("second", echo))
    graph.invoke(None, thread())
    assert texts(graph) == ["a", "re: a", "re: re: a"]
    assert steps() == [(["a"], "re: a"), (["a", "re: a"], "re: re: a")]
    own_faults.pop(OUTAGE, None)


def test_a_checkpoint_that_cannot_be_saved_raises(store):
    (store / "checkpoints.sqlite").mkdir(parents=True)
    with pytest.raises(StoreError, match=r"checkpoints\.sqlite"):
        ContextHealthSaver().put(thread(), empty_checkpoint(), {}, {})


@pytest.mark.parametrize(
    ("change", "complaint"), [("PRAGMA user_version = 2", "upgrade ctxhealth"), ("DELETE FROM pieces", "damaged")]
)
def test_a_newer_or_damaged_file_is_refused(store, change, complaint):
    say(graph := chain(ContextHealthSaver()), "a")
    in_file(store, change)
    with pytest.raises(StoreError, match=complaint):
        say(graph, "b")


def test_reading_creates_nothing_and_writing_is_private(store):
    graph = chain(ContextHealthSaver())
    assert (texts(graph), store.exists()) == ([], False)
    say(graph, "a")
    assert {stat.S_IMODE(file.stat().st_mode) for file in store.glob("checkpoints.*")} == {0o600}
    assert (store / ".gitignore").exists()


def test_the_example_keeps_its_conversation():
    with Loopback([Reply(calls=[Call("count_stock", {"item": "bolts"})]), "There are 120.", "Bolts."]) as server:
        env = os.environ | {"OPENAI_BASE_URL": server.openai_url, "OPENAI_API_KEY": "none"}
        command = [sys.executable, TESTS.parent / "examples" / "langgraph_agent.py"]
        done = subprocess.run(command, env=env, input="How many bolts?\nOf what?\n", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "There are 120.\nBolts.\n" in done.stdout
    assert "How many bolts?" in server.requests[-1].text
    assert sql("SELECT session_id, framework, steps FROM sessions").fetchall() == [("warehouse", "langgraph", 3)]
