"""The real SDKs' objects in, and our output through the real SDKs to a server that checks tool pairs."""

import anthropic
import openai
import pytest

import loopback
from ctxhealth.formats.conversation import encode, read, write
from ctxhealth.formats.replies import read_reply
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, Thinking, ToolResult
from ctxhealth.model.step import Usage
from loopback import Call, Loopback, Reply

FORMATS = ("openai-chat", "openai-responses", "anthropic")
ASK = Message("user", (Text("Weather?"),))
CALLS = [Call("forecast", {"city": "Lima"}, id="one"), Call("forecast", {"city": "Oslo"}, id="two")]


def send(server, format, body):
    if format == "anthropic":
        with anthropic.Anthropic(base_url=server.anthropic_url, api_key="key", max_retries=0) as client:
            return client.messages.create(model="small", max_tokens=9, **body)
    with openai.OpenAI(base_url=server.openai_url, api_key="key", max_retries=0) as client:
        resource = client.chat.completions if format == "openai-chat" else client.responses
        return resource.create(model="small", **body)


@pytest.mark.parametrize("format", FORMATS)
def test_a_response_is_read_with_its_cached_tokens_counted(format):
    usage = loopback.Usage(1005, 7, cached=1000)
    with Loopback([Reply("Looking", CALLS, thinking="Hm", usage=usage)]) as server:
        response = send(server, format, encode([ASK], format))
    reply = read_reply(response)
    assert reply.usage == Usage(input_tokens=1005, cached_tokens=1000, cache_write_tokens=0, output_tokens=7)
    assert (reply.model, reply.message.format, reply.message.text) == ("small", format, "Looking")
    assert isinstance(reply.message.parts[0], Thinking)
    assert [call.parsed_arguments()["city"] for call in reply.message.tool_calls] == ["Lima", "Oslo"]
    assert read_reply(response.to_dict()) == reply


@pytest.mark.parametrize("format", FORMATS)
def test_sdk_objects_in_a_list_are_written_as_the_sdk_sends_them(format):
    key = "input" if format == "openai-responses" else "messages"
    with Loopback([Reply("Sunny", thinking="Hm"), "Bye"]) as server:
        response = send(server, format, encode([ASK], format))
        if format == "anthropic":
            said = [{"role": "assistant", "content": response.content}]
        else:
            said = response.output if key == "input" else [response.choices[0].message]
        history = [*said, {"role": "user", "content": "Thanks"}]
        send(server, format, {key: history})
    assert write(read(history)) == server.requests[1].body[key]
    assert read(history).messages[0].key == read_reply(response).message.key


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_a_history_from_one_provider_is_accepted_by_another(source, target):
    messages = [Message("system", (Text("Be brief"),)), ASK]
    with Loopback([Reply("Looking", CALLS, thinking="Hm"), "Sunny"]) as server:
        reply = read_reply(send(server, source, encode(messages, source))).message
        results = [Message("tool", (ToolResult(call.id, (Text(call.id),)),)) for call in reply.tool_calls]
        # The second exchange repeats the first one's ids, which only some providers allow.
        again = read(encode([reply, *results], "openai-chat")).messages
        history = read(encode([*messages, reply, *results, *again], source), format=source).messages
        send(server, target, encode(history, target))
    assert server.requests[1].tool_results == ["one", "two", "one", "two"]
