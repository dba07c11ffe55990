import json

import pytest

from ctxhealth.runtime.clients.bodies import EventBody
from ctxhealth_openai.streams import ChatAssembler


class Heard(list):
    def replied(self, response):
        pass

    def returned(self, response):
        self.append(response["choices"][0]["message"])

    def failed(self, error):
        self.append(type(error).__name__)


def read(deltas, *, newline="\n", size=1_000, ending="data: [DONE]"):
    events = [json.dumps({"choices": [{"delta": delta}]}, ensure_ascii=False) for delta in deltas]
    lines = [": keep-alive", *(f"data: {event}" for event in events), ending]
    data = "".join(line + newline * 2 for line in lines).encode()
    body = EventBody(heard := Heard(), ChatAssembler())
    for at in range(0, len(data), size):
        body.feed(data[at : at + size])
    body.end()
    return heard


@pytest.mark.parametrize("size", [1, 7, 1_000])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_read_however_the_bytes_are_split(newline, size):
    deltas = [{"role": "assistant", "content": "Voi"}, {"role": "assistant", "content": "là\u2028"}]
    assert read(deltas, newline=newline, size=size) == [{"role": "assistant", "content": "Voilà\u2028"}]


def test_calls_that_share_an_index_are_told_apart_by_id():
    calls = [{"id": each, "function": {"name": "stock", "arguments": "{}"}} for each in "ab"]
    [message] = read([{"tool_calls": [call | {"index": 0}]} for call in calls])
    assert message["tool_calls"] == [call | {"type": "function"} for call in calls]


@pytest.mark.parametrize(("ending", "error"), [("", "Unfinished"), ("data: {broken", "JSONDecodeError")])
def test_a_stream_that_stops_short_is_an_error(ending, error):
    assert read([{"content": "Voi"}], ending=ending) == [error]
