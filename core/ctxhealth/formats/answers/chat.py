"""A reply as Chat Completions would send it."""

from __future__ import annotations

import time
import uuid

from ctxhealth.formats.answers.answer import Answer
from ctxhealth.formats.chat import ChatFormat
from ctxhealth.formats.plain import fields_of
from ctxhealth.formats.replies import Reply
from ctxhealth.formats.residue import Json
from ctxhealth.model.step import Usage


def chat_answer(body: Json, reply: Reply) -> Answer:
    envelope = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": reply.model or ""}
    message, usage = _message(reply), _usage(reply.usage)
    calls = [{"index": index, **call} for index, call in enumerate(message.get("tool_calls") or ())]
    reason = "tool_calls" if calls else "function_call" if message.get("function_call") else "stop"

    def choices(**fields: object) -> list[Json]:
        return [{"index": index, "logprobs": None, **fields} for index in range(body.get("n") or 1)]

    chunk = envelope | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": choices(delta=message | ({"tool_calls": calls} if calls else {}), finish_reason=None)},
        chunk | {"choices": choices(delta={}, finish_reason=reason)},
    ]
    if usage and fields_of(body.get("stream_options")).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": choices(message=message, finish_reason=reason), "usage": usage}
    return Answer(envelope | whole, events)


def _message(reply: Reply) -> Json:
    items = ChatFormat().encode([reply.message])["messages"] if reply.message else []
    message: Json = (
        {"content": None, **items[-1], "role": "assistant"} if items else {"role": "assistant", "content": ""}
    )
    # Only a request may hold a list of blocks.
    if reply.message and isinstance(message["content"], list):
        message["content"] = reply.message.text
    return message


def _usage(usage: Usage) -> Json | None:
    if usage == Usage():
        return None
    sent, written = usage.input_tokens or 0, usage.output_tokens or 0
    cache = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
    details = {name: count for name, count in cache.items() if count is not None}
    counts: Json = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    return counts | ({"prompt_tokens_details": details} if details else {})
