"""What the handler records equals what the provider received, however the run was made."""

import asyncio
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import OpenAI
from pydantic import BaseModel

from ctxhealth import ModelSpec, Settings, get_session_id
from ctxhealth_langchain import ContextHealthHandler
from integrations.langchain.handler_support import (
    ADDITION,
    APIS,
    QUESTION,
    add,
    adding,
    assert_recorded_as_received,
    column,
    model_for,
    only_session,
    rows,
    sessions,
    watched,
)
from loopback import Failure, Loopback, Reply, Request, Usage, chat, connection


async def collect(stream):
    return [each async for each in stream]


WAYS = {
    "invoke": lambda agent, config: agent.invoke(QUESTION, config),
    "ainvoke": lambda agent, config: asyncio.run(agent.ainvoke(QUESTION, config)),
    "stream": lambda agent, config: list(agent.stream(QUESTION, config, stream_mode="messages")),
    "astream_events": lambda agent, config: asyncio.run(collect(agent.astream_events(QUESTION, config))),
}


def said(output):
    if isinstance(output, dict):
        return [(message.text, getattr(message, "tool_calls", None)) for message in output["messages"]]
    return [(each["event"], each["name"]) if isinstance(each, dict) else each[0].text for each in output]


def bodies(server):
    """The server makes up new item ids on every run."""
    return [re.sub(r"_[0-9a-f]{24}", "", repr(request.body)) for request in server.requests]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("way", WAYS)
def test_a_run_is_recorded_as_it_was_sent_and_is_not_changed(api, way):
    def run(config):
        with Loopback(ADDITION) as server:
            agent = create_agent(model_for(server, api), [add], system_prompt="Use the tools.", name="sums")
            return server, WAYS[way](agent, config)

    bare_server, bare_output = run({})
    server, output = run(watched(ContextHealthHandler()))

    assert bodies(server) == bodies(bare_server)
    assert said(output) == said(bare_output)
    assert_recorded_as_received(server)
    session = only_session()
    assert session.id == get_session_id()
    assert [(step.agent, step.reply.text) for step in session.steps] == [("sums", "Adding."), ("sums", "It is 3.")]
    assert not session.findings
    assert rows("SELECT step, tool, result, failed, duration_ms > 0 FROM tool_calls") == [(0, "add", "3", False, True)]
    roles = column("SELECT role FROM messages ORDER BY step, message_index")
    assert roles == ["system", "user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize("way", ["batch", "abatch"])
def test_each_input_of_a_batch_is_a_session(way):
    questions = [{"messages": [("user", f"Question {n}")]} for n in range(4)]
    with Loopback(adding) as server:
        done = getattr(create_agent(model_for(server), [add]), way)(questions, watched(ContextHealthHandler()))
        if way == "abatch":
            asyncio.run(done)
    assert_recorded_as_received(server)
    assert rows("SELECT steps, tool_calls, health_score FROM sessions") == [(2, 1, 100)] * 4


@pytest.mark.filterwarnings("ignore:Unexpected type for token usage")
def test_generate_records_every_conversation():
    with Loopback(["a", "b"]) as server:
        model_for(server).generate([[HumanMessage("One")], [HumanMessage("Two")]], callbacks=[ContextHealthHandler()])
    assert_recorded_as_received(server)
    assert [session.steps[0].reply.text for session in sessions()] == ["a", "b"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_completion_model_is_recorded(monkeypatch):
    def plain(reply, request):
        choice = {"index": 0, "text": reply.text, "finish_reason": "stop"}
        usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
        return {"id": "cmpl_1", "object": "text_completion", "model": reply.model, "choices": [choice], "usage": usage}

    completions = SimpleNamespace(
        CALL_PREFIX="",
        REQUEST_ID_HEADER=chat.REQUEST_ID_HEADER,
        read=lambda body, headers: Request("chat", body, headers),
        plain=plain,
    )
    monkeypatch.setitem(connection.ROUTES, "/v1/completions", completions)
    with Loopback([" blue."], strict=False) as server:
        model = OpenAI(model="gpt-3.5-turbo-instruct", base_url=server.openai_url, api_key="unused")
        assert model.invoke("The sky is", watched(ContextHealthHandler())) == " blue."
    (step,) = only_session().steps
    assert [message.text for message in step.request] == server.requests[0].body["prompt"]
    assert (step.model, step.reply.text, step.usage.input_tokens) == ("gpt-3.5-turbo-instruct", " blue.", 7)


@pytest.mark.parametrize("api", ["chat", "anthropic"])
@pytest.mark.filterwarnings("ignore:Parameters .* should be specified explicitly")
def test_the_parameters_recorded_are_those_sent(api):
    with Loopback(["Hello."]) as server:
        model = model_for(server, api, timeout=20, model_kwargs={"service_tier": "auto"}, max_tokens=50)
        model.invoke("Hi", watched(ContextHealthHandler()), extra_headers={"x-team": "blue"})
    sent = {key: value for key, value in server.requests[0].body.items() if key not in ("model", "messages", "stream")}
    assert only_session().steps[0].params == sent


def test_a_structured_replys_schema_is_recorded():
    class Sum(BaseModel):
        total: int

    with Loopback(['{"total": 3}']) as server:
        answer = model_for(server).with_structured_output(Sum).invoke("1 + 2", watched(ContextHealthHandler()))
    (step,) = only_session().steps
    sent = server.requests[0].body["response_format"]["json_schema"]["schema"]
    assert (answer, step.reply.text) == (Sum(total=3), '{"total": 3}')
    assert step.params["response_format"]["properties"] == sent["properties"]


def test_messages_changed_in_place_are_recorded_as_they_were_at_each_call():
    config = watched(ContextHealthHandler(session_id="edited"))
    messages = [SystemMessage("Be brief."), HumanMessage([{"type": "text", "text": "first"}])]
    with Loopback([ADDITION[0], "a", "b", "c", "d"]) as server:
        model = model_for(server).bind_tools([add])
        reply = model.invoke(messages, config)
        messages += [reply, add.invoke(reply.tool_calls[0], config)]
        model.invoke(messages, config)
        messages[1].content[0]["text"] = "second"
        model.invoke(messages, config)
        reply.tool_calls[0]["args"]["a"] = 100
        model.invoke(messages, config)
        model.kwargs["tools"][0]["function"]["description"] = "Sum."
        last = model.invoke(messages, config)
    for message in [*messages, last]:
        message.content = "changed afterwards"
    assert_recorded_as_received(server)
    assert [step.reply.text for step in only_session().steps] == ["Adding.", "a", "b", "c", "d"]
    assert column("SELECT arguments FROM tool_calls") == ['{"a": 1, "b": 2}']


def test_a_provider_error_reaches_the_caller_and_the_record():
    with Loopback([ADDITION[0], Failure.overflow()]) as server, pytest.raises(Exception, match="context length"):
        create_agent(model_for(server), [add]).invoke(QUESTION, watched(ContextHealthHandler()))
    session = only_session()
    assert session.steps[0].error is None
    assert "context length" in session.steps[1].error
    assert "context length" in session.error
    assert_recorded_as_received(server)


def test_each_retry_is_a_step_and_none_is_a_finding():
    with Loopback([Failure.server_error(), Failure.rate_limit(), *ADDITION]) as server:
        agent = create_agent(model_for(server), [add], middleware=[ModelRetryMiddleware(initial_delay=0, jitter=False)])
        agent.invoke(QUESTION, watched(ContextHealthHandler()))
    session = only_session()
    assert [step.error is None for step in session.steps] == [False, False, True, True]
    assert (session.error, list(session.findings)) == (None, [])
    assert_recorded_as_received(server)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_cached_tokens_count_as_input_and_are_priced_as_cached(api, streamed):
    spec = ModelSpec(input_price=10, cached_price=1, output_price=100, context_window=5_000)
    handler = ContextHealthHandler(settings=Settings(models={"own-model": spec}))
    with Loopback([Reply("Hello.", usage=Usage(1_005, 7, cached=1_000))]) as server:
        model = model_for(server, api, model="own-model", stream_usage=True, streaming=streamed)
        model.invoke("Hi", watched(handler))
    assert rows("SELECT input_tokens, cached_tokens, output_tokens, context_window, cost_usd FROM steps") == [
        (1_005, 1_000, 7, 5_000, pytest.approx((5 * 10 + 1_000 * 1 + 7 * 100) / 1e6))
    ]


@pytest.mark.parametrize(("api", "fresh", "cached"), [("chat", 2.5, 1.25), ("anthropic", 3, 0.3)])
def test_a_listed_model_has_its_listed_prices(api, fresh, cached):
    with Loopback([Reply("Hello.", usage=Usage(1_005, 0, cached=1_000))]) as server:
        model_for(server, api).invoke("Hi", watched(ContextHealthHandler()))
    assert column("SELECT cost_usd FROM steps") == [pytest.approx((5 * fresh + 1_000 * cached) / 1e6)]


def test_a_stream_without_usage_has_only_an_estimate():
    with Loopback(["Hello there."]) as server:
        list(model_for(server, stream_usage=False).stream("Hi", watched(ContextHealthHandler())))
    query = "SELECT input_tokens, output_tokens, cost_usd, estimated_input_tokens > 0 FROM steps"
    assert rows(query) == [(None, None, None, True)]


def test_a_reply_from_langchains_cache_costs_nothing():
    with Loopback([Reply("Hello.", usage=Usage(100, 5))]) as server:
        model = model_for(server, cache=InMemoryCache())
        for _ in range(2):
            model.invoke("Hi", watched(ContextHealthHandler(session_id="cached")))
    assert rows("SELECT input_tokens, cost_usd > 0 FROM steps ORDER BY step") == [(100, True), (0, False)]


def circular():
    value = {}
    value["self"] = value
    return value


@pytest.mark.parametrize("fields", [{"additional_kwargs": circular()}, {"additional_kwargs": {"tool_calls": 7}}])
def test_a_malformed_message_costs_neither_the_host_nor_the_step(fields, own_faults, caplog):
    odd = AIMessage("Odd.")
    vars(odd).update(fields)
    messages = [HumanMessage("One"), odd, HumanMessage("Two")]
    handler = ContextHealthHandler(session_id="odd")
    handler.raise_error = True
    with Loopback(["a", "b"]) as server:
        model = model_for(server, "anthropic")
        messages += [model.invoke(messages, watched(handler)), HumanMessage("Three")]
        assert model.invoke(messages, watched(handler)).text == "b"
    assert [[message.text for message in step.request] for step in only_session().steps] == [
        ["One", "", "Two"],
        ["One", "", "Two", "a", "Three"],
    ]
    assert list(own_faults) == ["a message could not be read, so it is recorded as opaque"]
    own_faults.clear()


def test_the_handler_needs_langchain_core_alone_and_loads_no_tokenizer():
    program = """
import sys
sys.modules.update(langchain=None, langgraph=None, langchain_openai=None, langchain_anthropic=None)
from langchain_core.language_models import FakeListChatModel
import ctxhealth, ctxhealth_langchain
FakeListChatModel(responses=["Hello."]).invoke("Hi", {"callbacks": [ctxhealth_langchain.ContextHealthHandler()]})
print(ctxhealth.sql("SELECT steps FROM sessions").fetchall(), "tiktoken" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("[(1,)] False\n", "")
