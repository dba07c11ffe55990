import copy
import json
from collections import Counter

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth import BudgetError, compress
from ctxhealth.formats.conversation import read
from ctxhealth.formats.pairing import validate
from formats.strategies import REQUESTS, SEEDED
from long_runs import FORMATS, PLANTED, PROMPT, RULE, TASK, Turn, items, prose, records, request

pytestmark = pytest.mark.usefixtures("vocabularies")

sizes, seeds = st.integers(3, 25), st.integers(0, 3)
results = st.one_of(
    st.builds(records, sizes, seeds),
    st.builds(prose, sizes, seeds),
    st.sampled_from(["", f"Error: the {PLANTED} bay is locked", "<|endoftext|> 雪が降る " * 20]),
)
thoughts = st.sampled_from(["", "The next page may say.", "Let me weigh the shelves against the vans. " * 8])
working = st.builds(
    Turn,
    st.lists(results, min_size=1, max_size=2).map(tuple),
    st.sampled_from(["", "Reading on."]),
    thoughts,
    st.sampled_from(["", "", "", RULE]),
)
talking = st.builds(Turn, st.just(()), st.just("No luck so far."), thoughts, st.sampled_from(["Go on.", RULE]))
closing = st.builds(Turn, st.tuples(st.builds(records, st.integers(1, 3))), st.just("One more."), thoughts)
runs = st.tuples(st.lists(working | working | talking, min_size=2, max_size=7), closing).map(
    lambda two: [*two[0], two[1]]
)

_NOT_READ = {"type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "signature", "encrypted_content"}
_NOT_READ |= {"cache_control", "model", "max_tokens"}


def texts(value):
    """What a model reads of the wire's JSON, found without our formats."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for inner in value:
            yield from texts(inner)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in ("parameters", "input_schema") or (key == "input" and isinstance(inner, dict)):
                yield json.dumps(inner, ensure_ascii=False)
            elif key not in _NOT_READ:
                yield from texts(inner)


def wire_tokens(body):
    encoding = tiktoken.get_encoding("o200k_base")
    return 3 + 3 * len(items(body)) + sum(len(encoding.encode_ordinary(text)) for text in texts(body))


def thinking_at(messages):
    return [at for at, message in enumerate(messages) if '"signature"' in json.dumps(message)]


def without_signed(message):
    if not isinstance(message.get("content"), list):
        return message
    return {**message, "content": [block for block in message["content"] if "signature" not in block]}


def check(format, body, result):
    before, after = items(body), result.messages
    assert validate(read(result.body, format=format).messages, format) == []
    assert {**result.body, "messages": 0, "input": 0} == {**body, "messages": 0, "input": 0}
    messages = read(result.body, format=format).messages
    spoken = "\n".join(message.text for message in messages if message.role == "user")
    assert (messages[0].text, messages[1].text.startswith(TASK)) == (PROMPT, True)
    assert (RULE in spoken) == (RULE in json.dumps(body))
    assert not any(PLANTED in message.text for message in messages)
    assert all(0 <= loss.message_index < len(before) for loss in result.losses)
    assert bool(result.losses) == (after != before)

    last = read(body, format=format).positions[-2]
    tail = len(before) - last
    if format == "anthropic" and body["model"] != "claude-opus-4-5":
        assert list(map(without_signed, after[-tail:])) == list(map(without_signed, before[last:]))
        assert all(after[: at + 1] == before[: at + 1] for at in thinking_at(after))
    else:
        assert after[-tail:] == before[last:]
    ids = {item.get("id") for item in after}
    for item in before:
        if item.get("type") == "reasoning":
            turn = item["id"].removeprefix("rs_")
            assert (item["id"] in ids) == bool(ids & {f"msg_{turn}", f"fc_{turn}_0", f"fc_{turn}_1"})


@pytest.mark.parametrize("format", FORMATS)
def test_any_cap_gives_a_valid_request_that_keeps_what_must_stay(format):
    seen = Counter()

    @settings(SEEDED, max_examples=40)
    @given(runs, st.integers(5, 95), st.sampled_from(["claude-opus-5-5", "claude-opus-4-5"]))
    def holds(turns, percent, model):
        body = request(format, turns, model)
        untouched = copy.deepcopy(body)
        cap = max(wire_tokens(body) * percent // 100, 1)
        with pytest.raises(BudgetError) as raised:
            compress(body, max_tokens=1)
        assert sum(raised.value.parts.values()) == raised.value.needed
        result = compress(body, max_tokens=(cap := max(cap, raised.value.needed)))
        assert wire_tokens(result.body) <= result.tokens_after <= cap
        assert compress(copy.deepcopy(body), max_tokens=cap) == result
        assert body == untouched
        check(format, body, result)
        seen.update({"all", *(loss.kind for loss in result.losses)})
        seen["smaller"] += wire_tokens(result.body) < 0.8 * wire_tokens(body)

    holds()
    assert seen["smaller"] > seen["all"] / 2
    assert min(seen["shortened"], seen["dropped"]) >= 5
    assert (seen["thinking"] >= 5) == (format == "anthropic")


@pytest.mark.parametrize("format", FORMATS)
def test_without_a_cap_nothing_is_lost(format):
    changed = []

    @settings(SEEDED, max_examples=20)
    @given(runs)
    def holds(turns):
        body = request(format, turns)
        result = compress(body)
        check(format, body, result)
        assert all(loss.lossless for loss in result.losses)
        assert result.tokens_after <= result.tokens_before
        assert len(thinking_at(result.messages)) == len(thinking_at(items(body)))
        changed.append(result.tokens_after < result.tokens_before)

    holds()
    assert any(changed)


@pytest.mark.parametrize("format", FORMATS)
def test_odd_requests_stay_valid_at_the_least_cap(format):
    """Media, refusals, the provider's own tools and repeated ids."""
    changed = []

    @settings(SEEDED, max_examples=40)
    @given(REQUESTS[format])
    def holds(body):
        with pytest.raises(BudgetError) as raised:
            compress(body, max_tokens=1, format=format)
        result = compress(body, max_tokens=raised.value.needed, format=format)
        assert result.tokens_after <= raised.value.needed
        if not validate(read(body, format=format).messages, format):
            assert validate(read(result.body, format=format).messages, format) == []
        changed.append(bool(result.losses))

    holds()
    assert sum(changed) >= 5
