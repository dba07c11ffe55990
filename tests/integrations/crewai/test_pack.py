import pytest

from ctxhealth_crewai import ContextHealthStepHook
from integrations.crewai.crew_support import agent_for, crew_of, llm_for
from pack_scenarios import PackScenarios


@pytest.fixture(params=["chat", "responses", "anthropic"])
def api(request):
    return request.param


class TestAgent(PackScenarios):
    def send(self, server, api, compiled):
        agent = agent_for(server, llm=llm_for(server, api), step_callback=ContextHealthStepHook())
        agent.kickoff(**compiled.to_request("crewai-responses" if api == "responses" else "crewai"))


class TestCrew(PackScenarios):
    images = False

    def send(self, server, api, compiled):
        request = compiled.to_request("crewai-crew")
        agent = agent_for(server, llm=llm_for(server, api))
        crew_of(agent, text="{context}", step_callback=ContextHealthStepHook()).kickoff(**request)
