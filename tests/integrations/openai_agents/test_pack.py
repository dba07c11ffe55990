from agents import Runner

from integrations.openai_agents.support import agent_for, watch
from pack_scenarios import PackScenarios


class TestAgents(PackScenarios):
    def send(self, server, api, compiled):
        watch()
        Runner.run_sync(agent_for(server, api), **compiled.to_request("openai-agents"))
