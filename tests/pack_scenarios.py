"""What every SDK and framework must do with a compiled pack."""

import json
import re

import pytest

import ctxhealth
from ctxhealth import Attachment, ContextPack
from loopback import Call, Loopback, Reply

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = Attachment(kind="image", url=f"data:image/png;base64,{PIXEL}")
KEY = "ghp_" + "a1B2c3D4e5F6" * 3
TASK = "Can order 17 be refunded?"
CALL = {"id": "call_old", "type": "function", "function": {"name": "stock", "arguments": '{"item": "nuts"}'}}
HISTORY = [
    {"role": "user", "content": "Are there any nuts?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_old", "content": "Nuts: nine boxes"},
    {"role": "assistant", "content": "There are nine."},
]
IN_ORDER = [
    *("Answer from the documents.", "Refunds take {five} days."),
    *("Are there any nuts?", "Nuts: nine boxes", "There are nine."),
    *("Speak as to a child.", '{"total": 40}', TASK),
]
STOCK = {"name": "stock", "description": "Count an item.", "inputSchema": {"type": "object", "properties": {}}}


def model_of(api):
    return "claude-sonnet-4-5" if api == "anthropic" else "gpt-4o"


def full_pack(model="gpt-4o", *, images=True, **options):
    pack = ContextPack(model=model, token_budget=8_000, reserved_output_tokens=500, **options)
    pack.add(name="rules", content="Answer from the documents.", kind="system", cache_policy="stable", required=True)
    pack.add(name="refunds", content="Refunds take {five} days.", cache_policy="stable", source="wiki/refunds")
    pack.add_messages(HISTORY, name="history")
    pack.add(name="tone", content="Speak as to a child.", kind="system", cache_policy="ephemeral")
    attached = [Attachment(kind="data", name="order", data={"total": 40}), *[IMAGE] * images]
    pack.add(name="order", content="The order and its photo.", attachments=attached, cache_policy="ephemeral")
    pack.add(name="archive", content="Ancient ledger entry. " * 9_000)
    return pack.compile(task=TASK)


def blocks_in(data):
    if isinstance(data, dict):
        yield data
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from blocks_in(inner)


def marked_texts(body):
    return [block.get("text", block.get("name")) for block in blocks_in(body) if "cache_control" in block]


def images_in(body):
    """Only those in the shape that the provider documents."""
    shapes = [
        {"type": "image_url", "image_url": {"url": IMAGE.url}},
        {"type": "image_url", "image_url": {"url": IMAGE.url, "detail": "auto"}},
        {"type": "input_image", "image_url": IMAGE.url},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}},
    ]
    return [shape["type"] for block in blocks_in(body) for shape in shapes if shape.items() <= block.items()]


def linked():
    return ctxhealth.sql("SELECT step, pack_id FROM pack_steps").fetchall()


class PackScenarios:
    """`send` runs a watched agent that has the tool `stock`, and is given nothing but the pack's request."""

    images = True
    runs_tools = True
    image_blocks = (("chat", "image_url"), ("responses", "input_image"), ("anthropic", "image"))

    def send(self, server, api, compiled):
        raise NotImplementedError

    def test_all_of_a_pack_arrives_in_order_and_each_step_is_linked(self, api):
        compiled = full_pack(model_of(api), images=self.images)
        script = [Reply(calls=[Call("stock", {"item": "bolts"})])] * self.runs_tools + ["Yes."]
        with Loopback(script) as server:
            self.send(server, api, compiled)

        assert len(server.requests) == len(script)
        for request in server.requests:
            assert request.api == api
            assert [request.text.count(text) for text in IN_ORDER] == [1] * len(IN_ORDER)
            assert sorted(IN_ORDER, key=request.text.index) == IN_ORDER
            assert "Ancient" not in json.dumps(request.body)
            assert images_in(request.body) == [dict(self.image_blocks)[api]] * self.images
        assert linked() == [(step, compiled.id) for step in range(len(script))]
        self.check_hints(api, server.requests[0].body, compiled)

    @pytest.mark.parametrize("pattern", ["nuts|nine", "text|type|role|user|function|call|stock", "."])
    def test_a_redacted_history_is_accepted(self, api, pattern):
        policy = ctxhealth.ContextPolicy(patterns={"own": pattern})
        pack = ContextPack(model=model_of(api), token_budget=80_000, policy=policy)
        marked = {"type": "text", "text": f"The text of {KEY}", "cache_control": {"type": "ephemeral"}}
        pack.add_messages([{"role": "developer", "content": "Count."}, {"role": "user", "content": [marked]}, *HISTORY])
        compiled = pack.compile(task=TASK)
        with Loopback(["Yes."]) as server:
            self.send(server, api, compiled)

        [request] = server.requests
        assert not any(text in request.text for text in (KEY, *(["nine"] if re.search(pattern, "nine") else [])))
        assert "[secret:own:" in request.text
        assert linked() == [(0, compiled.id)]

    def test_an_image_in_the_last_message_arrives(self, api):
        if not self.images:
            with pytest.raises(ctxhealth.InputError, match="inputs are text"):
                self.send(None, api, full_pack())
            return
        pack = ContextPack(model=model_of(api), token_budget=8_000)
        pack.add(name="question", content="What is this?", kind="user_message", attachments=[IMAGE])
        compiled = pack.compile()
        with Loopback(["A dot."]) as server:
            self.send(server, api, compiled)

        [request] = server.requests
        assert request.text.count("What is this?") == 1
        assert images_in(request.body) == [dict(self.image_blocks)[api]]
        assert linked() == [(0, compiled.id)]

    def check_hints(self, api, body, compiled):
        """For the formats that give cache hints."""
