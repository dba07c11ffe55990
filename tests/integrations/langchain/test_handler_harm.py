"""The handler must not hold, break or outgrow its host."""

import asyncio
import gc
import threading
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from ctxhealth import flush
from ctxhealth.runtime.live import LiveSession
from ctxhealth.runtime.runs import Run, Span
from ctxhealth.runtime.snapshots import Snapshot
from ctxhealth_langchain import ContextHealthHandler
from ctxhealth_langchain.tree import Node
from integrations.langchain.handler_support import (
    ADDITION,
    APIS,
    QUESTION,
    add,
    assert_recorded_as_received,
    column,
    model_for,
    only_session,
    rows,
    watched,
)
from loopback import Call, Failure, Loopback, Reply


def alive():
    flush()
    gc.collect()
    return {id(each): each for each in gc.get_objects() if type(each) in (LiveSession, Run, Span, Node, Snapshot)}


def open_files(store):
    return [link for link in Path("/dev/fd").iterdir() if link.resolve().is_relative_to(store)]


def test_a_new_handler_for_each_call_adds_no_thread_and_no_file(store):
    earlier, threads, files = set(threading.enumerate()), [], []
    with Loopback(lambda request: "Hello.") as server:
        model = model_for(server)
        for _ in range(100):
            model.invoke("Hi", watched(ContextHealthHandler()))
            threads.append(sum(each.name != "loopback" for each in set(threading.enumerate()) - earlier))
            files.append(len(open_files(store)))
    assert column("SELECT count(*) FROM steps") == [100]
    # One thread may be ending as its successor starts, and the store has a few files whatever writes to it.
    assert 1 <= max(threads) <= 2
    assert max(files) <= 4
    assert flush()
    assert not open_files(store)


def test_nothing_is_retained_after_500_runs_of_which_some_are_cancelled():
    handler, before, ended = ContextHealthHandler(), alive(), threading.Event()

    def script(request):
        if request.text == "Hang":
            cancel()
            ended.wait(30)
        return "Hello."

    def cancel():
        running[-1].get_loop().call_soon_threadsafe(running[-1].cancel)

    async def main(chain):
        for n in range(500):
            running[:] = [asyncio.create_task(chain.ainvoke("Hi" if n % 25 else "Hang", watched(handler)))]
            await asyncio.wait(running)

    running = []
    with Loopback(script) as server:
        asyncio.run(main(RunnableLambda(str) | model_for(server)))
        ended.set()
    running.clear()
    query = "SELECT error, failed_steps, count(*) FROM sessions GROUP BY ALL ORDER BY 2"
    assert rows(query) == [(None, 0, 480), ("CancelledError", 1, 20)]
    assert not alive().keys() - before.keys()


def test_an_agent_cancelled_in_a_tool_leaves_nothing_behind():
    handler, before = ContextHealthHandler(), alive()

    async def main(server):
        @tool
        async def hang() -> str:
            """Never return."""
            task.cancel()
            await asyncio.Event().wait()

        task = asyncio.create_task(create_agent(model_for(server), [hang]).ainvoke(QUESTION, watched(handler)))
        await asyncio.wait([task])

    with Loopback([Reply(calls=[Call("hang")])]) as server:
        asyncio.run(main(server))
    assert rows("SELECT tool, failed FROM tool_calls") == [("hang", True)]
    assert not alive().keys() - before.keys()


@pytest.mark.parametrize("api", APIS)
def test_each_chunk_of_a_stream_is_passed_on_before_the_next_is_sent(api):
    received, in_time, texts = threading.Semaphore(0), [], []
    reply = Reply("abcdefghi", chunks=3, between_chunks=lambda: in_time.append(received.acquire(timeout=30)))
    with Loopback([reply]) as server:
        for chunk in model_for(server, api).stream("Hi", watched(ContextHealthHandler())):
            if chunk.text:
                texts.append(chunk.text)
                received.release()
    assert (texts, in_time) == (["abc", "def", "ghi"], [True, True])
    assert only_session().steps[0].reply.text == "abcdefghi"


def test_leaving_a_stream_early_does_not_fail_the_session():
    with Loopback(ADDITION) as server:
        stream = create_agent(model_for(server), [add]).stream(QUESTION, watched(ContextHealthHandler()))
        next(stream)
        stream.close()
    assert rows("SELECT steps, failed_steps, error FROM sessions") == [(1, 0, None)]


def test_a_stream_that_breaks_is_a_failed_step():
    reply = Reply("abcdefghi", cut_after=1, cut_with=Failure.server_error())
    with Loopback([reply]) as server, pytest.raises(Exception, match="server failed"):
        list(model_for(server).stream("Hi", watched(ContextHealthHandler())))
    assert "server failed" in only_session().steps[0].error


@pytest.mark.parametrize("paused_by", ["tool", "middleware"])
def test_an_interrupt_and_a_resume_are_one_session_with_no_error(paused_by):
    @tool
    def pay() -> str:
        """Pay the bill."""
        if paused_by == "tool":
            interrupt("Approve?")
        return "Paid."

    middleware = [HumanInTheLoopMiddleware({"pay": True})] if paused_by == "middleware" else []
    with Loopback([Reply(calls=[Call("pay")]), "Done."]) as server:
        agent = create_agent(model_for(server), [pay], middleware=middleware, checkpointer=InMemorySaver())
        assert agent.invoke(QUESTION, watched(ContextHealthHandler(), thread_id="bill"))["__interrupt__"]
        approval = Command(resume={"decisions": [{"type": "approve"}]})
        agent.invoke(approval, watched(ContextHealthHandler(), thread_id="bill"))
    assert_recorded_as_received(server)
    assert rows("SELECT session_id, steps, failed_steps, error, health_score FROM sessions") == [
        ("bill", 2, 0, None, 100)
    ]
    assert rows("SELECT result, failed, error FROM tool_calls") == [("Paid.", False, None)]
