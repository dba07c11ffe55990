import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import AbstractCapability

from ctxhealth_pydantic_ai import ContextHealthCapability
from integrations.pydantic_ai.agent_support import APIS, model_for
from scenarios import INSTRUCTIONS, Scenarios


class ErrorsGoBack(AbstractCapability):
    async def on_tool_execute_error(self, ctx, *, call, tool_def, args, error):
        raise ModelRetry(str(error))


class TestPydanticAI(Scenarios):
    framework = "pydantic-ai"

    @pytest.fixture(autouse=True, params=APIS)
    def _api(self, request):
        self.api = request.param

    def agent(self, server, tools, watched):
        capabilities = [ErrorsGoBack(), *([ContextHealthCapability()] if watched else [])]
        model = model_for(server, self.api)
        return Agent(model, instructions=INSTRUCTIONS, tools=tools, retries=9, capabilities=capabilities)

    def run(self, server, task, tools, *, watched, stream=False):
        agent = self.agent(server, tools, watched)
        if not stream:
            return agent.run_sync(task).output
        with agent.run_stream_sync(task) as result:
            return result.get_output()

    async def arun(self, server, task, tools, *, watched, stream=False):
        agent = self.agent(server, tools, watched)
        if not stream:
            return (await agent.run(task)).output
        async with agent.run_stream(task) as result:
            return await result.get_output()
