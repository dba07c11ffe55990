"""What holds for every conversation and budget, and in every format."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.formats.conversation import encode, read
from ctxhealth.formats.pairing import pair_faults, validate
from ctxhealth.model.errors import BudgetError
from ctxhealth.model.parts import Media, Thinking
from ctxhealth.repair.shrinking import shrink
from ctxhealth.text.tokens import ESTIMATE, Tokenizer
from transcripts import assistant, exchange, parallel, system, user

UNTRUSTED = "zq_81734"
RULE = "Never touch the billing tables."
PROSE = "".join(f"Line {n} of the report says little of note.\n" for n in range(40))
ROWS = [{"id": f"{UNTRUSTED}{n}", "price": n + 0.5, "tags": ["a" * n, {"b": PROSE[: 20 * n]}]} for n in range(12)]

OUTPUTS = st.sampled_from(["", "ok", PROSE, UNTRUSTED + PROSE, ROWS, {"rows": ROWS, "log": PROSE}, "[…]", '{"a": '])
ARGUMENTS = st.sampled_from([{}, {"path": "a.py"}, {"text": PROSE, "n": 1}, {"deep": {"list": list(range(99))}}])
CALLS = st.tuples(st.sampled_from(["read", "write"]), ARGUMENTS, OUTPUTS | st.text(max_size=200))
TURNS = st.one_of(
    st.builds(
        lambda calls, thought: parallel(*calls, thought=thought),
        st.lists(CALLS, min_size=1, max_size=3),
        st.sampled_from([None, "Looking.", PROSE]),
    ),
    st.sampled_from(["Yes.", PROSE, PROSE + RULE]).map(lambda text: [assistant("And now?"), user(text)]),
)
CHATS = st.lists(TURNS, max_size=7).map(
    lambda turns: [system("Be brief."), user("Tidy up."), *(message for turn in turns for message in turn)]
)
TOKENIZERS = st.sampled_from([ESTIMATE, Tokenizer("characters", len), Tokenizer("words", lambda t: len(t.split()))])
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def size(messages, tokenizer=ESTIMATE):
    return sum(map(tokenizer.message, messages))


def fitted(messages, share, tokenizer=ESTIMATE, **options):
    """The outcome at that share of the size, or else at the budget that the refusal names."""
    budget = int(share * size(messages, tokenizer))
    try:
        return shrink(messages, budget=budget, tokenizer=tokenizer, **options), budget
    except BudgetError as error:
        needed = error.needed
    assert needed > budget
    return shrink(messages, budget=needed, tokenizer=tokenizer, **options), needed


@seeded
@given(CHATS, st.floats(0, 1), TOKENIZERS, st.booleans(), st.booleans(), st.sets(st.integers(0, 20), max_size=2))
def test_the_cap_the_pairs_and_what_must_stay_hold_on_every_pass(chat, share, tokenizer, recall, keep_last, pinned):
    messages = list(read(chat).messages)
    for _ in range(2):
        options = {"recall": recall, "keep_last": keep_last, "pinned": pinned}
        outcome, budget = fitted(messages, share, tokenizer, **options)
        assert outcome == fitted(messages, share, tokenizer, **options)[0]
        assert size(outcome.messages, tokenizer) <= budget
        saved = size(messages, tokenizer) - size(outcome.messages, tokenizer)
        assert sum(loss.tokens for loss in outcome.losses) == saved
        assert all(loss.lossless or loss.ref in outcome.originals for loss in outcome.losses)
        assert pair_faults(outcome.messages, final=True) == []

        last = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
        staying = {0, 1, last, *pinned, *(range(last, len(messages)) if keep_last else ())} & {*range(len(messages))}
        by_source = dict(zip(outcome.sources, outcome.messages, strict=True))
        assert all(by_source[at] is messages[at] for at in staying)
        spoken = "\n".join(message.text for message in outcome.messages)
        assert spoken.count(RULE) == sum(RULE in message.text for message in messages)
        assert UNTRUSTED not in spoken
        messages = outcome.messages


@seeded
@given(CHATS)
def test_the_lossless_steps_have_nothing_left_to_do_a_second_time(chat):
    once = shrink(read(chat).messages, budget=None, tokenizer=ESTIMATE)
    assert all(loss.lossless for loss in once.losses)
    assert shrink(once.messages, budget=None, tokenizer=ESTIMATE).losses == []


@settings(seeded, max_examples=30)
@given(CHATS, st.floats(0, 1), st.data())
def test_broken_pairs_get_no_worse(chat, share, data):
    del chat[data.draw(st.integers(0, len(chat) - 1))]
    messages = list(read(chat).messages)
    faults = [(fault.problem, fault.call_id) for fault in pair_faults(messages, final=True)]
    after = pair_faults(fitted(messages, share)[0].messages, final=True)
    assert {(fault.problem, fault.call_id) for fault in after} <= set(faults)


@pytest.mark.parametrize("name", ["openai-chat", "openai-responses", "anthropic", "langchain", "pydantic-ai"])
@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.6])
def test_the_outcome_is_valid_and_no_larger_once_encoded(name, share):
    if module := {"langchain": "langchain_core", "pydantic-ai": "pydantic_ai"}.get(name):
        pytest.importorskip(module)
    chat = [system("Be brief."), user("Tidy up.")]
    for number in range(3):
        chat += parallel(("write", {"text": PROSE, "n": number}, ROWS[number:]), ("read", {}, PROSE), thought=PROSE)
    native = read(encode(read(chat + exchange("read", {}, "ok")).messages, name), format=name).messages
    outcome, budget = fitted(native, share, recall=True)
    again = read(encode(outcome.messages, name), format=name).messages
    assert validate(again, name) == []
    assert size(again) <= budget


@pytest.mark.parametrize("share", [0, 0.2, 0.5])
def test_a_reasoning_item_stays_with_what_follows_it(share):
    items = [user("Tidy up.")]
    for n in range(5):
        said = [{"type": "output_text", "text": PROSE + str(n), "annotations": []}]
        items += [
            {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "opaque"},
            {"type": "message", "role": "assistant", "id": f"msg_{n}", "status": "completed", "content": said},
            {"type": "function_call", "call_id": f"c{n}", "name": "read", "arguments": json.dumps({"n": n})},
            {"type": "function_call_output", "call_id": f"c{n}", "output": f"{n}{PROSE}"},
        ]
    written = encode(fitted(read(items).messages, share)[0].messages, "openai-responses")["input"]
    ids = [item["id"] for item in written if "id" in item]
    assert ids == [f"{kind}_{id_[-1]}" for id_ in ids[::2] for kind in ("rs", "msg")]
    assert all(item in items for item in written if item.get("type") == "reasoning")


@pytest.mark.parametrize("share", [0, 0.5])
def test_old_pictures_go_while_thinking_and_the_words_beside_a_result_stay(share):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    thinking = {"type": "thinking", "thinking": "Let me look.", "signature": "sig"}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [picture]}
    body = [
        user("Tidy up."),
        assistant([thinking, {"type": "tool_use", "id": "c", "name": "look", "input": {}}]),
        user([result, {"type": "text", "text": RULE}]),
        assistant("Done."),
        user("Good."),
    ]
    messages = read(body).messages
    kept = fitted(messages, share)[0].messages
    assert validate(kept, "anthropic") == []
    assert RULE in [message.text for message in kept]
    assert not any(isinstance(part, Media) for one in kept for found in one.tool_results for part in found.content)
    assert [part for one in kept for part in one.parts if isinstance(part, Thinking)] == [messages[1].parts[0]][
        : bool(share)
    ]
