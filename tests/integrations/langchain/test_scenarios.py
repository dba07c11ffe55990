import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware

from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import APIS, model_for
from scenarios import INSTRUCTIONS, Scenarios


class TestLangChain(Scenarios):
    framework = "langchain"

    @pytest.fixture(autouse=True, params=APIS)
    def _api(self, request):
        self.api = request.param

    def prepare(self, server, task, tools, watched, stream):
        model = model_for(server, self.api, stream_usage=True, streaming=stream)
        errors_go_back = ToolRetryMiddleware(max_retries=0)
        agent = create_agent(model, tools, system_prompt=INSTRUCTIONS, middleware=[errors_go_back])
        return agent, {"messages": [("user", task)]}, {"callbacks": [ContextHealthHandler()] if watched else []}

    def run(self, server, task, tools, *, watched, stream=False):
        agent, *arguments = self.prepare(server, task, tools, watched, stream)
        return agent.invoke(*arguments)["messages"][-1].text

    async def arun(self, server, task, tools, *, watched, stream=False):
        agent, *arguments = self.prepare(server, task, tools, watched, stream)
        return (await agent.ainvoke(*arguments))["messages"][-1].text
