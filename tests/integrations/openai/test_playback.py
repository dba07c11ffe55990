import pytest

import ctxhealth
from ctxhealth.testing import Playback
from integrations.openai import client_support
from integrations.openai.client_support import Chat, Responses
from loopback import Loopback
from playback_scenarios import PlaybackOfErrors, PlaybackScenarios, addresses


class TestPlayback(PlaybackScenarios, PlaybackOfErrors):
    @pytest.fixture(autouse=True, params=[Chat(), Responses()], ids=["chat", "responses"])
    def _agent(self, request):
        self.agent = client_support.ClientScenarios()
        self.agent.api = request.param
        self.agent.way = "wrap"


def test_a_history_that_the_provider_keeps():
    def talk(server):
        with ctxhealth.wrap(Responses().client(server)) as client:
            first = client.responses.create(model="gpt-4o", input="Hi.")
            return client.responses.create(model="gpt-4o", input="And?", previous_response_id=first.id).output_text

    with Loopback(["Hello.", "That is all."]) as server, ctxhealth.session("recorded"):
        talk(server)
    with Playback("recorded") as model:
        assert talk(addresses(model)) == "That is all."
