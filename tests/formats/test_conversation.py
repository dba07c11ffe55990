"""Reading and writing requests."""

from dataclasses import replace

import pytest

from ctxhealth.formats.conversation import detect_format, encode, find_format, read, write
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media, Opaque, Text, Thinking, ToolCall, ToolResult

USER = {"role": "user", "content": "Hi"}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief"},
        USER,
        {"role": "assistant", "content": "Looking", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "2"},
    ]
}
ANTHROPIC = {
    "system": "Be brief",
    "messages": [
        USER,
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Looking"},
                {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "2"}]},
    ],
}
RESPONSES = {
    "instructions": "Be brief",
    "input": [
        USER,
        {"role": "assistant", "content": "Looking"},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"a": 1}'},
        {"type": "function_call_output", "call_id": "c", "output": "2"},
    ],
}


@pytest.mark.parametrize(
    ("body", "name", "positions"),
    [
        (CHAT, "openai-chat", (0, 1, 2, 3)),
        (ANTHROPIC, "anthropic", (None, 0, 1, 2)),
        (RESPONSES, "openai-responses", (None, 0, 1, 3)),
    ],
)
def test_one_conversation_reads_the_same_in_every_format(body, name, positions):
    conversation = read(body)
    assert (conversation.format, conversation.positions) == (name, positions)
    assert [(one.role, one.parts) for one in conversation.messages] == [
        ("system", (Text("Be brief"),)),
        ("user", (Text("Hi"),)),
        ("assistant", (Text("Looking"), ToolCall("c", "f", '{"a": 1}'))),
        ("tool", (ToolResult("c", (Text("2"),)),)),
    ]
    assert not any(one.extra for one in conversation.messages[1:])
    assert detect_format(body.get("input") or body["messages"]).name == name
    assert encode(conversation.messages, "openai-chat") == CHAT
    assert encode(conversation.messages, "anthropic") == ANTHROPIC


@pytest.mark.parametrize(
    ("message", "parts"),
    [
        ({"role": "assistant"}, ()),
        ({"role": "user", "content": None, "$list": 1, "score": 0.5}, ()),
        ({"role": "user", "content": ["a", {"text": "b"}, {"x": 1}]}, (Text("a"), Text("b"), Opaque({"x": 1}))),
        (
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]},
            (ToolCall("", "f", '{"a": 1}'),),
        ),
        ({"role": "assistant", "tool_calls": [{"id": 7, "name": "f", "args": {}}]}, (ToolCall("7", "f", "{}"),)),
        ({"role": "assistant", "function_call": {"name": "f", "arguments": "{"}}, (ToolCall("", "f", "{"),)),
        (
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "type": "custom", "custom": {"name": "f", "input": "ls"}}],
            },
            (ToolCall("c", "f", "ls"),),
        ),
        ({"role": "assistant", "reasoning_content": "Hm", "refusal": "No"}, (Thinking("Hm"), Text("No"))),
        ({"role": "function", "name": "f", "content": "2"}, (ToolResult("", (Text("2"),)),)),
        (
            {"role": "tool", "content": [{"type": "file", "size": 2}]},
            (ToolResult("", (Text('[{"type": "file", "size": 2}]'),)),),
        ),
        (
            {"role": "user", "content": [{"type": "image_url", "image_url": "https://a.test/b"}]},
            (Media("image", "https://a.test/b"),),
        ),
        (
            {"type": "shell_call", "call_id": "c", "action": {"commands": []}},
            (ToolCall("c", "shell", '{"commands": []}'),),
        ),
        (
            {
                "type": "computer_call_output",
                "call_id": "c",
                "output": {"type": "computer_screenshot", "image_url": "u"},
            },
            (ToolResult("c", (Media("image", "u", extra={"$as": "computer_screenshot"}),)),),
        ),
    ],
)
def test_what_real_transcripts_hold_is_understood_and_kept(message, parts):
    conversation = read([message])
    assert tuple(replace(part, extra={}) for part in conversation.messages[0].parts) == parts
    assert write(conversation) == [message]


@pytest.mark.parametrize(
    ("data", "place", "cause"),
    [
        ("Hi", "", "a list of messages or a request body"),
        (USER, "", "put a single message in a list"),
        ({"messages": 3}, "messages", "found 3"),
        ([USER, 3], "messages[1]", "expected a message"),
        ([{"content": "Hi"}], "messages[0].role", "found nothing"),
        ([{"role": "wizard", "content": "Hi"}], "messages[0].role", "'wizard'"),
        ([{"role": "user", "parts": [{"text": "Hi"}]}], "messages[0].content", "no content"),
        ([{"role": "user", "content": 3}], "messages[0].content", "found 3"),
        ([USER, {"role": "user", "content": ["a", None]}], "messages[1].content[1]", "a content block"),
        ([{"role": "user", "content": [{"type": "text"}]}], "messages[0].content[0].text", "expected text"),
        (
            [{"role": "assistant", "tool_calls": [CALL, {"function": {}}]}],
            "messages[0].tool_calls[1].function.name",
            "name",
        ),
        ({"input": [{"type": "function_call"}]}, "input[0].name", "name"),
        ({"system": [3], "messages": []}, "system[0]", "a content block"),
        ({"messages": [], "tools": [{}]}, "tools[0].name", "name"),
    ],
)
def test_an_error_names_the_place_and_the_cause(data, place, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(data)
    assert caught.value.place == place


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(InputError, match=r"anthropic.*openai-chat"):
        find_format("morse")


@pytest.mark.parametrize(
    ("body", "partial"),
    [
        ({"input": "Hi", "previous_response_id": "r"}, True),
        ({"model": "m", "conversation": {"id": "c"}}, True),
        ({"messages": [USER], "thread": {"type": "continue"}}, True),
        ({"messages": [USER], "thread": {"type": "create"}}, False),
        ({"input": "Hi", "previous_response_id": None, "tools": None, "model": None}, False),
    ],
)
def test_history_on_the_server_makes_a_conversation_partial(body, partial):
    assert read(body).partial is partial
    assert write(read(body)) == body


def test_history_on_the_server_cannot_move_to_another_provider():
    with pytest.raises(InputError, match="server holds"):
        write(read({"input": "Hi", "previous_response_id": "r"}), format="anthropic")


def test_nothing_is_shared_with_the_caller():
    given = [{"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"ttl": "1h"}}]}]
    conversation = read(given)
    given[0]["content"][0]["cache_control"].clear()
    write(conversation)[0]["content"][0]["cache_control"].clear()
    assert conversation.messages[0].parts[0].extra == {"cache_control": {"ttl": "1h"}}


def test_data_in_a_result_is_not_copied_into_extra_and_stays_data_when_edited():
    conversation = read([{"role": "tool", "tool_call_id": "c", "content": {"key": "secret"}}])
    [message] = conversation.messages
    assert "secret" not in str(message.extra)
    for text, written in [('{"key": "x"}', {"key": "x"}), ("cleared", "cleared"), ("7", "7")]:
        edited = replace(message, parts=(ToolResult("c", (Text(text),)),))
        assert encode([edited], "openai-chat")["messages"][0]["content"] == written


def test_message_objects_come_back_as_they_are():
    messages = list(read(ANTHROPIC).messages)
    assert read(messages).format == "anthropic"
    assert write(read(messages)) == messages


def test_a_prompt_that_a_bare_list_cannot_hold_becomes_a_user_turn():
    assert write(read(CHAT["messages"]), format="anthropic")[0] == {"role": "user", "content": "Be brief"}


def test_a_message_made_by_hand_goes_after_the_results_and_leaves_its_neighbours_alone():
    *start, result = read(ANTHROPIC).messages
    written = encode([*start, result, Message("system", (Text("Stop"),))], "anthropic")
    assert written == {**ANTHROPIC, "messages": [*ANTHROPIC["messages"], {"role": "user", "content": "Stop"}]}


def test_another_provider_gets_the_tools_and_the_settings_that_it_knows():
    schema = {"type": "object"}
    tools = [{"name": "f", "description": "F", "input_schema": schema}, {"type": "web_search_1", "name": "web_search"}]
    body = {"model": "m", "max_tokens": 9, "top_k": 3, "temperature": 0, "tools": tools, "messages": [USER]}
    assert write(read(body), format="openai-responses") == {
        "model": "m",
        "max_output_tokens": 9,
        "temperature": 0,
        "tools": [{"type": "function", "name": "f", "description": "F", "parameters": schema, "strict": False}],
        "input": [USER],
    }


def test_what_another_provider_cannot_take_is_dropped_or_named():
    thought = Message("assistant", (Thinking("Hm"), Opaque({"type": "x"}), Text("So")))
    heard = Message("user", (Media("audio", "data:audio/wav;base64,aGk="),))
    assert encode([thought, heard], "anthropic")["messages"] == [
        {"role": "assistant", "content": "So"},
        {"role": "user", "content": "[audio omitted]"},
    ]
