import pytest

import ctxhealth
from integrations.openai.client_support import Chat, Responses
from loopback import Loopback
from pack_scenarios import KEY, STOCK, PackScenarios, full_pack, linked


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


class TestOpenAI(PackScenarios):
    runs_tools = False

    def send(self, server, api, compiled):
        kind = Chat() if api == "chat" else Responses()
        kind.resource(ctxhealth.wrap(kind.client(server))).create(**compiled.to_request(f"openai-{api}"))

    def check_hints(self, api, body, compiled):
        assert body["prompt_cache_key"] == compiled.cache_plan().cache_key
        assert body["max_completion_tokens" if api == "chat" else "max_output_tokens"] == 500

    def test_the_packs_tools_are_offered(self, api):
        with Loopback(["Yes."]) as server:
            self.send(server, api, full_pack(tools=[STOCK]))
        assert server.requests[0].tool_names == ["stock"]


def test_a_pack_stays_linked_while_the_provider_holds_the_history():
    compiled = full_pack()
    with Loopback(["Yes.", "Today."]) as server:
        client = ctxhealth.wrap(Responses().client(server))
        first = client.responses.create(**compiled.to_request("openai-responses"))
        client.responses.create(model="gpt-4o", input="When?", previous_response_id=first.id)
    assert linked() == [(0, compiled.id), (1, compiled.id)]


@pytest.mark.parametrize("task", ["Sign in.", f"Sign in with {KEY}"])
def test_a_pack_is_linked_though_the_guard_masks_its_secrets(task):
    pack = ctxhealth.ContextPack(model="gpt-4o", token_budget=900, policy=ctxhealth.ContextPolicy(secrets="warn"))
    compiled = pack.add("login", f"The key is {KEY}").compile(task)
    with Loopback(["Yes."]) as server:
        client = ctxhealth.wrap(Chat().client(server), guard=ctxhealth.Guard())
        client.chat.completions.create(**compiled.to_request())
    assert "The key is [secret:" in server.requests[0].text
    assert linked() == [(0, compiled.id)]
