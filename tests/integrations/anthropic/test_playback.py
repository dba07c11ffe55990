import pytest

import ctxhealth
from ctxhealth.testing import Playback
from integrations.openai import client_support
from loopback import Loopback, Reply
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios, addresses


class TestPlayback(PlaybackScenarios, PlaybackOfErrors):
    @pytest.fixture(autouse=True, params=[client_support.Messages()], ids=["messages"])
    def _agent(self, request):
        self.agent = client_support.ClientScenarios()
        self.agent.api = request.param
        self.agent.way = "wrap"


def test_thinking_comes_back_with_its_signature(tmp_path):
    api = client_support.Messages()
    request = api.request([client_support.user("Hi.")])
    with Loopback([Reply("Hello. ", thinking="A greeting.")]) as server, ctxhealth.session("recorded"):
        recorded = ctxhealth.wrap(api.client(server)).messages.create(**request)
    Playback("recorded").save(file := tmp_path / "run.json")
    with Playback(file) as model, api.client(addresses(model)).messages.stream(**request) as stream:
        thinking, text = stream.get_final_message().content
    assert (thinking.thinking, thinking.signature, text.text) == (
        "A greeting.",
        recorded.content[0].signature,
        "Hello. ",
    )
