"""Tool pairs and each provider's rules."""

import pytest

from ctxhealth.formats.conversation import read
from ctxhealth.formats.pairing import PairFault, Pairing, pair_faults, validate
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolCall, ToolResult

USER = Message("user", (Text("Hi"),))


def calls(*ids, format=None):
    return Message("assistant", tuple(ToolCall(one, "f", "{}") for one in ids), format=format)


def result(call_id):
    return Message("tool", (ToolResult(call_id, (Text("Done"),)),))


@pytest.mark.parametrize(
    ("messages", "faults"),
    [
        ([calls("a", "b"), result("b"), result("a")], []),
        ([calls("a"), result("a"), calls("a"), result("a")], []),
        ([calls("", "", "a", "a"), result(""), result(""), result("a"), result("a")], []),
        ([calls("a"), result("")], []),
        ([calls("a", "b"), result("a")], []),
        ([calls("a"), result("a"), result("b")], [PairFault("orphan_result", "b", 2, None)]),
        ([calls("a"), result("a"), result("a")], [PairFault("duplicate_result", "a", 2, "f")]),
        ([USER, calls("a", "b"), result("a"), USER], [PairFault("unanswered_call", "b", 1, "f")]),
        (
            [calls("a"), USER, result("a")],
            [PairFault("unanswered_call", "a", 0, "f"), PairFault("orphan_result", "a", 2, None)],
        ),
        ([calls("a", format="openai-responses"), USER, result("a")], []),
        ([calls("a", format="openai-responses"), USER], [PairFault("unanswered_call", "a", 0, "f")]),
    ],
)
def test_pair_faults(messages, faults):
    assert pair_faults(messages) == faults


def test_a_call_at_the_very_end_waits_unless_final():
    pairing = Pairing()
    assert pairing.add(0, calls("a", "b")) + pairing.add(1, result("a")) == []
    assert [call.id for call in pairing.waiting] == ["b"]
    assert pair_faults([calls("a")], final=True) == [PairFault("unanswered_call", "a", 0, "f")]


def test_only_leading_results_may_answer_calls_on_the_server():
    messages = [result("x"), calls("a"), result("a"), result("y")]
    assert [fault.call_id for fault in pair_faults(messages, partial=True)] == ["y"]
    assert [fault.call_id for fault in pair_faults(messages)] == ["x", "y"]


def test_a_stored_item_may_be_the_call():
    items = [{"type": "item_reference", "id": "fc"}, {"type": "function_call_output", "call_id": "c", "output": ""}]
    assert pair_faults(read(items).messages, final=True) == []


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def marked(ttl):
    return {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral", "ttl": ttl}}


def exchange(call_id, *before, arguments=None):
    use = {"type": "tool_use", "id": call_id, "name": "f", "input": arguments or {}}
    return [assistant(use), user(*before, {"type": "tool_result", "tool_use_id": call_id})]


IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}


@pytest.mark.parametrize(
    ("format", "items", "problem"),
    [
        ("openai-chat", [], "there are none"),
        ("openai-chat", [{"role": "tool", "tool_call_id": "a", "content": ""}], "messages[0]: the result of call 'a'"),
        ("openai-chat", [{"role": "assistant", "content": None}], "neither content nor tool calls"),
        ("openai-chat", [{"role": "assistant", "content": "Hi", "tool_calls": []}], "empty list"),
        ("openai-chat", [{"role": "user", "content": "Hi", "name": "a b"}], "white space"),
        ("openai-chat", [assistant(IMAGE)], "only a user message"),
        ("anthropic", exchange("a") + exchange("a"), "messages[2]: call id 'a' is used twice"),
        ("anthropic", exchange("a.b"), "does not match"),
        ("anthropic", exchange("a", "Here"), "must come before"),
        ("anthropic", exchange("a", arguments=[1]), "not an object"),
        ("anthropic", [user({"type": "text", "text": " "})], "blank"),
        ("anthropic", [user("Hi"), assistant("So ")], "end in white space"),
        ("anthropic", [user("Hi"), assistant({"type": "thinking", "thinking": "Hm"})], "no signature"),
        ("anthropic", [{"role": "system", "content": "Hi"}, user("Hi")], "belongs in `system`"),
        ("anthropic", [user(*[marked("5m")] * 5)], "5 cache marks"),
        ("anthropic", [user(marked("5m"), marked("1h"))], "one-hour"),
        ("openai-responses", [{"type": "reasoning", "id": "rs", "summary": []}, user("Hi")], "reasoning item"),
        ("openai-responses", [{"type": "function_call", "call_id": "a", "name": "f"}], "not followed by its result"),
    ],
)
def test_each_rule_names_its_breach(format, items, problem):
    [found] = validate(read(items, format=format).messages, format)
    assert problem in found
