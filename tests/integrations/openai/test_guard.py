import pytest

import ctxhealth
from ctxhealth import Guard, InputError, RunHalted, session
from guard_scenarios import KEY, NOTE, stock, stuck
from integrations.openai import guard_cases as cases
from integrations.openai.client_support import Chat, Responses, user


class TestChat(cases.GuardCases, cases.MessagesKeyCases):
    api, schema_key = Chat(), "response_format"
    orphan = {"role": "tool", "tool_call_id": "call_gone", "content": "5"}  # noqa: RUF012

    def test_a_forced_tool_call_cannot_be_stopped_with_words(self):
        client = self.guarded(max_steps=1, on_halt="stop")
        with session("one"):
            self.ask(client)
            with pytest.raises(RunHalted):
                self.ask(client, tool_choice="required")

    def test_what_is_no_guard_is_refused(self):
        with pytest.raises(InputError, match="expected a Guard"):
            ctxhealth.start(guard=True)
        with pytest.raises(InputError, match="expected a Guard"):
            ctxhealth.wrap(self.api.client(self.server), guard=Guard)


class TestResponses(cases.GuardCases):
    api, schema_key = Responses(), "text_format"

    def test_a_secret_is_taken_from_plain_input_and_instructions(self):
        self.ask(self.guarded(), input=f"Use {KEY}", instructions=f"Or {KEY}")
        body = self.server.requests[0].body
        assert KEY not in str(body)
        assert body["instructions"].startswith("Or [secret:")

    def test_a_history_that_the_server_holds_is_nudged_and_stopped(self):
        self.server.script, client = stuck, self.guarded(on_halt="stop")
        response = self.ask(client, **self.api.request([user("Count.")], [stock]))
        for _ in range(9):
            if more := self.api.follow(response, [stock]):
                response = self.ask(client, **self.api.request(more[-1:], [stock]), previous_response_id=response.id)
        assert response.output_text.startswith("The agent was stopped")
        chained = [request.body["input"] for request in self.server.requests[1:]]
        assert all(items[0]["type"] == "function_call_output" for items in chained)
        assert cases.notes_in(self.server)[:4] == [0, 0, 0, 1]
        assert NOTE in str(chained[2][-1])
