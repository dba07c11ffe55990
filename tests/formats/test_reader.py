"""Reading successive requests."""

import copy

import pytest

from ctxhealth.formats.reader import Reader
from ctxhealth.model.errors import InputError


def turn(n):
    return [
        {"role": "user", "content": f"Question {n}"},
        {"type": "reasoning", "id": f"rs{n}", "summary": []},
        {"type": "function_call", "call_id": f"c{n}", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": f"c{n}", "output": "Done"},
    ]


def same(first, second):
    return [a is b for a, b in zip(first, second, strict=True)]


def test_equal_items_give_the_same_objects():
    reader = Reader()
    body = {"instructions": "Be brief", "tools": [{"type": "web_search"}], "input": turn(0)}
    first = reader.read(body)
    second = reader.read(copy.deepcopy({**body, "input": turn(0) + turn(1)}))
    assert all(same(first.messages, second.messages[:4]))
    assert second.tools is first.tools
    assert second.positions == (None, 0, 1, 3, 4, 5, 7)


def test_a_sliding_window_and_an_edit_keep_the_other_objects():
    reader = Reader()
    first = reader.read(turn(0) + turn(1) + turn(2))
    later = turn(1) + turn(2)
    later[3]["output"] = "Cleared"
    assert same(first.messages[3:], reader.read(later).messages) == [True, True, False, True, True, True]


def test_a_window_over_the_same_items_keeps_their_objects():
    reader, items = Reader(), turn(0) + turn(1)
    assert all(same(reader.read(items).messages[3:], reader.read(items[4:]).messages))


def test_a_list_that_grows_in_place_is_followed():
    reader, items = Reader(), turn(0)[:2]
    assert len(reader.read(items).messages[-1].parts) == 1
    items.append(turn(0)[2])
    assert len(reader.read(items).messages[-1].parts) == 2


def test_the_format_may_show_itself_late():
    reader = Reader()
    first = reader.read(turn(0)[:1])
    second = reader.read(turn(0))
    assert (first.format, second.format) == ("openai-chat", "openai-responses")
    assert second.messages[0] is first.messages[0]
    assert reader.read([*turn(0), {"role": "user", "content": "More"}]).format == "openai-responses"


def test_a_bad_request_is_placed_and_forgotten():
    reader = Reader()
    first = reader.read(turn(0))
    with pytest.raises(InputError, match=r"messages\[4\]"):
        reader.read([*turn(0), 3])
    assert all(same(first.messages, reader.read(turn(0)).messages))
