"""Generated requests: valid ones for each provider, and near misses built from the formats' own vocabulary."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
PNG = "data:image/png;base64,aGk="
PDF = "data:application/pdf;base64,aGk="

words = st.sampled_from(["Hi", "two\nlines ", "snow ☃", '{"a": 1}', "0", "$was"])
arguments = st.sampled_from([{}, {"city": "Tromsø"}, {"b": [1, None], "a": {"$in": 2.5}}])
written_arguments = arguments.map(json.dumps) | st.sampled_from(["", '{"cut": ', '{"a":1}', "[1]"])


def _blocks(*blocks):
    return st.lists(st.sampled_from(blocks), min_size=1, max_size=3)


def _shaped(fixed, **optional):
    def wrap(fields):
        return {key: value if isinstance(value, st.SearchStrategy) else st.just(value) for key, value in fields.items()}

    return st.fixed_dictionaries(wrap(fixed), optional=wrap(optional))


@st.composite
def chat_requests(draw):
    said = words | _blocks(
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": PNG, "detail": "low"}},
        {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "wav"}},
        {"type": "file", "file": {"file_id": "file-1"}},
        {"type": "file", "file": {"file_data": PDF, "filename": "a.pdf"}},
        {"type": "hologram", "depth": 3},
    )
    messages = draw(st.lists(_shaped({"role": st.sampled_from(["system", "developer"]), "content": words}), max_size=2))
    messages.append({"role": "user", "content": "Start"})
    for _ in range(draw(st.integers(0, 3))):
        # Ids repeat from one exchange to the next, and some hold characters that only this format allows.
        ids = draw(st.lists(st.sampled_from(["a", "b", "fn.x:0", "a_1"]), unique=True, max_size=3))
        calls = [
            {"id": one, "type": "function", "function": {"name": "f", "arguments": draw(written_arguments)}}
            for one in ids
        ]
        if calls:
            fixed = {"role": "assistant", "tool_calls": calls}
            messages.append(draw(_shaped(fixed, content=words | st.sampled_from([None, ""]), reasoning_content=words)))
        else:
            messages.append(draw(_shaped({"role": "assistant", "content": words}, name="bot", refusal=None)))
        output = words | st.just("") | _blocks({"type": "text", "text": "Done"})
        messages += [
            {"role": "tool", "tool_call_id": one, "content": draw(output)} for one in draw(st.permutations(ids))
        ]
        messages += draw(
            st.lists(
                _shaped({"role": "user", "content": said}) | st.just({"role": "system", "content": "Note"}), max_size=1
            )
        )
    return {"model": "m", "messages": messages, "max_tokens": 9}


@st.composite
def anthropic_requests(draw):
    text = {"type": "text", "text": "Look"}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
    said = _blocks(
        text,
        image,
        {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}, "title": "A"},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Terms"}},
        {"type": "image", "source": {"type": "file", "file_id": "file_1"}},
    )
    before_calls = _blocks(
        text,
        {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "c2ln"},
        {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}},
    )
    marked = [{**text, "cache_control": {"type": "ephemeral"}}]
    messages = [{"role": "user", "content": draw(words | st.just(marked))}]
    for turn in range(draw(st.integers(0, 3))):
        ids = [f"toolu_{turn}_{n}" + "x" * draw(st.sampled_from([0, 70])) for n in range(draw(st.integers(0, 3)))]
        calls = [{"type": "tool_use", "id": one, "name": "f", "input": draw(arguments)} for one in ids]
        output = {"content": words | _blocks(text, image), "is_error": st.booleans()}
        results = [draw(_shaped({"type": "tool_result", "tool_use_id": one}, **output)) for one in ids]
        messages.append({"role": "assistant", "content": draw(before_calls) + calls})
        messages.append({"role": "user", "content": results + draw(said | st.just([]) if ids else said)})
    return draw(_shaped({"model": "m", "messages": messages, "max_tokens": 9}, system=words | st.just(marked)))


@st.composite
def responses_requests(draw):
    image = {"type": "input_image", "image_url": PNG, "detail": "auto"}
    said = words | _blocks({"type": "input_text", "text": "Look"}, image, {"type": "input_file", "file_id": "file-1"})
    spoken = _blocks({"type": "output_text", "text": "So", "annotations": []}, {"type": "refusal", "refusal": "No"})
    summary = st.lists(_shaped({"type": "summary_text", "text": words}), max_size=2)
    reasoning = _shaped({"type": "reasoning", "id": "rs", "summary": summary}, encrypted_content="c2ln")
    answer = _shaped({"role": "assistant", "content": words | spoken}, type="message", id="msg", status="completed")
    search = st.just({"type": "web_search_call", "id": "ws", "status": "completed"})
    items = [{"role": "user", "content": "Start"}]
    for turn in range(draw(st.integers(0, 3))):
        items += [*draw(st.lists(reasoning | answer | search, max_size=3)), draw(answer)]
        outputs = []
        for n in range(draw(st.integers(0, 3))):
            kind, key = draw(st.sampled_from([("function_call", "arguments"), ("custom_tool_call", "input")]))
            call_id = f"call_{turn}.{n}"
            items.append(
                draw(_shaped({"type": kind, "call_id": call_id, "name": "f", key: written_arguments}, id="fc"))
            )
            outputs.append({"type": f"{kind}_output", "call_id": call_id, "output": draw(said)})
        extra = draw(st.lists(_shaped({"role": "user", "content": said}, type="message"), max_size=1))
        items += draw(st.permutations(outputs + extra))
    return draw(_shaped({"model": "m", "input": items, "max_output_tokens": 9}, instructions=words | st.none()))


REQUESTS = {
    "openai-chat": chat_requests(),
    "anthropic": anthropic_requests(),
    "openai-responses": responses_requests(),
}

_KEYS = """role content type text name id tool_calls function function_call arguments input tool_call_id call_id output
    tool_use_id is_error source data url image_url file summary thinking reasoning refusal messages system instructions
    tools model choices message usage args custom action cache_control $as $in $$"""
_VALUES = """user assistant system developer tool function text tool_use tool_result image image_url input_text
    output_text message reasoning function_call function_call_output computer_call thinking base64 document file
    input_audio"""
_scalars = st.sampled_from([*_VALUES.split(), "", PNG, None, True, 0, 1.5])
any_json = st.recursive(
    _scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4),
    max_leaves=8,
)


@st.composite
def damaged(draw, valid):
    """A valid value with a few keys, anywhere inside it, added, replaced or removed."""
    data = json.loads(json.dumps(draw(valid)))
    for _ in range(draw(st.integers(1, 3))):
        target = draw(st.sampled_from(list(_objects(data))))
        key = draw(st.sampled_from([*target, draw(st.sampled_from(_KEYS.split()))]))
        if draw(st.integers(0, 3)):
            target[key] = draw(any_json)
        else:
            target.pop(key, None)
    return data


def _objects(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)
    if isinstance(value, dict):
        yield value
