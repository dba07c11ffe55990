import pytest
from langchain.agents import create_agent

from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import APIS, model_for, watched
from loopback import Loopback
from pack_scenarios import TASK, PackScenarios, full_pack, marked_texts
from scenarios import stock


@pytest.fixture(params=APIS)
def api(request):
    return request.param


class TestLangChain(PackScenarios):
    def send(self, server, api, compiled):
        agent = create_agent(model_for(server, api), [stock])
        agent.invoke(compiled.to_request("langchain"), watched(ContextHealthHandler()))

    def check_hints(self, api, body, compiled):
        assert marked_texts(body) == ([compiled.messages[1].text, "There are nine."] if api == "anthropic" else [])


def test_a_model_takes_the_messages_alone():
    with Loopback(["Yes."]) as server:
        assert model_for(server).invoke(full_pack().to_messages("langchain")).text == "Yes."
    assert server.requests[0].text.endswith(TASK)
