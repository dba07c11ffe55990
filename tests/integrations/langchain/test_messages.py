"""LangChain's messages, against the real classes and what langchain-openai really sends."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_anthropic import ChatAnthropic
from langchain_core.load import dumpd
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)
from langchain_openai import ChatOpenAI

import loopback
from ctxhealth.formats.conversation import encode, read, write
from ctxhealth.formats.pairing import validate
from ctxhealth.formats.replies import read_reply, read_usage
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from ctxhealth.model.step import Usage
from ctxhealth_langchain.messages import message_from_fields
from formats.strategies import REQUESTS, SEEDED, damaged
from loopback import Call, Loopback, Reply

CALL = {"id": "a", "name": "f", "args": {"city": "Tromsø"}}
USE = {"type": "tool_use", "id": "a", "name": "f", "input": CALL["args"]}
RAW = {"id": "a", "type": "function", "function": {"name": "f", "arguments": '{"n":1}'}}
HISTORY = [
    SystemMessage("Be brief", additional_kwargs={"__openai_role__": "developer"}),
    HumanMessage(
        [
            {"type": "text", "text": "Look"},
            {"type": "image", "base64": "aGk=", "mime_type": "image/png"},
            {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
            {"type": "audio", "base64": "aGk=", "mime_type": "audio/wav"},
            {"type": "file", "base64": "aGk=", "mime_type": "application/pdf", "filename": "a.pdf"},
        ],
        id="1",
    ),
    AIMessage(
        [{"type": "thinking", "thinking": "Hm", "signature": "c2ln"}, USE, {"type": "text", "text": "Looking"}],
        tool_calls=[CALL],
        invalid_tool_calls=[{"id": "b", "name": "f", "args": '{"cut', "error": "Not JSON"}],
        name="scout",
    ),
    ToolMessage("Sunny", tool_call_id="a", name="f", artifact={"rows": [1]}),
    ToolMessage([{"type": "text", "text": "Again"}], tool_call_id="b"),
    AIMessage("", additional_kwargs={"tool_calls": [RAW]}),
    ToolMessage("", tool_call_id="a"),
    AIMessageChunk("", tool_call_chunks=[{"id": "c", "name": "f", "args": '{"n":2}', "index": 0}]),
    ToolMessage("Done", tool_call_id="c"),
    AIMessage("", additional_kwargs={"function_call": {"name": "f", "arguments": "{}"}}),
    FunctionMessage("Done", name="f"),
    ChatMessage("Thanks", role="user"),
]


def keys(data):
    return [message.key for message in read(data).messages]


def chat_openai(server, **options):
    return ChatOpenAI(model="small", base_url=server.openai_url, api_key="key", max_retries=0, **options)


MODELS = {
    "chat": lambda server: chat_openai(server, stream_usage=True),
    "responses": lambda server: chat_openai(server, use_responses_api=True),
    "standard": lambda server: chat_openai(server, use_responses_api=True, output_version="v1"),
    "anthropic": lambda server: ChatAnthropic(
        model="small", base_url=server.anthropic_url, api_key="key", max_retries=0
    ),
}


@pytest.mark.parametrize(
    "form",
    [
        list,
        messages_to_dict,
        lambda messages: [dumpd(one) for one in messages],
        lambda messages: [one.model_dump() for one in messages],
    ],
    ids=["objects", "messages_to_dict", "dumpd", "flat"],
)
def test_every_form_is_written_back_as_equal_objects_even_from_storage(form):
    conversation = read(form(HISTORY))
    stored = [Message.from_dict(json.loads(json.dumps(one.to_dict()))) for one in conversation.messages]
    assert conversation.format == "langchain"
    assert write(conversation) == encode(stored, "langchain")["messages"] == HISTORY


def test_keys_match_those_of_what_langchain_openai_sends():
    with Loopback(["Fine"]) as server:
        chat_openai(server).invoke(HISTORY)
    assert keys(HISTORY) == keys(server.requests[0].body)


def test_a_few_fields_give_the_same_keys():
    some = (
        "type",
        "content",
        "name",
        "tool_calls",
        "invalid_tool_calls",
        "tool_call_id",
        "status",
        "additional_kwargs",
    )
    messages = [message_from_fields({key: vars(one)[key] for key in some if key in vars(one)}) for one in HISTORY]
    assert [message.key for message in messages] == keys(HISTORY)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_a_real_reply_has_each_call_once_and_its_usage(model, streamed):
    usage = loopback.Usage(1025, 7, cached=1000, cache_write=20)
    with Loopback([Reply("Looking", [Call("f", {"n": 1}), Call("f", {"n": 2})], thinking="Hm", usage=usage)]) as server:
        chat = MODELS[model](server)
        first, *rest = chat.stream("Hi") if streamed else [chat.invoke("Hi")]
    reply = sum(rest, first)
    message = message_from_fields(vars(reply))
    assert message.text.strip() == "Looking"
    assert [call.parsed_arguments() for call in message.tool_calls] == [{"n": 1}, {"n": 2}]
    assert read_usage(reply.usage_metadata) == Usage(
        input_tokens=1025, cached_tokens=1000, cache_write_tokens=20, output_tokens=7
    )
    assert (read_reply(reply).message, read_reply(reply).model) == (message, "small")
    assert write(read([reply])) == [reply]


def test_cache_counts_are_found_under_a_tier_or_a_lifetime():
    details = {
        "priority_cache_read": 5,
        "cache_creation": 0,
        "ephemeral_5m_input_tokens": 2,
        "ephemeral_1h_input_tokens": 1,
    }
    usage = read_usage({"input_tokens": 9, "input_token_details": details})
    assert usage == Usage(input_tokens=9, cached_tokens=5, cache_write_tokens=3)
    assert read_usage(None) == Usage()


def test_ordinary_messages_have_no_extra_but_their_ids():
    messages = read([HumanMessage("Hi"), AIMessage("", tool_calls=[CALL]), ToolMessage("2", tool_call_id="a")]).messages
    assert not any(one.extra.keys() - {"id"} or any(part.extra for part in one.parts) for one in messages)


def test_a_field_of_the_users_own_is_kept():
    [written] = write(read([HumanMessage("Hi", mood="curious")]))
    assert written.mood == "curious"


def test_a_failed_tool_is_flagged():
    failed = [ToolMessage("No", tool_call_id="a", status="error")]
    assert read(failed).messages[0].parts == (ToolResult("a", (Text("No"),), True),)
    assert write(read(failed)) == failed


def test_pairs_and_dicts_mix_with_objects():
    mixed = [("system", "Be brief"), {"role": "user", "content": "Hi"}, AIMessage("Yes"), "More"]
    assert write(read(mixed)) == [SystemMessage("Be brief"), HumanMessage("Hi"), AIMessage("Yes"), HumanMessage("More")]


@pytest.mark.parametrize("index", [2, 5, 7])
def test_a_removed_call_leaves_no_copy_behind(index):
    message = read(HISTORY).messages[index]
    [written] = encode([replace(message, parts=(Text("No calls"),))], "langchain")["messages"]
    assert read([written]).messages[0].parts == (Text("No calls"),)


def test_a_remove_message_is_an_error():
    with pytest.raises(InputError, match=r"messages\[1\]: a RemoveMessage"):
        read([HumanMessage("Hi"), RemoveMessage(id="1")])


@SEEDED
@given(st.one_of(*REQUESTS.values()))
def test_any_request_passes_through_langchain_and_stays_valid(body):
    source = read(body).messages
    objects = encode(source, "langchain")["messages"]
    messages = read(objects).messages
    assert write(read(objects)) == objects
    assert sum(len(one.tool_calls) for one in messages) == sum(len(one.tool_calls) for one in source)
    assert validate(messages, "langchain") == []
    for target in REQUESTS:
        assert validate(read(encode(messages, target), format=target).messages, target) == []


@SEEDED
@given(damaged(st.just(messages_to_dict(HISTORY))))
def test_damaged_dicts_are_read_or_placed(data):
    try:
        outcome = len(write(read(data))) == len(data)
    except InputError as error:
        outcome = error.place.startswith("messages[")
    assert outcome


def test_reading_imports_no_framework():
    code = (
        "import sys; from ctxhealth_langchain.messages import LangChainFormat;"
        "item, format = {'type': 'human', 'content': 'Hi'}, LangChainFormat();"
        "print(format.claims(item), format.decode(item).text, 'langchain_core' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "Hi", "False"]
