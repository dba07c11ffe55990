"""Properties of every provider's format, over generated requests."""

import copy
import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxhealth.formats.conversation import read, write
from ctxhealth.formats.pairing import validate
from ctxhealth.formats.reader import Reader
from ctxhealth.formats.replies import read_reply
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text, ToolResult
from formats.strategies import REQUESTS, SEEDED, any_json, damaged

each_format = pytest.mark.parametrize("name", REQUESTS)


def stored(conversation):
    messages = (
        Message.from_dict(json.loads(json.dumps(one.to_dict(), sort_keys=True))) for one in conversation.messages
    )
    return replace(conversation, messages=tuple(messages))


def exchanges(conversation):
    """Which call each result answers, whatever the ids have become."""
    calls, pairs = {}, []
    for message in conversation.messages:
        calls |= {call.id: (len(pairs), n, call.name) for n, call in enumerate(message.tool_calls)}
        pairs += [calls[result.call_id] for result in message.tool_results]
    return pairs


@each_format
@SEEDED
@given(data=st.data())
def test_a_request_comes_back_equal_even_from_storage(name, data):
    body = data.draw(REQUESTS[name])
    before = copy.deepcopy(body)
    for conversation in (read(body, format=name), read(body)):
        assert write(conversation) == write(stored(conversation)) == body == before
    assert validate(read(body, format=name).messages, name) == []


@each_format
@SEEDED
@given(data=st.data())
def test_a_request_written_for_another_provider_is_valid_there_and_keeps_its_pairs(name, data):
    source = read(data.draw(REQUESTS[name]), format=name)
    for target in REQUESTS:
        ported = read(write(source, format=target), format=target)
        assert validate(ported.messages, target) == []
        assert exchanges(ported) == exchanges(source)


@each_format
@SEEDED
@given(data=st.data())
def test_edited_text_and_results_are_what_is_written(name, data):
    def edit(part):
        if isinstance(part, ToolResult):
            return replace(part, content=(Text("cleared"),))
        return replace(part, text="masked") if isinstance(part, Text) else part

    source = read(data.draw(REQUESTS[name]), format=name)
    edited = tuple(replace(one, parts=tuple(map(edit, one.parts))) for one in source.messages)
    again = read(write(replace(source, messages=edited)), format=name)
    assert [one.key for one in again.messages] == [one.key for one in edited]


@each_format
@SEEDED
@given(data=st.data())
def test_a_reader_agrees_with_reading_afresh(name, data):
    body = data.draw(REQUESTS[name])
    key = "input" if "input" in body else "messages"
    reader, bounds = Reader(name), st.integers(0, len(body[key]))
    for start, stop in data.draw(st.lists(st.tuples(bounds, bounds), min_size=2, max_size=5)):
        request = {**body, key: copy.deepcopy(body[key][:start] + body[key][stop:])}
        assert reader.read(request) == read(request, format=name)


@settings(SEEDED, max_examples=300)
@given(damaged(st.one_of(*REQUESTS.values())) | any_json)
def test_any_json_comes_back_equal_or_is_an_input_error(data):
    for name in (None, *REQUESTS):
        with suppress(InputError):
            read_reply(data, format=name)
        try:
            conversation = read(data, format=name)
        except InputError:
            continue
        if conversation.format in REQUESTS:  # LangChain's dicts and pairs are written as objects.
            assert write(stored(conversation)) == data
        for target in REQUESTS:
            validate(conversation.messages, target)
            write(conversation, format=target)
