import pytest
from agents import Runner, get_trace_processors

from integrations.openai_agents.support import agent_for, arun, run, watch
from scenarios import Scenarios


class TestOpenAIAgents(Scenarios):
    framework = "openai-agents"

    @pytest.fixture(autouse=True)
    def _api(self, api):
        self.api = api

    def prepare(self, server, tools, watched):
        if watched and not get_trace_processors():
            watch()
        return agent_for(server, self.api, tools=tools)

    def run(self, server, task, tools, *, watched, stream=False):
        agent = self.prepare(server, tools, watched)
        # The SDK streams only in async code.
        return (run(agent, task, stream=True) if stream else Runner.run_sync(agent, task)).final_output

    async def arun(self, server, task, tools, *, watched, stream=False):
        return (await arun(self.prepare(server, tools, watched), task, stream=stream)).final_output
