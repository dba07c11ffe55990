"""OpenAI's POST /v1/chat/completions."""

import time
from collections.abc import Iterator

from loopback.request import Json, Request, text_of
from loopback.script import Call, Failure, Reply, new_id
from loopback.sse import Event

CALL_PREFIX = "call_"
REQUEST_ID_HEADER = "x-request-id"


def read(body: Json, headers: dict[str, str]) -> Request:
    request = Request("chat", body, headers)
    for tool in body.get("tools") or ():
        definition = tool[tool["type"]]
        request.add_tool(definition["name"], definition.get("description"), definition.get("parameters"))
    for message in body["messages"]:
        if message["role"] == "tool":
            request.add_result(text_of(message["content"]))
            continue
        request.turn += message["role"] == "assistant"
        request.add_text(message.get("reasoning_content"), text_of(message.get("content")))
        for call in message.get("tool_calls") or ():
            made = call[call["type"]]
            request.add_call(made["name"], made.get("arguments", made.get("input", "")))
    return request


def broken_pair(body: Json) -> str | None:
    """Every call is answered by the run of tool messages directly after it."""
    waiting: list[str] = []
    for message in body["messages"]:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            if call_id not in waiting:
                return f"A message with role 'tool' must answer a preceding message with 'tool_calls': {call_id}"
            waiting.remove(call_id)
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    if waiting:
        return f"An assistant message with 'tool_calls' must be followed by tool messages for: {', '.join(waiting)}"
    return None


def error(failure: Failure) -> Json:
    return {"error": openai_error(failure, failure.message_for("chat"))}


def openai_error(failure: Failure, message: str) -> Json:
    # The type of a rate limit error names the limit that was hit.
    kind = "server_error" if failure.status >= 500 else "tokens" if failure.status == 429 else "invalid_request_error"
    return {"message": message, "type": kind, "param": None, "code": failure.code}


def error_event(failure: Failure, position: int) -> Event:
    return Event(error(failure))


def plain(reply: Reply, request: Request) -> Json:
    message: Json = {"role": "assistant", "content": reply.text, "refusal": None, "annotations": []}
    if reply.thinking:
        # OpenAI hides thinking in this API; compatible servers put it here.
        message["reasoning_content"] = reply.thinking
    if reply.calls:
        message["tool_calls"] = [_call(call, call.arguments_json) for call in reply.calls]
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
    return {**_envelope(reply, "chat.completion"), "choices": [choice], "usage": _usage(reply)}


def stream(reply: Reply, request: Request) -> Iterator[Event]:
    envelope = _envelope(reply, "chat.completion.chunk")
    include_usage = (request.body.get("stream_options") or {}).get("include_usage")
    if include_usage:
        envelope["usage"] = None

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return {**envelope, "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]}

    yield Event(chunk({"role": "assistant", "content": None if reply.text is None else "", "refusal": None}))
    for piece in reply.split(reply.thinking):
        yield Event(chunk({"reasoning_content": piece}), delta="thinking")
    for piece in reply.split(reply.text):
        yield Event(chunk({"content": piece}), delta="text")
    for index, call in enumerate(reply.calls):
        yield Event(chunk({"tool_calls": [{"index": index, **_call(call, "")}]}))
        for piece in reply.split(call.arguments_json):
            yield Event(chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}), delta="arguments")
    yield Event(chunk({}, _finish_reason(reply)))
    if include_usage:
        yield Event({**envelope, "choices": [], "usage": _usage(reply)})
    yield Event("[DONE]")


def _envelope(reply: Reply, kind: str) -> Json:
    return {"id": new_id("chatcmpl-"), "object": kind, "created": int(time.time()), "model": reply.model}


def _call(call: Call, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish_reason(reply: Reply) -> str:
    return "tool_calls" if reply.calls else "stop"


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
        "completion_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
    }
