"""Anthropic's POST /v1/messages."""

import json
from collections.abc import Iterator
from itertools import groupby, takewhile

from loopback.request import Json, Request, text_of
from loopback.script import Call, Failure, Reply, new_id
from loopback.sse import Event

CALL_PREFIX = "toolu_"
REQUEST_ID_HEADER = "request-id"

ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# The delta types that carry a piece of the reply.
DELTAS = {"thinking_delta": "thinking", "text_delta": "text", "input_json_delta": "arguments"}


def read(body: Json, headers: dict[str, str]) -> Request:
    request = Request("anthropic", body, headers)
    for tool in body.get("tools") or ():
        request.add_tool(tool.get("name") or tool["type"], tool.get("description"), tool.get("input_schema"))
    request.add_text(text_of(body.get("system")))
    for role, blocks in _turns(body):
        request.turn += role == "assistant"
        for block in blocks:
            if block["type"] == "tool_use":
                request.add_call(block["name"], block["input"])
            elif block["type"] == "tool_result":
                request.add_result(text_of(block.get("content")))
            else:
                request.add_text(block.get("thinking"), block.get("text"))
    return request


def broken_pair(body: Json) -> str | None:
    """Every call is answered at the very start of the next turn, and call ids do not repeat."""
    continues_thread = (body.get("thread") or {}).get("type") == "continue"
    seen: set[str] = set()
    waiting: list[str] = []
    for position, (_, blocks) in enumerate(_turns(body)):
        leading = [block["tool_use_id"] for block in takewhile(lambda block: block["type"] == "tool_result", blocks)]
        if missing := [call_id for call_id in waiting if call_id not in leading]:
            return _unanswered(missing)
        # The calls that the first turn answers are in the thread that the provider holds.
        if not (continues_thread and position == 0):
            for call_id in (block["tool_use_id"] for block in blocks if block["type"] == "tool_result"):
                if call_id not in waiting:
                    return f"unexpected `tool_use_id` found in `tool_result` blocks: {call_id}"
                waiting.remove(call_id)
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in waiting:
            if call_id in seen:
                return f"`tool_use` ids must be unique: {call_id}"
            seen.add(call_id)
    return _unanswered(waiting) if waiting else None


def error(failure: Failure) -> Json:
    kind = ERROR_TYPES.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message_for("anthropic")}}


def error_event(failure: Failure, position: int) -> Event:
    return Event(error(failure), "error")


def plain(reply: Reply, request: Request) -> Json:
    content: list[Json] = []
    if reply.thinking:
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": new_id("signed")})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [{"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call)} for call in reply.calls]
    return {**_envelope(reply), "content": content, **_stop(reply), "usage": _usage(reply)}


def stream(reply: Reply, request: Request) -> Iterator[Event]:
    usage = _usage(reply)
    # The opening event has a token or so of output: a client that stops reading usage here gets it wrong.
    opening = {**usage, "output_tokens": min(1, usage["output_tokens"])}
    started = {**_envelope(reply), "content": [], "stop_reason": None, "stop_sequence": None, "usage": opening}
    yield _event("message_start", message=started)
    yield _event("ping")
    for index, (block, deltas) in enumerate(_streamed_blocks(reply)):
        yield _event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    yield _event("message_delta", delta=_stop(reply), usage=usage)
    yield _event("message_stop")


def _turns(body: Json) -> Iterator[tuple[str, list[Json]]]:
    """The provider joins neighbouring messages of one role before it applies its rules."""
    for role, messages in groupby(body["messages"], key=lambda message: message["role"]):
        blocks: list[Json] = []
        for message in messages:
            content = message["content"]
            blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
        yield role, blocks


def _unanswered(call_ids: list[str]) -> str:
    return f"`tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(call_ids)}"


def _input(call: Call) -> Json:
    try:
        return json.loads(call.arguments_json or "{}")
    except ValueError as problem:
        raise ValueError(f"Anthropic can carry broken arguments only in a stream: {call}") from problem


def _streamed_blocks(reply: Reply) -> Iterator[tuple[Json, list[Json]]]:
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in reply.split(reply.thinking)]
        signature = {"type": "signature_delta", "signature": new_id("signed")}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    if reply.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in reply.split(reply.text)]
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in reply.split(call.arguments_json)]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas


def _event(name: str, **fields: object) -> Event:
    data: Json = {"type": name, **fields}
    return Event(data, name, DELTAS.get(data.get("delta", {}).get("type")))


def _envelope(reply: Reply) -> Json:
    return {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": reply.model}


def _stop(reply: Reply) -> Json:
    return {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "input_tokens": usage.input - usage.cached - usage.cache_write,
        "cache_read_input_tokens": usage.cached,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
    }
