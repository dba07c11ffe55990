"""The last reply of a graceful stop, as Chat Completions and Responses would send it."""

from __future__ import annotations

import time
import uuid

from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.runtime.clients.sdk import Closing, Json


def chat_closing(body: Json, words: str) -> Closing | None:
    if _forbids_text(body.get("tool_choice") or body.get("function_call"), body.get("response_format")):
        return None
    envelope = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body.get("model", "")}
    message = {"role": "assistant", "content": words}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

    def choices(**fields: object) -> list[Json]:
        return [{"index": index, "logprobs": None, **fields} for index in range(body.get("n") or 1)]

    chunk = envelope | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": choices(delta=message, finish_reason=None)},
        chunk | {"choices": choices(delta={}, finish_reason="stop")},
    ]
    if fields_of(body.get("stream_options")).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": choices(message=message, finish_reason="stop"), "usage": usage}
    return Closing(envelope | whole, events)


def responses_closing(body: Json, words: str) -> Closing | None:
    if _forbids_text(body.get("tool_choice"), fields_of(body.get("text")).get("format")):
        return None
    part = {"type": "output_text", "text": words, "annotations": [], "logprobs": []}
    item = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
    response = {
        "id": f"resp_{uuid.uuid4().hex}",
        "object": "response",
        "created_at": int(time.time()),
        "model": body.get("model", ""),
        "status": "completed",
        "output": [item],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 0,
        },
    }
    begun, within = {"status": "in_progress"}, {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: dict[str, Json] = {
        "created": {"response": response | begun | {"output": [], "usage": None}},
        "output_item.added": {"output_index": 0, "item": item | begun | {"content": []}},
        "content_part.added": within | {"part": part | {"text": ""}},
        "output_text.delta": within | {"delta": words, "logprobs": []},
        "output_text.done": within | {"text": words, "logprobs": []},
        "content_part.done": within | {"part": part},
        "output_item.done": {"output_index": 0, "item": item},
        "completed": {"response": response},
    }
    numbered = enumerate(events.items())
    return Closing(
        response, [{"type": f"response.{kind}", "sequence_number": n, **rest} for n, (kind, rest) in numbered]
    )


def _forbids_text(choice: object, format: object) -> bool:
    """The caller would hand our words to a parser, or look in them for a tool call."""
    fields = fields_of(choice)
    if tag(fields) == "allowed_tools":
        choice = fields.get("mode") or fields_of(fields.get("allowed_tools")).get("mode")
    return choice not in (None, "auto", "none") or tag(fields_of(format)) not in ("", "text")
