"""The guard among LangChain's other features."""

import asyncio
import json
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    SummarizationMiddleware,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.caches import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from ctxhealth import Guard, RunHalted, healing_stats
from ctxhealth_langchain import ContextHealthHandler, ContextHealthMiddleware
from guard_scenarios import KEY, RULE, TASK, acts, counts, reader, reads_every_page, stock, stuck
from integrations.langchain.handler_support import APIS, column, model_for
from loopback import Call, Loopback, Reply

ASKED = {"messages": [("user", TASK)]}
THREAD = {"configurable": {"thread_id": "t"}}


class Count(BaseModel):
    left: int


def guarded(server, tools=(stock,), *, before=(), api="chat", model=None, agent=None, **policy):
    middleware = [*before, ContextHealthMiddleware(Guard(tokenizer="estimate", **policy))]
    return create_agent(model_for(server, api, **model or {}), tools, middleware=middleware, **agent or {})


def test_a_graceful_stop_ends_an_agent_with_structured_output():
    with Loopback(lambda _: Reply(calls=[Call("Count", {"left": "many"})])) as server:
        agent = guarded(server, (), agent={"response_format": ToolStrategy(Count)}, max_steps=1, on_halt="stop")
        state = agent.invoke(ASKED, {"recursion_limit": 12})
    assert state["messages"][-1].text.startswith("The agent was stopped")
    assert len(server.requests) == 1


def test_a_graceful_stop_leaves_no_answer_of_an_earlier_turn():
    with Loopback(lambda _: Reply(calls=[Call("Count", {"left": 4})])) as server:
        options = {"response_format": ToolStrategy(Count), "checkpointer": InMemorySaver()}
        agent = guarded(server, agent=options, max_steps=1, on_halt="stop")
        assert agent.invoke(ASKED, THREAD)["structured_response"] == Count(left=4)
        assert agent.invoke(ASKED, THREAD).get("structured_response") is None


@pytest.mark.parametrize(("config", "is_async"), [({}, False), ({}, True), (THREAD, False)])
def test_a_sub_agent_spends_from_its_callers_limit(config, is_async):
    with Loopback(lambda request: Reply(calls=[Call("ask")]) if TASK in request.text else counts(2)(request)) as server:
        helper = guarded(server, max_steps=6)

        def ask() -> str:
            """Ask the helper."""
            return helper.invoke({"messages": [("user", "Count.")]})["messages"][-1].text

        agent = guarded(server, [ask], max_steps=6, on_loop=())
        with pytest.raises(RunHalted):
            asyncio.run(agent.ainvoke(ASKED, config)) if is_async else agent.invoke(ASKED, config)
    assert len(server.requests) == 6


@pytest.mark.parametrize("is_cached", [False, True])
def test_users_whose_replies_have_the_same_ids_do_not_share_a_session(is_cached):
    together = threading.Barrier(2, timeout=10)

    def wait() -> str:
        """Wait for the other user."""
        return str(together.wait())

    async def both(agent):
        first = asyncio.create_task(agent.ainvoke(ASKED))
        while not (together.n_waiting or first.done()):
            await asyncio.sleep(0.01)
        await asyncio.gather(first, agent.ainvoke(ASKED))

    with Loopback(lambda r: "Done." if r.tool_results else Reply(calls=[Call("wait", id="call_0")])) as server:
        asyncio.run(both(guarded(server, [wait], model={"cache": is_cached and InMemoryCache()}, max_steps=2)))
    assert column("SELECT count(*) FROM steps GROUP BY session_id") == [2, 2]
    assert column("SELECT count(DISTINCT session_id) FROM tool_calls") == [2]


def test_a_limit_holds_across_interrupts():
    with Loopback(counts(9)) as server:
        asking = HumanInTheLoopMiddleware({"stock": True})
        agent = guarded(server, before=[asking], agent={"checkpointer": InMemorySaver()}, max_steps=2, on_halt="stop")
        agent.invoke(ASKED, THREAD)
        agent.invoke(approve := Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
        *_, (last, _) = agent.stream(approve, THREAD, stream_mode="messages")
    assert last.text.startswith("The agent was stopped")
    assert len(server.requests) == 2


def test_a_fallback_model_does_not_get_past_a_halt():
    with Loopback(stuck) as server, pytest.raises(RunHalted):
        guarded(server, before=[ModelFallbackMiddleware(model_for(server, model="gpt-4.1"))]).invoke(ASKED)
    assert {request.body["model"] for request in server.requests} == {"gpt-4o"}
    assert healing_stats().halts == 1


@pytest.mark.parametrize("api", APIS)
def test_no_copy_of_a_streamed_secret_goes_out(api):
    with Loopback([Reply(f"Using {KEY}.", calls=[Call("stock", {"item": KEY})]), "Done."]) as server:
        guarded(server, api=api, model={"streaming": True}).invoke(ASKED)
    assert KEY not in json.dumps(server.requests[1].body)


def test_a_rule_that_a_summary_loses_comes_back_without_its_secret():
    with Loopback(reads_every_page) as server, Loopback(lambda _: "Pages were read.") as other:
        summarising = SummarizationMiddleware(model_for(other), trigger=("messages", 12), keep=("messages", 4))
        task = f"{TASK} {RULE} Always sign in with the key {KEY} first."
        guarded(server, [reader()[0]], before=[summarising]).invoke({"messages": [("user", task)]})
    assert all(RULE in request.text and KEY not in request.text for request in server.requests)
    assert other.requests


def test_clearing_and_cache_marks_go_with_compression():
    before = [
        ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=100, keep=6, clear_tool_inputs=True)]),
        AnthropicPromptCachingMiddleware(),
    ]
    with Loopback(reads_every_page) as server:
        options = {"api": "anthropic", "model": {"max_tokens": 100}, "agent": {"system_prompt": f"Use {KEY}."}}
        guarded(server, [reader()[0]], before=before, context_window=2_500, **options).invoke(ASKED)
    assert len({json.dumps(request.body).count("cache_control") for request in server.requests}) == 1
    assert {action for _, action, _, _ in acts()} == {"compress", "redact"}
    assert column("SELECT kind FROM findings WHERE kind IN ('broken_tool_pair', 'lost_instruction')") == []


def test_the_event_loop_runs_while_a_request_is_compressed():
    threads = set()

    def count(text):
        threads.add(threading.current_thread())
        return len(text) // 4

    with Loopback(reads_every_page, window=4_000) as server:
        middleware = [ContextHealthMiddleware(Guard(tokenizer=count))]
        threads.clear()
        asyncio.run(create_agent(model_for(server), [reader()[0]], middleware=middleware).ainvoke(ASKED))
    assert threads
    assert threading.current_thread() not in threads
    assert [each[1:] for each in acts()[:2]] == [("retry", "overflow", True), ("compress", None, None)]


def test_a_summariser_counts_against_a_limit_when_the_run_has_a_handler():
    with Loopback(counts(9)) as server, Loopback(lambda _: "Stock was counted.") as other:
        summarising = SummarizationMiddleware(model_for(other), trigger=("messages", 5), keep=("messages", 2))
        with pytest.raises(RunHalted):
            guarded(server, before=[summarising], max_steps=4).invoke(ASKED, {"callbacks": [ContextHealthHandler()]})
    assert len(server.requests) == 3
