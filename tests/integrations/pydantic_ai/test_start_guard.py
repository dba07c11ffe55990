import asyncio

from guard_scenarios import TASK, stock
from integrations.pydantic_ai.agent_support import agent_for, streamed
from scenarios import INSTRUCTIONS
from start_guard import StartGuardCases


class TestPydanticAI(StartGuardCases):
    framework = "pydantic-ai"

    def run(self, server, stream=False):
        agent = agent_for(server, "responses", name="clerk", tools=[stock], instructions=INSTRUCTIONS)
        return asyncio.run(streamed(agent, TASK)) if stream else agent.run_sync(TASK).output
