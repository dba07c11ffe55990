import asyncio

import anthropic
import openai
import pytest

import ctxhealth
from ctxhealth.formats.conversation import read
from ctxhealth.model.errors import InputError
from ctxhealth.sessions.asking import ModelClient
from loopback import Call, Failure, Loopback, Reply
from transcripts import exchange, system, user

MESSAGES = read([system("Be brief."), user("Weather?"), *exchange("weather", {"city": "Oslo"}, "Rain")]).messages
TOOLS = [{"name": "weather", "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}}}]
PARAMS = {"temperature": 0.5, "max_tokens": 99, "stream": True, "previous_response_id": "r1", "tool_choice": "required"}


def langchain(server):
    module = pytest.importorskip("langchain_openai")
    return module.ChatOpenAI(model="gpt-4o", base_url=server.openai_url, api_key="unused")


CLIENTS = {
    "openai": lambda server: openai.OpenAI(base_url=server.openai_url, api_key="unused"),
    "async openai": lambda server: openai.AsyncOpenAI(base_url=server.openai_url, api_key="unused"),
    "anthropic": lambda server: anthropic.Anthropic(base_url=server.anthropic_url, api_key="unused"),
    "async anthropic": lambda server: anthropic.AsyncAnthropic(base_url=server.anthropic_url, api_key="unused"),
    "langchain": langchain,
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_every_client_is_sent_the_call_in_its_own_format_and_nothing_is_recorded(kind, store):
    with Loopback(lambda request: Reply(calls=[Call("weather", {"city": "Rome"})])) as server:
        client = ModelClient(CLIENTS[kind](server))
        ctxhealth.start()
        replies = [client.ask(MESSAGES, model="gpt-4o", tools=TOOLS, params=PARAMS) for _ in range(2)]
    sent = server.requests[-1]
    assert (sent.tool_names, sent.tool_results, sent.body["temperature"]) == (["weather"], ["Rain"], 0.5)
    assert "Be brief." in sent.text
    assert (sent.body.get("max_tokens") or sent.body["max_completion_tokens"]) == 99
    assert sent.body["tool_choice"] in ("required", {"type": "any"})
    assert not sent.body.get("stream")
    assert "previous_response_id" not in sent.body
    assert replies[-1].message.tool_calls[0].parsed_arguments() == {"city": "Rome"}
    assert replies[-1].usage.input_tokens == sent.tokens
    assert ctxhealth.sql("FROM steps").fetchall() == []


@pytest.mark.parametrize("pooled", [False, True])
def test_an_async_client_works_inside_its_own_loop_before_and_after(pooled):
    async def main(server):
        pool = {"http_client": openai.DefaultAsyncHttpxClient()} if pooled else {}
        client = openai.AsyncOpenAI(base_url=server.openai_url, api_key="unused", timeout=3, max_retries=0, **pool)
        if not pooled:
            await client.chat.completions.create(model="m", messages=[user("Hi")])
        ours = ModelClient(client).ask(MESSAGES, model="m")
        theirs = await client.chat.completions.create(model="m", messages=[user("Hi")])
        return ours.message.text, theirs.choices[0].message.content

    with Loopback(lambda request: f"turn {request.turn}") as server:
        assert asyncio.run(main(server)) == ("turn 1", "turn 0")


def test_a_responses_history_goes_to_the_responses_api():
    history = read({"input": [user("Hi")], "instructions": "Be brief."}).messages
    with Loopback(["Hello"]) as server:
        reply = ModelClient(CLIENTS["openai"](server)).ask(history, model="m", tools=TOOLS, params=PARAMS)
    [sent] = server.requests
    assert (sent.api, sent.tool_names, sent.body["max_output_tokens"]) == ("responses", ["weather"], 99)
    assert reply.message.text == "Hello"


def test_a_function_is_given_a_chat_body_with_only_what_is_known():
    async def model(body):
        return ", ".join(sorted(body))

    assert ModelClient(model).ask(MESSAGES).message.text == "messages"
    assert ModelClient(model).ask(MESSAGES, model="m", tools=TOOLS).message.text == "messages, model, tools"


@pytest.mark.parametrize("given", [None, "gpt-4o", openai.OpenAI])
def test_an_unusable_client_is_refused(given):
    with pytest.raises(InputError, match="judge: expected an OpenAI"):
        ModelClient(given, place="judge")


def test_an_sdk_needs_a_model_and_its_errors_are_passed_on():
    with Loopback([Failure.overflow()]) as server:
        client = ModelClient(CLIENTS["openai"](server))
        with pytest.raises(InputError, match="name of a model"):
            client.ask(MESSAGES)
        with pytest.raises(openai.BadRequestError):
            client.ask(MESSAGES, model="m")
