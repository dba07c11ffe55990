"""Replies that are not whole SDK responses, which `test_sdks.py` covers."""

import pytest

from ctxhealth.formats.replies import Reply, read_reply
from ctxhealth.model.errors import InputError
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.model.step import Usage

SAID = Message("assistant", (Text("Hi"),))
ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}


@pytest.mark.parametrize(
    "data", ["Hi", SAID, {"role": "assistant", "content": "Hi"}, ITEM, [{"type": "reasoning", "summary": []}, ITEM]]
)
def test_a_reply_without_usage_has_unknown_counts(data):
    reply = read_reply(data)
    assert (reply.message.key, reply.usage, reply.model) == (SAID.key, Usage(), None)


@pytest.mark.parametrize("data", [None, [], {"choices": []}, {"output": []}])
def test_an_empty_reply_has_no_message(data):
    assert read_reply(data) == Reply(None)


def test_a_gateway_that_reports_in_both_forms_is_not_counted_twice():
    usage = {"prompt_tokens": 1005, "cache_read_input_tokens": 1000, "completion_tokens": "many"}
    assert read_reply({"choices": [], "usage": usage}).usage == Usage(input_tokens=1005, cached_tokens=1000)


@pytest.mark.parametrize(
    ("data", "place"),
    [
        (3, "reply"),
        ({"role": "user", "content": "Hi"}, "reply.role"),
        ({"choices": [{}]}, "choices[0].message"),
        ({"output": [3]}, "output[0]"),
    ],
)
def test_what_is_not_a_reply_is_an_error(data, place):
    with pytest.raises(InputError) as caught:
        read_reply(data)
    assert caught.value.place == place
