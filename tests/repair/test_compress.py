import asyncio
import copy
import json

import pytest

from ctxhealth import BudgetError, InputError, Message, acompress, compress
from ctxhealth.formats.conversation import read
from ctxhealth.formats.pairing import validate
from ctxhealth.repair.recall import PAGE_CHARACTERS, recall_tool
from ctxhealth.repair.shrinking import RECALL_TOOL
from long_runs import FORMATS, RULE, items, prose, request, turns
from loopback import Loopback
from transcripts import exchange, parallel, run, user

pytestmark = pytest.mark.usefixtures("vocabularies")
CHAT = request("openai-chat", turns(5))


@pytest.mark.parametrize("format", FORMATS)
def test_a_list_and_a_body_both_give_a_list_and_a_body(format):
    body = request(format, turns(5)) | {"temperature": 0}
    whole, bare = compress(body, max_tokens=900), compress(items(body), max_tokens=900)
    assert (whole.format, bare.format, whole.tokenizer) == (format, format, "o200k_base")
    assert (list(whole.body), items(whole.body)) == (list(body), whole.messages)
    assert list(bare.body.values()) == [bare.messages]
    assert json.loads(json.dumps(whole.to_dict()))["body"] == whole.body
    assert str(whole).startswith(f"{whole.tokens_before:,} -> {whole.tokens_after} tokens (o200k_base), ")


def test_changing_the_result_leaves_the_input_alone():
    body = copy.deepcopy(CHAT)
    result = compress(body, max_tokens=900)
    result.messages[-2]["tool_calls"].clear()
    result.body["tools"][0].clear()
    assert body == CHAT


def test_what_is_not_json_comes_back_as_it_was_given():
    types = pytest.importorskip("openai.types.chat")
    reply, timeout = types.ChatCompletionMessage(**CHAT["messages"][-2]), object()
    result = compress({"messages": [*CHAT["messages"][:-2], reply, CHAT["messages"][-1]], "x": timeout}, max_tokens=900)
    assert (result.messages[-2] is reply, result.body["x"] is timeout) == (True, True)


def test_our_own_messages_and_a_bare_prompt_keep_their_shape():
    result = compress(list(read(CHAT).messages), max_tokens=900)
    assert (result.tokens_after <= 900, {type(each) for each in result.messages}) == (True, {Message})
    assert compress({"model": "m", "input": "Hi"}).body == {"model": "m", "input": "Hi"}
    assert compress([]).messages == []


def test_the_cap_covers_schemas_and_the_error_is_about_the_whole_request():
    big = {"type": "object", "description": "word " * 500}
    tools = [{"name": "big", "parameters": big}]
    body = CHAT | {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": big}}}
    with pytest.raises(BudgetError, match="more than the 900 allowed") as raised:
        compress(body, max_tokens=900, tools=tools)
    needed, parts = raised.value.needed, raised.value.parts
    assert (parts["tool schemas"] > 500, parts["reply schema"] > 500, sum(parts.values())) == (True, True, needed)
    result = compress(body, max_tokens=needed, tools=tools)
    assert (1000 < result.tokens_after <= needed, result.body["tools"]) == (True, tools)


@pytest.mark.parametrize("format", FORMATS)
def test_losses_index_the_list_as_given(format):
    body = request(format, turns(4, thought="Hm."), "claude-opus-4-5")
    result = compress(body, max_tokens=1200)
    cut = [loss for loss in result.losses if loss.kind == "shortened"]
    assert cut
    for loss in cut:
        assert json.dumps(result.originals[loss.ref]) in json.dumps(items(body)[loss.message_index])


def test_broken_pairs_are_mended_and_pending_calls_left_alone():
    orphan, unanswered = exchange("a", {}, "lost")[1], exchange("b", {}, "")[0]
    pending = parallel(("c", {}, "done"), ("d", {}, ""))[:2]
    result = compress(run([orphan, unanswered, user("Go on.")], pending))
    assert [(loss.message_index, loss.kind) for loss in result.losses] == [(1, "mended"), (2, "mended")]
    assert (result.messages[-2:], orphan in result.messages) == (pending, False)
    assert validate(read(result.messages[:-2]).messages, "openai-chat") == []
    assert compress(run(pending[:1])).messages == run(pending[:1])


def test_mending_keeps_sound_messages_whole_and_unbinds_later_thinking():
    body = request("anthropic", turns(4, lines=1, thought="Hm."))
    del body["messages"][6]
    result = compress(body)
    assert result.messages[:6] == body["messages"][:6]
    assert "signature" not in json.dumps(result.messages[6:])
    assert validate(read(result.body).messages, "anthropic") == []


def test_history_on_the_server_is_left_alone_and_the_cap_is_not_promised(caplog):
    output = {"type": "function_call_output", "call_id": "call_1", "output": prose(20)}
    body = {"model": "m", "previous_response_id": "resp_1", "input": [output]}
    result = compress(body, max_tokens=1000)
    assert (result.body, result.partial, result.losses) == (body, True, [])
    assert ("provider holds" in str(result), "cannot be promised" in caplog.text) == (True, True)
    with pytest.raises(BudgetError, match="provider holds"):
        compress(body, max_tokens=50)


@pytest.mark.parametrize("format", FORMATS)
def test_recall_is_offered_once_counted_and_gives_the_original(format):
    result = compress(request(format, turns(5)), max_tokens=900, recall=True)
    assert result.body["tools"][1:] == [result.recall_schema]
    assert (result.recall_tool.__name__, read(result.body).tools[1].name) == (RECALL_TOOL, RECALL_TOOL)
    again = compress(result.body, max_tokens=900, recall=True)
    assert (again.body["tools"], again.tokens_before) == (result.body["tools"], result.tokens_after)
    shown = [ref for ref in result.originals if ref in json.dumps(result.messages)]
    assert prose(30, 0) in "".join(map(result.recall_tool, shown))


def test_recall_joins_the_older_functions_key_in_its_shape():
    body = compress({"messages": [user("Hi")], "functions": [{"name": "read"}]}, recall=True).body
    assert [function["name"] for function in body["functions"]] == ["read", RECALL_TOOL]


def test_recall_gives_pages_and_answers_mistakes_in_words():
    text = "x" * PAGE_CHARACTERS + "the end"
    recall = recall_tool({"r1": text}.get)
    assert recall("r1").endswith(f"x\n[7 more characters: call again with offset={PAGE_CHARACTERS}]")
    assert recall(" 'r1'", str(PAGE_CHARACTERS)) == "the end"
    assert "Nothing is kept under 'r2'" in recall("r2")
    assert all("The offset must be" in recall("r1", offset) for offset in (-1, len(text), "next"))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("max_tokens", value) for value in (0, -1, 1.5, "9", True)),
        *(("tokenizer", value) for value in ("nope", 3, str.split)),
        *(("summarizer", value) for value in ("gpt", lambda: "")),
        *(("tools", value) for value in ("read", [{"name": "read", "args_schema": "<class 'Read'>"}])),
        ("model", 4),
        ("recall", "yes"),
        ("format", "nope"),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(InputError, match=option):
        compress(CHAT, **{option: value})


def test_the_tokenizer_is_the_callers_choice_and_async_gives_the_same():
    result = compress(CHAT, max_tokens=2000, tokenizer=len)
    assert (result.tokenizer, result.tokens_after <= 2000 < result.tokens_before) == ("len", True)
    assert asyncio.run(acompress(CHAT, max_tokens=2000, tokenizer=len)) == result


@pytest.mark.parametrize(
    "summarizer", [None, lambda text: "Each pallet waited hours for a van."], ids=["cut", "summary"]
)
@pytest.mark.parametrize("format", FORMATS)
def test_the_real_sdks_get_it_past_a_window_that_refused_the_original(format, summarizer):
    sdk = pytest.importorskip("anthropic" if format == "anthropic" else "openai")
    body = request(format, turns(8, thought="Hm."))
    with Loopback(["It ships today."], window=1000) as server:
        if format == "anthropic":
            client = sdk.Anthropic(base_url=server.anthropic_url, api_key="unused")
            create = client.messages.create
        else:
            client = sdk.OpenAI(base_url=server.openai_url, api_key="unused")
            create = client.responses.create if "input" in body else client.chat.completions.create
        with client:
            with pytest.raises(sdk.BadRequestError):
                create(**body)
            result = compress(body, max_tokens=800, recall=True, summarizer=summarizer)
            assert "It ships today." in create(**result.body).to_json()
    sent = server.requests[-1]
    assert (RULE in sent.text, sent.tool_names) == (True, ["read", RECALL_TOOL])
    assert any("Each pallet waited" in text for text in sent.tool_results) == bool(summarizer)
