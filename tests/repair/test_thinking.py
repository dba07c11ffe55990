import json

import pytest

from ctxhealth import compress
from ctxhealth.formats.conversation import encode, read
from ctxhealth.formats.pairing import validate
from ctxhealth.formats.plain import plain
from ctxhealth.repair.thinking import binds_thinking, unbound, without_thinking
from long_runs import Turn, records, request, turns

SIGNED = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}
REDACTED = {"type": "redacted_thinking", "data": "c2ln"}
SAID = {"type": "text", "text": "So"}


def one(item):
    return read([item]).messages[0]


def langchain(*blocks, **fields):
    return {"type": "ai", "content": list(blocks), **fields}


def pydantic_ai(provider, *parts, **thinking):
    thought = {"part_kind": "thinking", "content": "Hm", "signature": "c2ln", "provider_name": provider, **thinking}
    return {"kind": "response", "parts": [thought, *(parts or [{"part_kind": "text", "content": "So"}])]}


@pytest.mark.parametrize(
    ("binds", "models"),
    [
        (False, "claude-3-7-sonnet-20250219 claude-opus-4-20250514 anthropic/claude-sonnet-4.5 claude-fable-5"),
        (False, "us.anthropic.claude-opus-4-5-20251101-v1:0 claude-opus-5 claude-sonnet-5@20260601"),
        (True, "claude-opus-5-5 claude-haiku-5.5 claude-fable-5-1 claude-opus-6 claude-epic-1 my-deployment"),
    ],
)
def test_only_models_known_to_be_older_keep_their_thinking(binds, models):
    assert {model: binds_thinking(model) for model in models.split()} == dict.fromkeys(models.split(), binds)


@pytest.mark.parametrize(
    "item",
    [
        {"role": "assistant", "content": [SIGNED, REDACTED, SAID]},
        {"role": "assistant", "content": "So", "thinking_blocks": [SIGNED]},
        langchain(SIGNED, REDACTED, SAID),
        langchain({"type": "reasoning", "reasoning": "Hm", "extras": {"signature": "c2ln"}}, SAID),
        langchain({"type": "non_standard", "value": REDACTED}, SAID),
        langchain({"type": "reasoning_content", "reasoning_content": {"text": "Hm", "signature": "c2ln"}}, SAID),
        pydantic_ai("anthropic"),
        pydantic_ai("bedrock", id="redacted_thinking"),
    ],
)
def test_bound_thinking_goes_from_the_edit_on(item):
    message = one(item)
    before, edited, after = unbound([message] * 3, 1, None)
    assert (before is message, edited == after, after.text) == (True, True, "So")
    assert "c2ln" not in json.dumps(after.to_dict())
    assert unbound([message], 0, "claude-opus-4-5")[0] is message
    assert without_thinking(message) == after


@pytest.mark.parametrize(
    "item",
    [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"},
        {"role": "assistant", "content": "So", "reasoning_content": "Hm"},
        langchain({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}, SAID),
        langchain(SIGNED, SAID, response_metadata={"model_provider": "google_genai"}),
        pydantic_ai("openai", id="rs_1"),
    ],
)
def test_other_makers_reasoning_is_not_bound_but_can_be_removed(item):
    message = one(item)
    assert unbound([message], 0, None)[0] is message
    bare = without_thinking(message)
    assert [part.text for part in bare.parts] == ["So"] if message.text else bare is None


def test_a_message_of_nothing_but_thinking_goes_whole():
    assert unbound([one({"role": "assistant", "content": [SIGNED]})], 0, None) == [None]


def test_responses_items_lose_the_ids_that_tie_them_to_their_reasoning():
    body = request("openai-responses", [Turn(("ok",), "Reading.", "Hm.")])
    body["input"].insert(2, {"type": "web_search_call", "id": "ws_1", "status": "completed"})
    messages = read(body).messages
    bare = [without_thinking(message) for message in messages]
    written = encode(bare, "openai-responses")["input"]
    assert [item.get("type") for item in written] == [None, "message", "function_call", "function_call_output"]
    assert (any("id" in item for item in written), validate(bare, "openai-responses")) == (False, [])
    assert all(without_thinking(message) is message for message in bare)


def test_frameworks_lose_those_ids_too():
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "f", "arguments": "{}"}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    for item in (
        langchain(reasoning, SAID | {"id": "msg_1"}, call, tool_calls=[{"id": "call_1", "name": "f", "args": {}}]),
        pydantic_ai("openai", {"part_kind": "tool-call", "tool_name": "f", "tool_call_id": "call_1", "id": "fc_1"}),
    ):
        left = json.dumps(plain(without_thinking(one(item)).to_dict()))
        assert [name for name in ("rs_1", "msg_1", "fc_1", "call_1") if name in left] == ["call_1"]


@pytest.mark.usefixtures("vocabularies")
class TestInCompress:
    def signatures(self, result):
        return [block["signature"] for each in result.messages[1:] for block in each["content"] if "signature" in block]

    def test_it_goes_even_from_the_last_turn_and_is_listed(self):
        body = request("anthropic", [Turn(("ok",), thought="Hm."), *turns(1, 200, "Hm.")], "claude-opus-5-5")
        result = compress(body, max_tokens=1500)
        assert "sig2" not in self.signatures(result)
        assert (5, "thinking") in [(loss.message_index, loss.kind) for loss in result.losses]
        assert "sig2" in self.signatures(compress(body, max_tokens=1500, model="claude-opus-4-5"))

    def test_thinking_that_has_to_go_takes_no_room_from_the_rest(self):
        body = request("anthropic", [Turn(("ok",), thought="Hm."), Turn(("ok",), thought="Hm. " * 2000)])
        result = compress(body, max_tokens=300)
        assert (self.signatures(result), [loss.kind for loss in result.losses]) == (["sig0"], ["thinking"])

    def test_a_lossless_step_is_not_taken_at_the_price_of_thinking(self):
        body = request("anthropic", [Turn((records(20),), thought="Hm."), Turn(("ok",), thought="Hm.")])
        assert compress(body).body == compress(body, max_tokens=9000).body == body
        assert compress(body, model="claude-opus-4-5").losses

    def test_adding_the_recall_tool_is_an_edit_before_everything(self):
        body = request("anthropic", turns(1, 1, "Hm."))
        first = compress(body, recall=True)
        assert self.signatures(first) == []
        assert self.signatures(compress(body, recall=True, tools=first.body["tools"])) == ["sig0", "sig1"]
