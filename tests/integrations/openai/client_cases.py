"""What must hold for a client in each of the three APIs."""

import asyncio
import copy
import gc
import importlib
import threading

import pytest

import ctxhealth
from ctxhealth import Monitor, Session, get_session_id
from integrations.openai.client_support import assistant, user
from loopback import Call, Failure, Loopback, Reply
from scenarios import USAGE, rows, stock

HELLO = Reply("Hello there.", usage=USAGE)


def steps():
    return Session.load(get_session_id()).steps


def outcomes():
    return [(step.reply and step.reply.text, step.error) for step in steps()]


def step_counts():
    return sorted(count for (count,) in rows("SELECT steps FROM sessions"))


class RouteCases:
    """For each endpoint."""

    @pytest.fixture(autouse=True)
    def _served(self):
        with Loopback(lambda request: HELLO) as self.server:
            yield
            ctxhealth.stop()

    def watched(self, **options):
        return ctxhealth.wrap(self.api.client(self.server, **options))

    def ask(self, client, history=None, *, via=None, **options):
        resource = self.api.resource(client)
        request = self.api.request(history or [user("Hi")], stream=options.get("stream", False))
        return (getattr(resource, via) if via else resource).create(**request | options)

    def test_the_hosts_retry_stays_in_the_session(self):
        self.server.script = [Failure.rate_limit(), HELLO]
        client = self.watched()
        with pytest.raises(Exception, match="Rate limit"):
            self.ask(client)
        self.ask(client)
        assert [step.error and step.error.split(":")[0] for step in steps()] == ["RateLimitError", None]

    @pytest.mark.parametrize("stream", [False, True])
    def test_raw_responses(self, stream):
        client = self.watched()
        assert list(self.ask(client, via="with_raw_response", stream=stream).parse())
        with self.ask(client, via="with_streaming_response", stream=stream) as response:
            assert "Hell" in "".join(response.iter_lines())
        assert rows("SELECT input_tokens, output_tokens, error FROM steps") == [(1_005, 7, None)] * 2

    def test_a_stream_has_its_own_types_and_each_chunk_as_it_arrives(self):
        plain = self.ask(self.api.client(self.server), stream=True)
        expected = [type(chunk) for chunk in plain]
        seen, waits = threading.Event(), []
        self.server.script = [Reply("Hello there.", between_chunks=lambda: waits.append(seen.wait(10)))]
        stream, kinds = self.ask(self.watched(), stream=True), []
        for chunk in stream:
            kinds.append(type(chunk))
            if "'Hell'" in repr(chunk):
                seen.set()
        assert (type(stream), kinds, set(waits)) == (type(plain), expected, {True})
        assert outcomes() == [("Hello there.", None)]

    @pytest.mark.parametrize(("failure", "recorded"), [(None, "peer closed"), (Failure(500, "Gone."), "Gone.")])
    def test_a_broken_stream_ends_as_it_would_unwatched(self, failure, recorded):
        self.server.script = lambda request: Reply("Hello there.", cut_after=1, cut_with=failure)

        def ending(client):
            try:
                return len(list(self.ask(client, stream=True)))
            except Exception as error:
                return type(error)

        assert ending(self.api.client(self.server)) == ending(self.watched())
        [(reply, error)] = outcomes()
        assert reply is None
        assert recorded in error, error

    def test_a_streamed_reply_equals_a_whole_one(self):
        calls = [Call("stock", {"item": "écrous"}, id="a"), Call("stock", {}, id="b")]
        self.server.script = lambda request: Reply("Voilà.", calls=calls, thinking="Let me see.")
        client, replies = self.watched(), []
        for stream in (False, True):
            list(self.ask(client, stream=stream))
            reply = steps()[0].reply
            replies.append(([type(part) for part in reply.parts], reply.text, reply.tool_calls))
        assert replies[0][:2] == replies[1][:2]
        assert [[(call.id, call.canonical_arguments()) for call in each[2]] for each in replies] == [
            [(call.id, call.canonical_arguments()) for call in replies[0][2]]
        ] * 2
        assert [call.id for call in replies[1][2]] == ["a", "b"]

    @pytest.mark.parametrize("call_id", [None, "call_0"], ids=["random ids", "numbered ids"])
    def test_two_tool_loops_that_take_turns_are_two_sessions(self, call_id):
        self.server.script, self.server.strict = (
            lambda request: Reply(calls=[Call("stock", {"item": "x"}, call_id)]),
            False,
        )
        client, histories, sessions = self.watched(), [[user("I am Ann")], [user("I am Bob")]], []
        for history in histories * 3:
            history += self.api.follow(self.ask(client, history), [stock])
            sessions.append(get_session_id())
        assert sessions == sessions[:2] * 3
        assert step_counts() == [3, 3]

    @pytest.mark.parametrize("stream", [False, True])
    def test_two_users_with_one_opening_stay_apart(self, stream):
        client, histories = self.watched(), {"Ann": [], "Bob": []}
        for words in ("Hi", "I am {}", "Thanks", "Bye"):
            for name, history in histories.items():
                history.append(user(words.format(name)))
                list(self.ask(client, history, stream=stream))
                history.append(assistant(HELLO.text))
        names = [
            {step.request[3].text for step in Session.load(session_id).steps[1:]}
            for (session_id,) in rows("SELECT session_id FROM sessions")
        ]
        assert (step_counts(), sorted(map(sorted, names))) == ([4, 4], [["I am Ann"], ["I am Bob"]])


class ClientCases(RouteCases):
    """For one endpoint of each SDK, since all share its hooks."""

    def test_start_covers_older_clients_and_stop_restores_the_classes(self):
        base = importlib.import_module(f"{self.api.framework}._base_client")
        classes = base.BaseClient, base.SyncAPIClient, base.AsyncAPIClient
        client = self.api.client(self.server)
        self.ask(client)
        before = [dict(vars(kind)) for kind in classes]
        ctxhealth.start()
        self.ask(client)
        ctxhealth.stop()
        self.ask(client)
        assert [dict(vars(kind)) for kind in classes] == before
        assert step_counts() == [1]

    @pytest.mark.parametrize("stream", [False, True])
    def test_a_call_in_flight_at_stop_is_recorded(self, stream):
        self.server.script = lambda request: ctxhealth.stop() or HELLO
        ctxhealth.start()
        list(self.ask(self.api.client(self.server), stream=stream))
        assert outcomes() == [("Hello there.", None)]
        assert steps()[0].usage.input_tokens == 1_005

    def test_wrap_covers_copies_and_no_other_client(self):
        other, client = self.api.client(self.server), self.watched()
        assert type(client) is type(other)
        for each in (other, client, client.with_options(timeout=9).copy()):
            self.ask(each)
        assert step_counts() == [1, 1]

    def test_a_shallow_copy_sends_with_its_own_settings(self):
        client = copy.copy(self.watched())
        client.api_key = "another"
        self.ask(client)
        assert "another" in " ".join(self.server.requests[0].headers.values())
        assert step_counts() == [1]

    def test_watching_thrice_records_once_and_outlasts_stop(self):
        ctxhealth.start()
        client = ctxhealth.wrap(self.watched())
        self.ask(client)
        ctxhealth.stop()
        self.ask(client)
        assert step_counts() == [1, 1]

    def test_one_client_wrapped_for_two_sessions(self):
        shared = self.api.client(self.server)
        first, second = ctxhealth.wrap(shared, session_id="a"), ctxhealth.wrap(shared, session_id="b")
        for client in (first, second, second.with_options(timeout=9)):
            self.ask(client)
        assert set(rows("SELECT session_id, steps FROM sessions")) == {("a", 1), ("b", 2)}

    def test_a_call_that_an_adapter_claims_is_left_to_it(self):
        client = self.watched()
        with Monitor(framework="mine").run() as run:
            span = run.model_call([user("Hi")])
            span.returned(self.ask(client))
        self.ask(client)
        assert sorted(rows("SELECT framework FROM steps")) == sorted([("mine",), (self.api.framework,)])

    def test_the_sdks_retries_are_one_step(self):
        self.server.script = [Failure.server_error(), HELLO]
        self.ask(self.watched(max_retries=1))
        assert (len(self.server.requests), outcomes()) == (2, [("Hello there.", None)])

    def test_a_generator_of_messages_is_sent_and_recorded(self):
        request = self.api.request([user("Hi")])
        self.api.resource(self.watched()).create(**request | {"messages": (each for each in request["messages"])})
        assert self.server.requests[0].body["messages"] == request["messages"]
        assert steps()[0].request[-1].text == "Hi"

    def test_the_extra_body_is_recorded(self):
        self.ask(self.watched(), extra_body={"model": "another"})
        assert rows("SELECT model FROM steps") == [("another",)]

    @pytest.mark.parametrize("stream", [False, True])
    def test_an_async_raw_response(self, stream):
        async def read():
            async with (
                self.watched(asynchronous=True) as client,
                self.ask(client, via="with_streaming_response", stream=stream) as response,
            ):
                return [line async for line in response.iter_lines()]

        assert asyncio.run(read())
        assert outcomes() == [("Hello there.", None)]

    def test_a_call_made_while_a_stream_is_open_is_recorded(self):
        client = self.watched()
        stream = self.ask(client, stream=True)
        self.ask(client, [user("Meanwhile")])
        latest = get_session_id()
        list(stream)
        assert (step_counts(), get_session_id()) == ([1, 1], latest)

    @pytest.mark.parametrize("how", ["closed", "dropped", "unread", "async", "cancelled"])
    def test_a_stream_that_is_left_ends_its_step(self, how):
        left = threading.Event()
        self.server.script = [Reply("Hello there.", between_chunks=lambda: left.wait(10))]

        async def leave():
            async with self.watched(asynchronous=True) as client, await self.ask(client, stream=True) as stream:
                async for _ in stream:
                    if how == "async":
                        break
                    asyncio.current_task().cancel()

        if how == "async":
            asyncio.run(leave())
        elif how == "cancelled":
            with pytest.raises(asyncio.CancelledError):
                asyncio.run(leave())
        else:
            stream = self.ask(self.watched(), stream=True)
            if how != "unread":
                next(stream)
            if how == "closed":
                stream.close()
            else:
                del stream
                gc.collect()
        left.set()
        expected = "CancelledError" if how == "cancelled" else "Unfinished: the response was left before its end"
        assert outcomes() == [(None, expected)]
