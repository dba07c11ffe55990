"""The last reply of a graceful stop, as Messages would send it."""

from __future__ import annotations

import uuid

from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.runtime.clients.sdk import Closing, Json


def message_closing(body: Json, words: str) -> Closing | None:
    has_schema = body.get("output_format") or fields_of(body.get("output_config")).get("format")
    # The caller would hand our words to a parser, or look in them for a tool call.
    if has_schema or tag(fields_of(body.get("tool_choice"))) in ("any", "tool"):
        return None
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    begun: Json = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model", ""),
        "content": [],
        "usage": {"input_tokens": 0, "output_tokens": 0},
        **dict.fromkeys(ending),
    }
    events: list[Json] = [
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": words}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}},
        {"type": "message_stop"},
    ]
    return Closing(begun | ending | {"content": [{"type": "text", "text": words}]}, events)
