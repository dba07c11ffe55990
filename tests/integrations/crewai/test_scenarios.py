import pytest

from ctxhealth import Session
from ctxhealth_crewai import ContextHealthStepHook
from integrations.crewai.crew_support import agent_for, crew_of, llm_for
from scenarios import Scenarios, alarms


class TestCrewAI(Scenarios):
    framework = "crewai"
    api = "chat"

    def crew(self, server, task, tools, watched, stream):
        agent = agent_for(server, tools=tools, llm=llm_for(server, self.api))
        return crew_of(agent, text=task, stream=stream, step_callback=ContextHealthStepHook() if watched else None)

    def run(self, server, task, tools, *, watched, stream=False):
        output = self.crew(server, task, tools, watched, stream).kickoff()
        if stream:
            assert list(output)
        return (output.result if stream else output).raw

    async def arun(self, server, task, tools, *, watched, stream=False):
        output = await self.crew(server, task, tools, watched, stream).akickoff()
        if stream:
            assert [chunk async for chunk in output]
        return (output.result if stream else output).raw

    @pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
    @pytest.mark.parametrize("api", ["responses", "anthropic"])
    def test_a_healthy_run_on_another_api(self, api, stream):
        if api == "anthropic":
            pytest.importorskip("anthropic")
        self.api = api
        self.test_a_healthy_run("sync", stream)

    def test_a_model_error_reaches_the_host_unchanged(self):
        """Differs from the shared check in that CrewAI starts the task again, so that good steps follow failed ones."""
        server = self.play_model_error()
        steps = Session.load("failing").steps
        assert len(steps) == len(server.requests) == 6
        assert all(step.error is None and step.usage.input_tokens == 1_005 for step in steps[::2])
        assert all(step.error.startswith("BadRequestError") and "resting" in step.error for step in steps[1::2])
        assert all(step.reply is None for step in steps[1::2])
        assert alarms("failing") == []
