"""What watching must not do: record twice, keep the host's objects, change its run or raise into it."""

import asyncio
import gc
import warnings
import weakref
from dataclasses import dataclass

import pytest
from pydantic_ai import ToolReturn
from pydantic_ai.exceptions import DeprecatedModelWarning

import ctxhealth
from ctxhealth.runtime import claims
from ctxhealth_pydantic_ai import ContextHealthCapability, build_deps, requests
from integrations.pydantic_ai.agent_support import (
    ADDITION,
    APIS,
    QUESTION,
    agent_for,
    only_session,
    rows,
    streamed,
)
from loopback import Loopback, Reply


def test_under_start_a_call_is_recorded_once():
    ctxhealth.start()
    try:
        with Loopback(lambda request: "3") as server:
            for api in APIS:
                agent_for(server, api).run_sync(QUESTION)
                asyncio.run(streamed(agent_for(server, api)))
            agent_for(server, capabilities=[]).run_sync(QUESTION)
    finally:
        ctxhealth.stop()
    assert dict(rows("SELECT framework, count(*) FROM steps GROUP BY ALL")) == {"pydantic-ai": 6, "openai": 1}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_the_sdk_call_is_claimed_and_nothing_else_is(api, stream):
    seen = []

    async def sending(request):
        seen.append(("sdk", claims.is_claimed()))

    def add(a: int, b: int) -> int:
        seen.append(("tool", claims.is_claimed()))
        return a + b

    async def run(agent):
        if stream:
            async with agent.run_stream(QUESTION) as result:
                seen.append(("host", claims.is_claimed()))
                await result.get_output()
        else:
            await agent.run(QUESTION)
            seen.append(("host", claims.is_claimed()))

    with Loopback([Reply(calls=ADDITION[0].calls), "3"]) as server:
        agent = agent_for(server, api, tools=[add])
        agent.model.client._client.event_hooks["request"].append(sending)
        asyncio.run(run(agent))
    assert seen == [("sdk", True), ("tool", False), ("sdk", True), ("host", False)]


def test_each_message_is_copied_once_across_runs(monkeypatch):
    copied, original = [], requests.sent_form
    monkeypatch.setattr(requests, "sent_form", lambda item: copied.append(item) or original(item))
    with Loopback(lambda request: "Yes.") as server:
        agent, history = agent_for(server, instructions="Agree."), []
        for turn in range(6):
            history = agent.run_sync(f"Is it {turn}?", message_history=history).all_messages()
    assert len(copied) == len(only_session().steps[-1].request) == 12


def test_nothing_of_a_run_is_kept():
    @dataclass
    class Thing:
        size: int = 3

    kept = []

    def add(a: int, b: int) -> ToolReturn:
        result = ToolReturn(Thing(), metadata=Thing())
        kept.extend(map(weakref.ref, (result.return_value, result.metadata)))
        return result

    async def run(agent):
        deps = build_deps(Thing())
        messages = (await agent.run(QUESTION, deps=deps)).all_messages()
        kept.extend(map(weakref.ref, (deps, *messages, *(part for message in messages for part in message.parts))))

    with Loopback(ADDITION) as server:
        agent = agent_for(server, tools=[add])
        asyncio.run(run(agent))
    assert rows("SELECT result FROM tool_calls") == [('{"size":3}',)]
    gc.collect()
    assert len(kept) > 10
    assert [ref() for ref in kept if ref() is not None] == []


def test_an_iterator_from_a_tool_is_left_for_the_model():
    def add(a: int, b: int):
        return {"digits": (digit for digit in (a, b))}

    sent = []
    for capabilities in ([], [ContextHealthCapability()]):
        with Loopback(ADDITION) as server:
            agent_for(server, tools=[add], capabilities=capabilities).run_sync(QUESTION)
        sent.append(server.requests[-1].tool_results)
    assert sent[0] == sent[1]
    assert len(only_session().steps) == 2


def test_the_host_sees_the_same_warnings():
    seen = []
    for capabilities in ([], [ContextHealthCapability()]):
        with Loopback(ADDITION) as server, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            agent_for(server, "anthropic", capabilities=capabilities).run_sync(QUESTION)
        seen.append([str(each.message) for each in caught if each.category is DeprecatedModelWarning])
    assert seen[0]
    assert seen[0] == seen[1]


def test_a_fault_of_ours_does_not_reach_the_agent(monkeypatch, own_faults):
    for name in ("watch.items_of", "model.usage_of", "capability.result_form", "capability.Watch"):
        with Loopback(ADDITION) as server, monkeypatch.context() as patch:
            patch.setattr(f"ctxhealth_pydantic_ai.{name}", None)
            assert agent_for(server).run_sync(QUESTION).output == "It is 3."
        assert own_faults.pop("an event was not recorded (TypeError)")
