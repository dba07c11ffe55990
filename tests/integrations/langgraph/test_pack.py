import pytest
from langchain_openai import ChatOpenAI

from ctxhealth_langgraph import ContextHealthSaver
from integrations.langgraph.graphs import chain, thread
from pack_scenarios import PackScenarios


@pytest.fixture
def api():
    return "chat"


class TestGraph(PackScenarios):
    runs_tools = False

    def send(self, server, api, compiled):
        model = ChatOpenAI(model="gpt-4o", base_url=server.openai_url, api_key="unused", max_retries=0)
        graph = chain(ContextHealthSaver(), ("answer", lambda state: {"messages": [model.invoke(state["messages"])]}))
        graph.invoke(compiled.to_request("langgraph"), thread())
