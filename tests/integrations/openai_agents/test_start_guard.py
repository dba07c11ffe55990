import pytest

from guard_scenarios import TASK, stock
from integrations.openai_agents.support import agent_for, run
from start_guard import StartGuardCases


class TestOpenAIAgents(StartGuardCases):
    framework = "openai-agents"

    @pytest.fixture(autouse=True)
    def _api(self, api):
        self.api = api

    def run(self, server, stream=False):
        return run(agent_for(server, self.api, tools=[stock]), TASK, stream=stream).final_output
