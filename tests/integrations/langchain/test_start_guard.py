import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel

import ctxhealth
from ctxhealth import Guard, RunHalted, session
from ctxhealth_langchain import ContextHealthHandler, ContextHealthMiddleware
from guard_scenarios import KEY, TASK, acts, counts, stock
from integrations.langchain.handler_support import model_for
from loopback import Loopback
from scenarios import INSTRUCTIONS, rows
from start_guard import StartGuardCases


class TestLangChain(StartGuardCases):
    framework = "langchain"

    def run(self, server, stream=False, middleware=(), callbacks=()):
        model = model_for(server, "anthropic" if stream else "chat", streaming=stream)
        agent = create_agent(model, [stock], system_prompt=INSTRUCTIONS, name="clerk", middleware=middleware)
        given = {"messages": [("user", TASK)]}, {"callbacks": list(callbacks)}
        return (asyncio.run(agent.ainvoke(*given)) if stream else agent.invoke(*given))["messages"][-1].text

    def test_a_call_that_the_middleware_has_guarded_is_not_guarded_again(self, tmp_path):
        options = {
            "middleware": [ContextHealthMiddleware(Guard(max_steps=4))],
            "callbacks": [ContextHealthHandler(), ContextHealthHandler(store=tmp_path / "second")],
        }
        assert self.play(counts(3), Guard(max_steps=1), **options) == "All counted."
        assert (rows("SELECT steps FROM sessions"), acts()) == ([(4,)], [])

    def test_another_providers_call_is_recorded_counted_and_reported(self, own_faults, caplog):
        ctxhealth.start(guard=Guard(max_steps=2))
        with Loopback([]) as server, session("mixed"):
            for _ in range(2):
                assert FakeListChatModel(responses=["Hello."]).invoke("Hi").text == "Hello."
            with pytest.raises(RunHalted):
                model_for(server).invoke("Hi")
        assert rows("SELECT session_id, steps FROM sessions") == [("mixed", 2)]
        assert caplog.text.count("could not be guarded") == caplog.text.count("ContextHealthMiddleware(guard=") == 1
        assert own_faults.pop("a model call of langchain was recorded, but could not be guarded") == 2

    def test_each_prompt_of_one_generate_is_guarded_and_recorded_once(self):
        ctxhealth.start(guard=Guard())
        with Loopback(["One.", "Two."]) as server:
            model = model_for(server)
            model.generate([model._convert_input(f"{word} {KEY}").to_messages() for word in ("Use", "Try")])
        assert [KEY in request.text for request in server.requests] == [False, False]
        assert rows("SELECT count(*) FROM steps") == [(2,)]
