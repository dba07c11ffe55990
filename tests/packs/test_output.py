import copy
import json

import pytest

from ctxhealth import Attachment, CompiledPack, ContextPack, InputError
from ctxhealth.formats.conversation import find_format, read
from ctxhealth.packs.output import JSON_FORMATS
from pack_scenarios import STOCK, TASK, blocks_in, full_pack, marked_texts

MARK = {"cache_control": {"type": "ephemeral"}}


def claude(model="claude-sonnet-4-5", **options):
    return ContextPack(model=model, token_budget=8_000, reserved_output_tokens=100, **options)


@pytest.mark.parametrize("format", JSON_FORMATS)
def test_a_request_is_json_that_the_caller_owns_and_a_saved_pack_repeats(format):
    compiled = full_pack(images=False, tools=[STOCK])
    request = compiled.to_request(format)
    before = copy.deepcopy(request)
    assert json.loads(json.dumps(request)) == before
    for block in list(blocks_in(request)):
        block.clear()
    assert compiled.to_request(format) == before
    assert CompiledPack.from_json(compiled.to_json()).to_request(format) == before


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses", "anthropic"])
def test_hints_can_be_left_out(format):
    compiled = full_pack(tools=[STOCK])
    assert "cache" in json.dumps(compiled.to_request(format))
    assert "cache" not in json.dumps(compiled.to_request(format, cache=False))


def test_the_mark_ends_the_stable_part_of_a_system_prompt():
    pack = claude()
    pack.add(name="mood", content="Be grave.", kind="system", cache_policy="dynamic")
    pack.add(name="rules", content="Be brief.", kind="system", cache_policy="stable")
    system = pack.compile(task=TASK).to_request("anthropic", cache="1h")["system"]
    assert system == [
        {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": "Be grave."},
    ]


def test_tools_alone_are_a_prefix_and_nothing_is_none():
    assert marked_texts(claude(tools=[STOCK]).compile(task=TASK).to_request("anthropic")) == ["stock"]
    assert "cache" not in json.dumps([claude().compile(task=TASK).to_request(f) for f in ("anthropic", "openai-chat")])


def test_a_historys_own_marks_cannot_exceed_the_limit():
    pack = claude()
    pack.add(name="rules", content="Be brief.", kind="system", cache_policy="stable")
    roles = ["user", "assistant"] * 2
    pack.add_messages(
        [{"role": r, "content": [{"type": "text", "text": f"t{n}", **MARK}]} for n, r in enumerate(roles)]
    )
    request = pack.compile(task=TASK).to_request("anthropic", cache="1h")
    assert sorted(marked_texts(request)) == ["Be brief.", "t3"]
    assert find_format("anthropic").validate(read(request).messages) == []


@pytest.mark.parametrize(("model", "kept"), [("claude-sonnet-4-5", True), ("claude-sonnet-5-5", False)])
def test_thinking_goes_where_a_new_prefix_would_make_it_invalid(model, kept):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    answer = {"role": "assistant", "content": [thinking, {"type": "text", "text": "Hello."}]}
    pack = claude(model)
    pack.add_messages([{"role": "user", "content": "Hi."}, answer])
    request = pack.compile(task=TASK).to_request("anthropic")
    assert (thinking in request["messages"][1]["content"]) is kept
    assert marked_texts(request) == ["Hello."]


def test_an_image_is_never_dropped_silently():
    pack = claude()
    pack.add(name="scan", content="A scan.", attachments=[Attachment(kind="image", url="data:image/tiff;base64,AAAA")])
    compiled = pack.compile(task=TASK)
    assert "image/tiff" in json.dumps(compiled.to_request("openai-chat"))
    with pytest.raises(InputError, match=r"^scan: Anthropic takes only"):
        compiled.to_request("anthropic")


@pytest.mark.parametrize(
    ("tool", "home"),
    [
        ({"type": "web_search"}, "openai-responses"),
        ({"type": "web_search_20250305", "name": "web_search"}, "anthropic"),
        ({"type": "custom", "custom": {"name": "shell"}}, "openai-chat"),
    ],
)
def test_a_built_in_tool_goes_to_its_own_provider_alone(tool, home):
    compiled = claude(tools=[tool]).compile(task=TASK)
    assert compiled.to_request(home, cache=False)["tools"] == [tool]
    for other in {"openai-chat", "openai-responses", "anthropic"} - {home}:
        with pytest.raises(InputError, match=f"only {home} takes"):
            compiled.to_request(other)


def test_a_list_never_loses_the_system_prompt():
    assert full_pack().to_messages()[0] == {"role": "system", "content": "Answer from the documents."}
    with pytest.raises(InputError, match="use to_request"):
        full_pack().to_messages("anthropic")


def test_what_cannot_be_sent_is_refused():
    pack = claude()
    with pytest.raises(InputError, match="nothing to send"):
        pack.compile().to_request()
    pack.add(name="rules", content="Be brief.", kind="system")
    with pytest.raises(InputError, match="instructions alone"):
        pack.compile().to_request("anthropic")
    with pytest.raises(InputError, match="choose from openai-chat"):
        pack.compile().to_request("openai")
    with pytest.raises(InputError, match=r"^cache: "):
        pack.compile().to_request(cache="2h")


def test_a_format_that_is_not_a_name_is_an_input_error():
    with pytest.raises(InputError, match="the name of a format"):
        full_pack().to_messages(["openai-chat"])
