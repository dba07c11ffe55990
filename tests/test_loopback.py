"""The loopback server, as the real OpenAI and Anthropic SDKs see it."""

import asyncio
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import anthropic
import openai
import pytest

from loopback import Call, Failure, Loopback, Reply, Usage, count_tokens

# Reached only when a test is already failing.
PATIENCE = 20
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
CALLS = [Call("forecast", {"city": "Tromsø"}, id="one"), Call("forecast", '{"city":"Lima"}', id="two")]
FULL = Reply("Let me look ☂", CALLS, thinking="Two cities.", usage=Usage(100, 20, cached=60, cache_write=30))
FULL_CALLS = [("one", "forecast", {"city": "Tromsø"}), ("two", "forecast", {"city": "Lima"})]


def user(text):
    return {"role": "user", "content": text}


class Api:
    """Speaks one API through its SDK, with every response validated against the SDK's types."""

    def client(self, server, *, sync=True, retries=0):
        make = self.clients[0 if sync else 1]
        url = server.anthropic_url if self.sdk is anthropic else server.openai_url
        return make(base_url=url, api_key="key", max_retries=retries, _strict_response_validation=True)

    def ask(self, server, history=None, *, retries=0, **options):
        with self.client(server, retries=retries) as client:
            return self.read(self.resource(client).create(**self.arguments(history or [user("Hi")]), **options))

    def events(self, server, **options):
        with (
            self.client(server) as client,
            self.resource(client).create(**self.arguments([user("Hi")]), stream=True, **options) as stream,
        ):
            yield from stream

    def texts(self, server):
        return (text for event in self.events(server) if (text := self.text_delta(event)))


class Chat(Api):
    name, sdk, clients = "chat", openai, (openai.OpenAI, openai.AsyncOpenAI)
    final = "get_final_completion"

    def resource(self, client):
        return client.chat.completions

    def helper(self, client):
        return client.chat.completions.stream(**self.arguments([user("Hi")]), stream_options={"include_usage": True})

    def arguments(self, history):
        return {"model": "small", "messages": history}

    def offer(self, system, history):
        tool = {"type": "function", "function": {"name": "forecast", "description": "Weather.", "parameters": SCHEMA}}
        return [{"role": "system", "content": system}, *history], {"tools": [tool]}

    def calls(self, *ids):
        function = {"name": "forecast", "arguments": '{"city":"Lima"}'}
        calls = [{"id": each, "type": "function", "function": function} for each in ids]
        return [{"role": "assistant", "content": "Looking.", "tool_calls": calls}]

    def result(self, call_id, text="Sunny"):
        return {"role": "tool", "tool_call_id": call_id, "content": text}

    def text_delta(self, event):
        return event.choices[0].delta.content

    def read(self, response):
        [choice], usage = response.choices, response.usage
        message, details = choice.message, usage.prompt_tokens_details
        assert choice.finish_reason == ("tool_calls" if message.tool_calls else "stop")
        return {
            "text": message.content,
            "thinking": getattr(message, "reasoning_content", None),
            "calls": [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()],
            "usage": Usage(
                usage.prompt_tokens, usage.completion_tokens, details.cached_tokens, details.cache_write_tokens
            ),
            "model": response.model,
        }


class Responses(Api):
    name, sdk, clients = "responses", openai, (openai.OpenAI, openai.AsyncOpenAI)
    final = "get_final_response"

    def resource(self, client):
        return client.responses

    def helper(self, client):
        return client.responses.stream(**self.arguments("Hi"))

    def arguments(self, history):
        return {"model": "small", "input": history}

    def offer(self, system, history):
        tool = {"type": "function", "name": "forecast", "description": "Weather.", "parameters": SCHEMA}
        return history, {"tools": [tool], "instructions": system}

    def calls(self, *ids):
        call = {"type": "function_call", "name": "forecast", "arguments": '{"city": "Lima"}'}
        return [{"role": "assistant", "content": "Looking."}, *({**call, "call_id": each} for each in ids)]

    def result(self, call_id, text="Sunny"):
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    def text_delta(self, event):
        return event.delta if event.type == "response.output_text.delta" else None

    def read(self, response):
        usage, details, items = response.usage, response.usage.input_tokens_details, response.output
        assert response.status == "completed"
        return {
            "text": response.output_text or None,
            "thinking": next((item.summary[0].text for item in items if item.type == "reasoning"), None),
            "calls": [(i.call_id, i.name, json.loads(i.arguments)) for i in items if i.type == "function_call"],
            "usage": Usage(usage.input_tokens, usage.output_tokens, details.cached_tokens, details.cache_write_tokens),
            "model": response.model,
        }


class Messages(Api):
    name, sdk, clients = "anthropic", anthropic, (anthropic.Anthropic, anthropic.AsyncAnthropic)
    final = "get_final_message"

    def resource(self, client):
        return client.messages

    def helper(self, client):
        return client.messages.stream(**self.arguments([user("Hi")]))

    def arguments(self, history):
        return {"model": "small", "messages": history, "max_tokens": 100}

    def offer(self, system, history):
        tool = {"name": "forecast", "description": "Weather.", "input_schema": SCHEMA}
        return history, {"tools": [tool], "system": [{"type": "text", "text": system}]}

    def calls(self, *ids):
        calls = [{"type": "tool_use", "id": each, "name": "forecast", "input": {"city": "Lima"}} for each in ids]
        return [{"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *calls]}]

    def result(self, call_id, text="Sunny"):
        return user([{"type": "tool_result", "tool_use_id": call_id, "content": [{"type": "text", "text": text}]}])

    def text_delta(self, event):
        return event.delta.text if event.type == "content_block_delta" and event.delta.type == "text_delta" else None

    def read(self, response):
        usage, blocks = response.usage, response.content
        cached, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        calls = [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"]
        assert response.stop_reason == ("tool_use" if calls else "end_turn")
        return {
            "text": next((block.text for block in blocks if block.type == "text"), None),
            "thinking": next((b.thinking for b in blocks if b.type == "thinking" and b.signature), None),
            "calls": calls,
            "usage": Usage(usage.input_tokens + cached + written, usage.output_tokens, cached, written),
            "model": response.model,
        }


APIS = CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()


@pytest.fixture(params=APIS, ids=lambda api: api.name)
def api(request):
    return request.param


@pytest.fixture
def server():
    with Loopback() as running:
        yield running


def sync_plain(api, server):
    return api.ask(server)


def sync_stream(api, server):
    with api.client(server) as client, api.helper(client) as stream:
        return api.read(getattr(stream, api.final)())


def async_plain(api, server):
    async def run():
        async with api.client(server, sync=False) as client:
            return await api.resource(client).create(**api.arguments([user("Hi")]))

    return api.read(asyncio.run(run()))


def async_stream(api, server):
    async def run():
        async with api.client(server, sync=False) as client, api.helper(client) as stream:
            return await getattr(stream, api.final)()

    return api.read(asyncio.run(run()))


every_way = pytest.mark.parametrize("ask", [sync_plain, sync_stream, async_plain, async_stream])


class TestReplies:
    @every_way
    def test_thinking_text_calls_and_usage_arrive_whole(self, api, server, ask):
        server.script = [FULL]
        expected = {"text": FULL.text, "thinking": FULL.thinking, "calls": FULL_CALLS, "usage": FULL.usage}
        assert ask(api, server) == {**expected, "model": "small"}

    @every_way
    def test_a_reply_may_be_calls_alone_from_another_model(self, api, server, ask):
        server.script = [Reply(calls=CALLS, model="large")]
        answer = ask(api, server)
        assert (answer["text"], answer["calls"], answer["model"]) == (None, FULL_CALLS, "large")

    def test_a_replayed_call_gets_a_new_id(self, api, server):
        server.script = [Reply(calls=[Call("forecast")] * 2)] * 2
        assert len({call[0] for _ in range(2) for call in api.ask(server)["calls"]}) == 4

    def test_broken_arguments_go_out_as_written(self, server):
        server.script = [Reply(calls=[Call("forecast", '{"city": ')])]
        with CHAT.client(server) as client:
            response = client.chat.completions.create(**CHAT.arguments([user("Hi")]))
        assert response.choices[0].message.tool_calls[0].function.arguments == '{"city": '

    def test_a_query_string_is_allowed(self, server):
        server.script = ["Hello"]
        with MESSAGES.client(server) as client:
            response = client.beta.messages.with_raw_response.create(
                **MESSAGES.arguments([user("Hi")]), extra_query={"beta": "true"}
            )
            assert response.url.query == b"beta=true"
            assert response.parse().content[0].text == "Hello"

    def test_usage_cannot_cache_more_than_its_input(self):
        with pytest.raises(ValueError, match="input includes"):
            Usage(10, 1, cached=8, cache_write=3)


class TestRequests:
    def test_one_conversation_reads_and_counts_the_same_in_every_api(self, server):
        server.script = lambda request: "Both are fine."
        usages = set()
        for api in APIS:
            history = [user("Go"), *api.calls("a", "b"), api.result("a"), api.result("b", "Rain")]
            history, options = api.offer("Be brief.", [*history, *api.calls("c"), api.result("c", "Fog")])
            usages.add(api.ask(server, history, **options)["usage"])

        call = ["forecast", '{"city": "Lima"}']
        tool = ["forecast", "Weather.", json.dumps(SCHEMA, sort_keys=True)]
        lines = [*tool, "Be brief.", "Go", "Looking.", *call, *call, "Sunny", "Rain", "Looking.", *call, "Fog"]
        assert [request.api for request in server.requests] == ["chat", "responses", "anthropic"]
        for request in server.requests:
            assert request.text.splitlines() == lines
            assert (request.tool_names, request.tool_results) == (["forecast"], ["Sunny", "Rain", "Fog"])
            assert request.turn == 2
        assert usages == {Usage(count_tokens("\n".join(lines)), 4)}

    def test_the_body_and_headers_are_kept(self, api, server):
        server.script = ["Hello"]
        api.ask(server, extra_headers={"X-Run": "7"})
        [request] = server.requests
        assert request.body == api.arguments([user("Hi")])
        assert request.headers["x-run"] == "7"

    def test_one_connection_serves_streams_errors_and_plain_requests(self, server):
        server.script = ["streamed", "plain"]
        body = CHAT.arguments([user("Hi")])
        exchanges = [
            ("/v1/chat/completions", json.dumps({**body, "stream": True}), 200),
            ("/v1/embeddings", "{}", 404),
            ("/v1/messages", "not JSON", 400),
            ("/v1/chat/completions", "{}", 400),
            ("/v1/chat/completions", json.dumps(body), 200),
        ]
        with closing(http.client.HTTPConnection(urlsplit(server.openai_url).netloc)) as connection:
            connection.connect()
            first_socket = connection.sock
            for path, sent, status in exchanges:
                connection.request("POST", path, sent)
                response = connection.getresponse()
                response.read()
                assert (response.status, connection.sock) == (status, first_socket)


class TestStreams:
    def test_each_chunk_arrives_before_the_next_is_written(self, api, server):
        received = threading.Semaphore(0)
        waits = []
        server.script = [
            Reply("abcdefgh", chunks=4, between_chunks=lambda: waits.append(received.acquire(timeout=PATIENCE)))
        ]
        pieces = []
        for piece in api.texts(server):
            assert len(waits) == len(pieces)
            pieces.append(piece)
            received.release()
        assert (pieces, waits) == (["ab", "cd", "ef", "gh"], [True] * 3)

    def test_chat_sends_usage_only_on_request(self, server):
        server.script = ["Hello", "Hello"]
        assert not any(chunk.usage for chunk in CHAT.events(server))
        *others, last = CHAT.events(server, stream_options={"include_usage": True})
        assert (last.choices, last.usage.total_tokens) == ([], 3)
        assert not any(chunk.usage for chunk in others)

    def test_responses_deltas_add_up_to_the_reply(self, server):
        # This API's helper takes its result from the closing event, which says nothing about the deltas.
        server.script = [FULL]
        events = list(RESPONSES.events(server))
        deltas = [[e.delta for e in events if e.type.endswith(".delta") and e.output_index == n] for n in range(4)]
        expected = [FULL.thinking, FULL.text, *(call.arguments_json for call in CALLS)]
        assert [("".join(pieces), len(pieces)) for pieces in deltas] == [(text, 3) for text in expected]
        assert [event.sequence_number for event in events] == list(range(len(events)))

    @pytest.mark.parametrize(("cut_after", "expected"), [(0, []), (2, ["ab", "cd"]), (9, ["ab", "cd", "ef"])])
    def test_a_cut_drops_the_connection(self, api, server, cut_after, expected):
        server.script = [Reply("abcdef", cut_after=cut_after)]
        pieces = []
        # The Anthropic SDK lets its HTTP library's exception through; the OpenAI SDK wraps it.
        with pytest.raises(Exception, match=r"Connection error|incomplete chunked read"):
            pieces.extend(api.texts(server))
        assert pieces == expected

    def test_a_cut_can_be_an_error_event(self, api, server):
        server.script = [Reply("abcdef", cut_after=1, cut_with=Failure(529, "Overloaded"))]
        pieces = []
        with pytest.raises(api.sdk.APIError) as caught:
            pieces.extend(api.texts(server))
        assert pieces == ["ab"]
        assert "Overloaded" in str(caught.value.body)

    def test_a_cut_also_fails_a_plain_request(self, api, server):
        server.script = [Reply("abc", cut_after=1), Reply("abc", cut_after=1, cut_with=Failure.rate_limit())]
        with pytest.raises(api.sdk.APIConnectionError):
            api.ask(server)
        with pytest.raises(api.sdk.RateLimitError):
            api.ask(server)

    @pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
    def test_a_client_may_hang_up_mid_stream(self, api, capfd):
        gone = threading.Event()
        with Loopback([Reply("x" * 500, chunks=500, between_chunks=lambda: gone.wait(PATIENCE)), "Next"]) as server:
            events = api.events(server)
            assert next(filter(None, map(api.text_delta, events))) == "x"
            events.close()
            gone.set()
            assert api.ask(server)["text"] == "Next"
        assert capfd.readouterr().err == ""


class TestFailures:
    @every_way
    @pytest.mark.parametrize(
        ("failure", "exception", "openai_code", "anthropic_type"),
        [
            (Failure.overflow(), "BadRequestError", "context_length_exceeded", "invalid_request_error"),
            (Failure.rate_limit(), "RateLimitError", "rate_limit_exceeded", "rate_limit_error"),
            (Failure.server_error(), "InternalServerError", None, "api_error"),
            (
                Failure(401, "Bad key", "invalid_api_key"),
                "AuthenticationError",
                "invalid_api_key",
                "authentication_error",
            ),
        ],
    )
    def test_errors_have_the_providers_shape(self, api, server, ask, failure, exception, openai_code, anthropic_type):
        server.script = [failure]
        with pytest.raises(getattr(api.sdk, exception)) as caught:
            ask(api, server)
        assert caught.value.request_id
        if api.sdk is openai:
            assert openai.types.ErrorObject.model_validate(caught.value.body).code == openai_code
        else:
            assert anthropic.types.ErrorResponse.model_validate(caught.value.body).error.type == anthropic_type

    def test_each_retry_is_a_request_and_a_step(self, api, server):
        server.script = [Failure.rate_limit(), Failure.server_error(), "At last"]
        assert api.ask(server, retries=2)["text"] == "At last"
        assert len(server.requests) == 3

    def test_the_window_rejects_one_token_too_many(self, api):
        phrase = {
            "chat": "maximum context length is 10 tokens",
            "responses": "exceeds the context window",
            "anthropic": "prompt is too long: 11 tokens > 10 maximum",
        }
        with Loopback(["Fits"], window=10) as server:
            with pytest.raises(api.sdk.BadRequestError, match=phrase[api.name]):
                api.ask(server, [user("x" * 41)])
            assert api.ask(server, [user("x" * 40)])["text"] == "Fits"
        assert [request.tokens for request in server.requests] == [11, 10]


class TestToolPairs:
    @pytest.mark.parametrize(
        "history",
        [
            pytest.param(lambda api: [api.result("odd")], id="result alone"),
            pytest.param(lambda api: api.calls("odd"), id="call last"),
            pytest.param(lambda api: [*api.calls("odd"), user("And?")], id="call unanswered"),
            pytest.param(lambda api: [*api.calls("a", "odd"), api.result("a")], id="one of two answered"),
            pytest.param(lambda api: [*api.calls("a"), api.result("a"), api.result("odd")], id="result too many"),
            pytest.param(lambda api: [api.result("odd"), *api.calls("odd")], id="result first"),
        ],
    )
    def test_a_broken_pair_is_rejected_unless_strict_is_off(self, api, server, history):
        server.script = ["Accepted"]
        with pytest.raises(api.sdk.BadRequestError, match="odd"):
            api.ask(server, [user("Go"), *history(api)])
        server.strict = False
        assert api.ask(server, [user("Go"), *history(api)])["text"] == "Accepted"

    def test_only_responses_allows_a_message_inside_a_pair(self, server):
        server.script = ["Accepted"]
        for api in (CHAT, MESSAGES):
            with pytest.raises(api.sdk.BadRequestError, match="odd"):
                api.ask(server, [user("Go"), *api.calls("odd"), user("Wait"), api.result("odd")])
        history = [user("Go"), *RESPONSES.calls("odd"), user("Wait"), RESPONSES.result("odd")]
        assert RESPONSES.ask(server, history)["text"] == "Accepted"

    def test_anthropic_rejects_a_call_id_used_twice(self, server):
        pair = [*MESSAGES.calls("a"), MESSAGES.result("a")]
        with pytest.raises(anthropic.BadRequestError, match="must be unique"):
            MESSAGES.ask(server, [user("Go"), *pair, *pair])

    @pytest.mark.parametrize(
        ("api", "held"),
        [
            (RESPONSES, {"previous_response_id": "resp_1"}),
            (RESPONSES, {"conversation": "conv_1"}),
            (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        ],
    )
    def test_held_history_makes_a_lone_result_legal(self, api, server, held):
        server.script = ["Accepted"]
        assert api.ask(server, [api.result("a")], extra_body=held)["text"] == "Accepted"


class TestScripts:
    def test_running_out_is_a_clear_error_that_is_not_retried(self, api):
        with Loopback("Only one") as server:
            assert api.ask(server)["text"] == "Only one"
            with pytest.raises(api.sdk.BadRequestError, match="script ran out after 1 step"):
                api.ask(server, retries=2)
        assert len(server.requests) == 2

    def test_a_new_script_starts_from_its_first_step(self, server):
        server.script = ["a", "b"]
        CHAT.ask(server)
        server.script = ["c", "d"]
        assert [CHAT.ask(server)["text"] for _ in range(2)] == ["c", "d"]

    def test_requests_are_answered_concurrently_each_from_its_own_content(self, server):
        words = [f"word {n}" for n in range(8)]
        all_arrived = threading.Barrier(len(words))

        def shout(request):
            all_arrived.wait(PATIENCE)
            return request.text.upper()

        server.script = shout
        with ThreadPoolExecutor(len(words)) as pool:
            answers = list(pool.map(lambda word: CHAT.ask(server, [user(word)])["text"], words))
        assert answers == [word.upper() for word in words]

    @pytest.mark.parametrize(
        ("script", "exception"),
        [
            (lambda request: request.tool_results[0], IndexError),
            (lambda request: pytest.fail("unexpected request"), pytest.fail.Exception),
            (lambda request: None, TypeError),
            ([Reply("abc", between_chunks=lambda: 1 / 0)], ZeroDivisionError),
        ],
    )
    def test_an_exception_in_the_script_surfaces_though_the_client_error_was_caught(self, script, exception):
        with pytest.raises(exception), Loopback(script) as server, pytest.raises(openai.APIError):
            list(CHAT.events(server))

    def test_latency_holds_the_answer_and_leaving_does_not_wait_for_it(self):
        before = set(threading.enumerate())
        with Loopback(["Late"], latency=3600) as server, pytest.raises(openai.APITimeoutError):
            CHAT.ask(server, timeout=0.2)
        assert set(threading.enumerate()) <= before

    def test_leaving_closes_idle_connections(self):
        before = set(threading.enumerate())
        with Loopback(["Hello"]) as server:
            client = CHAT.client(server)
            client.chat.completions.create(**CHAT.arguments([user("Hi")]))
        with client:
            assert set(threading.enumerate()) <= before
