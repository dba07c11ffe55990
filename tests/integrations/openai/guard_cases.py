"""What must hold for a guarded client in each of the three APIs, beyond the shared scenarios."""

import asyncio

import pytest
from pydantic import BaseModel

import ctxhealth
from ctxhealth import Guard, Monitor, RunHalted, session
from guard_scenarios import KEY, NOTE, TASK, acts, stock, stuck_until
from integrations.openai.client_cases import step_counts
from integrations.openai.client_support import assistant, user
from integrations.openai.guarded_loop import Loop, play
from loopback import Failure, Loopback
from scenarios import rows

STOPPED = "The agent was stopped, as it has used all of its 1 steps."


class Count(BaseModel):
    left: int


class GuardCases:
    """`schema_key` is the argument of `parse` that takes a class."""

    @pytest.fixture(autouse=True)
    def _served(self):
        with Loopback(lambda request: "Hello there.") as self.server:
            yield
            ctxhealth.stop()

    def guarded(self, *, max_retries=0, asynchronous=False, **policy):
        client = self.api.client(self.server, max_retries=max_retries, asynchronous=asynchronous)
        return ctxhealth.wrap(client, guard=Guard(**policy))

    def ask(self, client, history=None, **options):
        return self.api.resource(client).create(**self.api.request(history or [user("Hi")]) | options)

    def test_the_session_is_found_from_the_callers_own_request(self):
        self.server.script = stuck_until(2)
        assert play(self.api, self.guarded(), Loop(self.api, TASK, [stock])) == "All counted."
        assert (step_counts(), [action for _, action, *_ in acts()]) == ([5], ["nudge", "cut"])

    def test_a_halt_is_not_retried_and_holds_when_the_caller_asks_again(self):
        client, history = self.guarded(max_retries=2, max_steps=1), [user("Hi"), assistant("Hello there."), user("So?")]
        self.ask(client)
        for copy in (client, client.with_options(timeout=9)):
            with pytest.raises(RunHalted):
                self.ask(copy, history)
        assert (len(self.server.requests), len(acts()), step_counts()) == (1, 1, [1])

    def test_the_sdks_retries_are_one_step(self):
        self.server.script = [Failure.server_error(), "Hello there."]
        self.ask(self.guarded(max_retries=1, max_steps=1), [user(KEY)])
        assert (len(self.server.requests), step_counts()) == (2, [1])
        assert not any(KEY in request.text for request in self.server.requests)

    def test_a_stop_is_valid_in_every_shape_of_result(self):
        resource, request = self.api.resource(self.guarded(max_steps=1, on_halt="stop")), self.api.request([user("Hi")])
        with session("one"):
            resource.create(**request)
            whole = resource.with_raw_response.create(**request).parse()
            with resource.with_streaming_response.create(**request) as response:
                assert self.api.text(response.parse()) == self.api.text(whole) == STOPPED
            events = list(resource.create(**request, stream=True))
        for each in (whole, *events):
            type(each).model_validate(each.to_dict())
        assert STOPPED in str(events)
        assert (len(self.server.requests), step_counts()) == (1, [1])

    def test_an_async_raw_response_is_stopped(self):
        async def twice():
            async with self.guarded(asynchronous=True, max_steps=1, on_halt="stop") as client:
                await self.ask(client)
                streaming = self.api.resource(client).with_streaming_response
                async with streaming.create(**self.api.request([user("Hi")])) as response:
                    return await response.parse()

        with session("one"):
            assert self.api.text(asyncio.run(twice())) == STOPPED

    def test_parse_is_guarded_and_raises_where_words_would_not_parse(self):
        resource = self.api.resource(self.guarded(max_steps=1, on_halt="stop"))
        if not hasattr(resource, "parse"):
            pytest.skip("needs a newer SDK")
        self.server.script = ['{"left": 5}']
        request = self.api.request([user(KEY)]) | {self.schema_key: Count}
        with session("one"):
            assert "left=5" in repr(resource.parse(**request))
            with pytest.raises(RunHalted):
                resource.parse(**request)
        assert [KEY in each.text for each in self.server.requests] == [False]

    def test_start_guards_a_client_that_was_wrapped_without_a_guard(self):
        ctxhealth.start(guard=Guard())
        self.ask(client := ctxhealth.wrap(self.api.client(self.server)), [user(KEY)])
        ctxhealth.stop()
        self.ask(client, [user(KEY)])
        assert [KEY in each.text for each in self.server.requests] == [False, True]

    def test_a_wrapped_client_keeps_its_guard_under_an_adapter(self):
        client = self.guarded()
        with Monitor(framework="mine").run("theirs") as run:
            span = run.model_call([user(KEY)], agent="clerk")
            span.returned(self.ask(client, [user(KEY)]))
        assert KEY not in self.server.requests[0].text
        assert rows("SELECT session_id, framework, agent FROM steps") == [("theirs", "mine", "clerk")]


class MessagesKeyCases:
    """For the APIs whose history may be any iterable."""

    def test_a_generator_outlasts_a_repair(self):
        orphan = self.orphan
        request = self.api.request([user("Hi"), assistant("Hello."), orphan, user("So?")])
        resource = self.api.resource(self.guarded(mend_pairs=False))
        resource.create(**request | {"messages": (each for each in request["messages"])})
        assert [each.text.endswith("So?") for each in self.server.requests] == [True, True]
        assert rows("SELECT error IS NULL FROM steps ORDER BY step") == [(False,), (True,)]

    def test_messages_in_the_extra_body_are_the_ones_guarded(self):
        extra = {"messages": [user(f"Use {KEY}")]}
        self.ask(self.guarded(), extra_body=extra)
        assert "Use [secret:" in self.server.requests[0].text
        assert extra == {"messages": [user(f"Use {KEY}")]}


def notes_in(server):
    return [request.text.count(NOTE) for request in server.requests]
