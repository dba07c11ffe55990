import pytest

import ctxhealth
from integrations.openai.client_support import Messages
from loopback import Loopback
from pack_scenarios import STOCK, PackScenarios, full_pack, marked_texts


@pytest.fixture
def api():
    return "anthropic"


class TestAnthropic(PackScenarios):
    runs_tools = False

    def send(self, server, api, compiled):
        ctxhealth.wrap(Messages().client(server)).messages.create(**compiled.to_request("anthropic"))

    def check_hints(self, api, body, compiled):
        stable, history = marked_texts(body)
        assert "Refunds take" in stable
        assert history == "There are nine."
        assert body["max_tokens"] == 500

    def test_the_packs_tools_are_offered(self, api):
        with Loopback(["Yes."]) as server:
            self.send(server, api, full_pack("claude-sonnet-4-5", tools=[STOCK]))
        assert server.requests[0].body["tools"][0]["input_schema"] == STOCK["inputSchema"]
