import json
import subprocess
import sys

import pytest
from pydantic_ai import BinaryContent, BinaryImage, CachePoint, ImageUrl
from pydantic_ai.messages import (
    CompactionPart,
    FilePart,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    RetryFeedbackPart,
    RetryInfo,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from ctxhealth import InputError, scan
from ctxhealth.formats.conversation import encode, read, write
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Media
from integrations.pydantic_ai.agent_support import APIS, QUESTION, agent_for
from loopback import Call, Loopback, Reply

# In base64 these bytes use the two letters on which the alphabets differ.
PICTURE = BinaryImage(b"\xfb\xff\xfe", media_type="image/png")
HISTORY = [
    ModelRequest(
        [
            SystemPromptPart("You do sums."),
            UserPromptPart(["Look", PICTURE, CachePoint(), ImageUrl("https://example.com/a.png"), TextContent("here")]),
            UserPromptPart(["and here"]),
        ],
        instructions="Be brief.",
        run_id="run",
    ),
    ModelResponse(
        [
            ThinkingPart("Hm.", signature="signed", provider_name="anthropic"),
            TextPart("Adding."),
            NativeToolCallPart("web_search", {"q": "sums"}, "native"),
            *(ToolCallPart("add", args, f"c{n}") for n, args in enumerate([{"a": 1}, '{"a": ', None, {}, "", "{}"])),
        ],
        model_name="gpt-4o",
    ),
    ModelRequest(
        [
            ToolReturnPart("add", {"total": 3}, "c0", metadata={"ms": 1}),
            ToolReturnPart("add", "Bad JSON", "c1", outcome="retried"),
            ToolReturnPart("add", None, "c2"),
            ToolReturnPart("add", ["A chart", {"n": 1}, PICTURE], "c3"),
            ToolReturnPart("add", BinaryContent(b"%PDF", media_type="application/pdf"), "c4"),
            ToolReturnPart("add", "", "c5"),
        ]
    ),
    ModelResponse([FilePart(PICTURE), CompactionPart("So far: sums.")]),
    ModelRequest([RetryFeedbackPart("Use words.", retry=RetryInfo("model_retry"))]),
]


def test_what_is_written_equals_what_was_read():
    conversation = read(HISTORY)
    assert conversation.format == "pydantic-ai"
    assert write(conversation) == HISTORY
    stored = [Message.from_dict(json.loads(json.dumps(each.to_dict()))) for each in conversation.messages]
    assert encode(stored, "pydantic-ai")["messages"] == HISTORY


def test_the_parts_are_understood():
    first, reply, results, _, feedback = read(HISTORY).messages
    assert [first.role, reply.role, results.role, feedback.role] == ["user", "assistant", "tool", "user"]
    assert first.text == "You do sums.\nLook\nhere\nand here"
    assert next(part.url for part in first.parts if isinstance(part, Media)) == PICTURE.data_uri
    assert [call.arguments for call in reply.tool_calls[:3]] == ['{"a":1}', '{"a": ', "{}"]
    assert [(each.text, each.is_error) for each in results.tool_results[:2]] == [
        ('{"total":3}', None),
        ("Bad JSON", True),
    ]


def test_a_runs_messages_can_be_scanned():
    with Loopback([Reply(calls=[Call("add", {"a": 1, "b": 2})])] * 4 + ["3"]) as server:
        result = agent_for(server, capabilities=[], system_prompt="You do sums.").run_sync(QUESTION)
    for messages in (result.all_messages(), json.loads(result.all_messages_json())):
        assert [(each.kind, each.step) for each in scan(messages).findings] == [("loop", 2)]
        assert write(read(messages)) == ModelMessagesTypeAdapter.validate_json(result.all_messages_json())


def test_the_json_form_is_read_and_the_adapter_listed_without_pydantic_ai():
    code = """
import json, sys
from ctxhealth.formats.conversation import read
from ctxhealth.plugins.registry import collect
assert read(json.load(sys.stdin)).format == "pydantic-ai"
assert "pydantic-ai" in [adapter.name for adapter in collect("ctxhealth_adapters") if adapter.installed_version()]
assert "pydantic_ai" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], input=ModelMessagesTypeAdapter.dump_json(HISTORY), check=True)


@pytest.mark.parametrize("api", APIS)
def test_another_formats_messages_make_a_history_that_each_api_accepts(api):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "+//+"}}
    calls = [{"type": "tool_use", "id": f"call.{n}", "name": "add", "input": {"a": n, "b": 2}} for n in (1, 2)]
    results = [
        {"type": "tool_result", "tool_use_id": "call.1", "content": [{"type": "text", "text": "three"}, image]},
        {"type": "tool_result", "tool_use_id": "call.2", "content": "no abacus", "is_error": True},
    ]
    messages = [
        {"role": "user", "content": [{"type": "text", "text": QUESTION}, image]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, *calls]},
        {"role": "user", "content": [*results, {"type": "text", "text": "Go on."}]},
    ]
    history = encode(read({"system": "You do sums.", "messages": messages}).messages, "pydantic-ai")["messages"]
    assert [[part.part_kind for part in message.parts] for message in history] == [
        ["system-prompt", "user-prompt"],
        ["tool-call", "tool-call"],
        ["tool-return", "tool-return", "user-prompt"],
    ]
    assert history[0].parts[1].content[1].data == history[2].parts[0].files[0].data == PICTURE.data
    assert (history[2].parts[1].tool_name, history[2].parts[1].outcome) == ("add", "failed")
    with Loopback(["3"]) as server:
        assert agent_for(server, api).run_sync(message_history=history).output == "3"
    assert len(server.requests[0].tool_results) == 2


@pytest.mark.parametrize(
    ("parts", "place"),
    [(3, "parts"), ([3], r"parts\[0\]"), ([{"part_kind": "tool-call"}], r"parts\[0\].tool_name")],
)
def test_a_malformed_message_is_placed(parts, place):
    with pytest.raises(InputError, match=rf"^messages\[0\].{place}: expected"):
        read([{"kind": "response", "parts": parts}])
