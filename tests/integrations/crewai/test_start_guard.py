from guard_scenarios import TASK, stock
from integrations.crewai.crew_support import agent_for, crew_of, llm_for
from start_guard import StartGuardCases


class TestCrewAI(StartGuardCases):
    framework = "crewai"

    def run(self, server, stream=False):
        agent = agent_for(server, "clerk", tools=[stock], llm=llm_for(server, stream=stream))
        return crew_of(agent, text=TASK).kickoff().raw
