from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware

import ctxhealth
from ctxhealth import Session
from ctxhealth_langchain import ContextHealthHandler
from ctxhealth_langgraph import ContextHealthSaver
from integrations.langchain.handler_support import model_for
from loopback import Loopback
from scenarios import HEALTHY, INSTRUCTIONS, TASK, Scenarios, rows, script_of, stock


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

    def check_request(self, last):
        """State holds neither the system prompt nor the tools' schemas."""
        assert (last.request[0].text, last.tools) == (TASK, None)
        assert rows("SELECT DISTINCT from_state FROM steps") == [(True,)]

    def test_a_model_error_reaches_the_host_unchanged(self):
        """A failed call leaves nothing in the state, so it is no step."""
        self.play_model_error()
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
