import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware

import ctxhealth
from ctxhealth import Session, session
from ctxhealth_langchain import ContextHealthHandler
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langchain.handler_support import model_for
from loopback import Failure, Loopback
from scenarios import HEALTHY, INSTRUCTIONS, TASK, Scenarios, reserve, rows, script_of, stock


class Agent(Scenarios):
    def callbacks(self):
        return []

    def prepare(self, server, task, tools, watched, stream):
        agent = create_agent(
            model_for(server, stream_usage=True, streaming=stream),
            tools,
            system_prompt=INSTRUCTIONS,
            middleware=[ToolRetryMiddleware(max_retries=0)],
            checkpointer=ContextHealthSaver() if watched else None,
        )
        config = {"configurable": {"thread_id": task}, "callbacks": self.callbacks() if watched else []}
        return agent, {"messages": [("user", task)]}, config

    def run(self, server, task, tools, *, watched, stream=False):
        agent, *arguments = self.prepare(server, task, tools, watched, stream)
        return agent.invoke(*arguments)["messages"][-1].text

    async def arun(self, server, task, tools, *, watched, stream=False):
        agent, *arguments = self.prepare(server, task, tools, watched, stream)
        return (await agent.ainvoke(*arguments))["messages"][-1].text


class TestSaverAlone(Agent):
    framework = "langgraph"

    def play(self, turns, *, mode="sync", stream=False):
        """The suite's checks, except that state holds neither the system prompt nor the tools' schemas."""
        seen = []
        for watched in (False, True):
            with Loopback(script_of(*turns)) as server, session("watched" if watched else "unwatched"):
                run = self.run if mode == "sync" else self.arun
                answer = run(server, TASK, [stock, reserve], watched=watched, stream=stream)
                answer = answer if mode == "sync" else asyncio.run(answer)
                seen.append((answer, [self.comparable(request.body) for request in server.requests]))
        assert seen[0] == seen[1]
        assert answer == "All counted."

        steps = len(turns) + 1
        assert rows(
            "SELECT session_id, framework, steps, input_tokens, cached_tokens, output_tokens FROM sessions"
        ) == [("watched", self.framework, steps, 1_005 * steps, 1_000 * steps, 7 * steps)]
        assert rows("SELECT count(cost_usd) FROM steps WHERE from_state") == [(steps,)]
        asked = [(step, name, arguments) for step, calls in enumerate(turns) for name, arguments in calls]
        recorded = rows("SELECT step, tool, arguments FROM tool_calls")
        assert [(step, name, json.loads(arguments)) for step, name, arguments in recorded] == asked
        last = Session.load("watched").steps[-1]
        assert (last.request[0].text, last.tools) == (TASK, None)
        assert sum(len(message.tool_results) for message in last.request) == len(asked)
        assert last.reply.text == "All counted."

    def test_a_model_error_reaches_the_host_unchanged(self):
        """A failed call leaves nothing in the state, so it is no step."""

        def script(request):
            return Failure(400, "The model is resting.") if request.tool_results else script_of(*HEALTHY)[0]

        seen = []
        for watched in (False, True):
            with Loopback(script) as server, session("failing"), pytest.raises(Exception, match="resting") as raised:
                self.run(server, TASK, [stock, reserve], watched=watched)
            seen.append((raised.type, len(server.requests)))
        assert seen[0] == seen[1]
        [first] = Session.load("failing").steps
        assert (first.error, first.usage.input_tokens) == (None, 1_005)
        assert rows("SELECT result FROM tool_calls") == [("5 bolts left",)]


class TestSaverWithHandler(Agent):
    framework = "langchain"

    def callbacks(self):
        return [ContextHealthHandler()]


def test_under_start_each_step_is_recorded_once_as_sent():
    ctxhealth.start()
    try:
        with Loopback(script_of(*HEALTHY)) as server:
            Agent().run(server, TASK, [stock], watched=True)
    finally:
        ctxhealth.stop()
    assert rows("SELECT session_id, from_state, count(*) FROM steps GROUP BY ALL") == [(TASK, False, 3)]
    assert rows("SELECT count(*) FROM tool_calls") == [(2,)]
