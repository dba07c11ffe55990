import anthropic
import pytest

from integrations.openai import client_cases as cases
from integrations.openai.client_cases import step_counts, steps
from integrations.openai.client_support import Messages, user
from loopback import Call, Reply

recent = pytest.mark.skipif(not hasattr(anthropic.Anthropic, "with_middleware"), reason="needs a newer SDK")


class TestMessages(cases.ClientCases):
    api = Messages()

    def test_a_thread_continues_its_session_and_is_partial(self):
        client = self.watched()
        first = self.ask(client, extra_body={"thread": {"type": "create"}})
        self.ask(client, extra_body={"thread": {"type": "continue", "previous_message_id": first.id}})
        assert [step.partial for step in steps()] == [False, True]

    def test_the_tool_runner_is_one_session(self):
        @anthropic.beta_tool
        def stock(item: str) -> str:
            """Count what is left of an item."""
            return "5"

        self.server.script = [Reply(calls=[Call("stock", {"item": "bolts"})]), "Five."]
        request = self.api.request([user("Hi")]) | {"tools": [stock]}
        self.watched().beta.messages.tool_runner(**request).until_done()
        assert step_counts() == [2]

    @recent
    def test_the_request_is_recorded_as_middleware_left_it(self):
        def rewrite(request, call_next):
            return call_next(request.copy(body=request.json | {"system": "Rewritten."}))

        self.ask(self.watched().with_middleware(rewrite))
        assert [(step.request[0].text, step.reply.text) for step in steps()] == [("Rewritten.", "Hello there.")]
