"""A reply as Messages would send it."""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.anthropic import AnthropicFormat
from ctxhealth.formats.replies import Reply
from ctxhealth.formats.residue import Json, as_text
from ctxhealth.model.message import Message
from ctxhealth.model.parts import Text
from ctxhealth.model.step import Usage

# The fields of each kind of block that a stream sends in deltas.
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


def message_answer(body: Json, reply: Reply) -> Answer:
    blocks, usage = _blocks(reply.message), _usage(reply.usage)
    calls = any(block.get("type") == "tool_use" for block in blocks)
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    begun: Json = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": reply.model or "",
        "content": [],
        "usage": usage | {"output_tokens": 0},
        **dict.fromkeys(ending),
    }
    events: list[Json] = [
        {"type": "message_start", "message": begun},
        *({"index": index, **event} for index, block in enumerate(blocks) for event in _events(block)),
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]
    return Answer(begun | ending | {"content": blocks, "usage": usage}, events)


def _blocks(message: Message | None) -> list[Json]:
    # A last assistant message would be written as a prefill, without its trailing white space.
    *turns, _ = AnthropicFormat().encode([*filter(None, [message]), Message("user", (Text("."),))])["messages"]
    content = turns[-1]["content"] if turns else None
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _events(block: Json) -> Iterator[Json]:
    keys = _STREAMED.get(block.get("type", ""), ())
    start = block | dict.fromkeys(keys, "")
    deltas = [{"type": f"{key}_delta", key: block.get(key, "")} for key in keys]
    if "input" in block:
        start["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": as_text(block["input"])})
    yield {"type": "content_block_start", "content_block": start}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}


def _usage(usage: Usage) -> Json:
    """The clients need counts, so unknown ones go out as zero. Here the input count leaves out the cache."""
    cache = {"cache_read_input_tokens": usage.cached_tokens, "cache_creation_input_tokens": usage.cache_write_tokens}
    known = {name: count for name, count in cache.items() if count is not None}
    sent = max((usage.input_tokens or 0) - sum(known.values()), 0)
    return {"input_tokens": sent, "output_tokens": usage.output_tokens or 0, **known}
