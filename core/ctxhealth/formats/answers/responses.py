"""A reply as Responses would send it."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterator

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.replies import Reply
from ctxhealth.formats.residue import Json
from ctxhealth.formats.responses import ResponsesFormat
from ctxhealth.model.step import Usage

_BEGUN = {"status": "in_progress"}


def responses_answer(body: Json, reply: Reply) -> Answer:
    items = [_output(item) for item in ResponsesFormat().encode([reply.message] if reply.message else [])["input"]]
    response = {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "model": reply.model or "",
        "status": "completed",
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(reply.usage),
    }
    events: list[tuple[str, Json]] = [("created", {"response": response | _BEGUN | {"output": [], "usage": None}})]
    for index, item in enumerate(items):
        events += [(kind, {"output_index": index, **rest}) for kind, rest in _events(item)]
    events.append(("completed", {"response": response}))
    return Answer(
        response, [{"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in enumerate(events)]
    )


def _output(item: Json) -> Json:
    """An input item, with the keys that only an output item must have."""
    kind = item.get("type", "message")
    if kind == "function_call":
        return {"status": "completed", **item, "id": item.get("id") or f"fc_{uuid.uuid4().hex}"}
    if kind != "message":
        return item
    content = item.get("content") or []
    blocks = [{"type": "output_text", "text": content}] if isinstance(content, str) else content
    blocks = [{"annotations": [], "logprobs": [], **block} if "text" in block else block for block in blocks]
    return {"id": f"msg_{uuid.uuid4().hex}", "type": kind, "status": "completed", **item, "content": blocks}


def _events(item: Json) -> Iterator[tuple[str, Json]]:
    within = {"item_id": item.get("id")}
    if item["type"] == "message":
        yield "output_item.added", {"item": item | _BEGUN | {"content": []}}
        for index, part in enumerate(item["content"]):
            place, key = within | {"content_index": index}, "text" if "text" in part else "refusal"
            yield "content_part.added", place | {"part": part | {key: ""}}
            yield f"{part['type']}.delta", place | {"delta": part.get(key), "logprobs": []}
            yield f"{part['type']}.done", place | {key: part.get(key), "logprobs": []}
            yield "content_part.done", place | {"part": part}
    elif item["type"] == "function_call":
        yield "output_item.added", {"item": item | _BEGUN | {"arguments": ""}}
        yield "function_call_arguments.delta", within | {"delta": item["arguments"]}
        yield "function_call_arguments.done", within | {"name": item["name"], "arguments": item["arguments"]}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _usage(usage: Usage) -> Json | None:
    if usage == Usage():
        return None
    sent, written = usage.input_tokens or 0, usage.output_tokens or 0
    cache = {"cached_tokens": usage.cached_tokens or 0, "cache_write_tokens": usage.cache_write_tokens or 0}
    return {
        "input_tokens": sent,
        "input_tokens_details": cache,
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": sent + written,
    }
