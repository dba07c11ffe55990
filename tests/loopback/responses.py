"""OpenAI's POST /v1/responses."""

import time
from collections.abc import Iterator

from loopback.chat import openai_error
from loopback.request import Json, Request, text_of
from loopback.script import Failure, Reply, new_id
from loopback.sse import Event

CALL_PREFIX = "call_"
REQUEST_ID_HEADER = "x-request-id"

# The stream events that carry a piece of the reply.
DELTAS = {
    "reasoning_summary_text.delta": "thinking",
    "output_text.delta": "text",
    "function_call_arguments.delta": "arguments",
}


def read(body: Json, headers: dict[str, str]) -> Request:
    request = Request("responses", body, headers)
    for tool in body.get("tools") or ():
        request.add_tool(tool.get("name") or tool["type"], tool.get("description"), tool.get("parameters"))
    request.add_text(body.get("instructions"))
    in_turn = False
    for item in _input(body):
        kind = item.get("type")
        # This API spreads one assistant turn over a run of items.
        from_model = kind in ("reasoning", "function_call") or item.get("role") == "assistant"
        request.turn += from_model and not in_turn
        in_turn = from_model
        if kind == "function_call":
            request.add_call(item["name"], item["arguments"])
        elif kind == "function_call_output":
            request.add_result(text_of(item["output"]))
        else:
            request.add_text(text_of(item.get("summary")), text_of(item.get("content")))
    return request


def broken_pair(body: Json) -> str | None:
    """Every call has an output somewhere after it. The call may be in history that the provider holds."""
    items = _input(body)
    held = body.get("previous_response_id") or body.get("conversation")
    held = held or any(item.get("type") == "item_reference" for item in items)
    answered: dict[str, bool] = {}
    for item in items:
        if item.get("type") == "function_call":
            answered[item["call_id"]] = False
        elif item.get("type") == "function_call_output":
            if item["call_id"] not in answered and not held:
                return f"No tool call found for function call output with call_id {item['call_id']}."
            answered[item["call_id"]] = True
    waiting = [call_id for call_id, done in answered.items() if not done]
    return f"No tool output found for function call {', '.join(waiting)}." if waiting else None


def error(failure: Failure) -> Json:
    return {"error": openai_error(failure, failure.message_for("responses"))}


def error_event(failure: Failure, position: int) -> Event:
    # The SDK's type wants the fields at the top level, but the SDK only raises on a nested `error`.
    nested = error(failure)
    return Event({**nested["error"], **nested, "type": "error", "sequence_number": position}, "error")


def plain(reply: Reply, request: Request) -> Json:
    body, usage = request.body, reply.usage
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": reply.model,
        "output": list(_output(reply, body)),
        "instructions": body.get("instructions"),
        "previous_response_id": body.get("previous_response_id"),
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "tool_choice": body.get("tool_choice") or "auto",
        "tools": body.get("tools") or [],
        "text": {"format": {"type": "text"}, **(body.get("text") or {})},
        "metadata": body.get("metadata") or {},
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
            "total_tokens": usage.input + usage.output,
        },
    }


def stream(reply: Reply, request: Request) -> Iterator[Event]:
    for position, (kind, fields) in enumerate(_response_events(reply, plain(reply, request))):
        name = f"response.{kind}"
        yield Event({"type": name, "sequence_number": position, **fields}, name, DELTAS.get(kind))


def _input(body: Json) -> list[Json]:
    items = body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _output(reply: Reply, body: Json) -> Iterator[Json]:
    if reply.thinking:
        item = {"id": new_id("rs_"), "type": "reasoning", "summary": [{"type": "summary_text", "text": reply.thinking}]}
        if "reasoning.encrypted_content" in (body.get("include") or ()):
            item["encrypted_content"] = new_id("sealed")
        yield item
    if reply.text is not None:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        yield {"id": new_id("msg_"), "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    for call in reply.calls:
        yield {
            "id": new_id("fc_"),
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments_json,
        }


def _response_events(reply: Reply, response: Json) -> Iterator[tuple[str, Json]]:
    started = {**response, "status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": started}
    yield "in_progress", {"response": started}
    item_events = {"reasoning": _reasoning_events, "message": _message_events, "function_call": _call_events}
    for index, item in enumerate(response["output"]):
        yield from item_events[item["type"]](reply, item, index)
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


def _reasoning_events(reply: Reply, item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"], "output_index": index, "summary_index": 0}
    [part] = item["summary"]
    yield "output_item.added", {"output_index": index, "item": {**item, "summary": []}}
    yield "reasoning_summary_part.added", {**place, "part": {**part, "text": ""}}
    for piece in reply.split(part["text"]):
        yield "reasoning_summary_text.delta", {**place, "delta": piece}
    yield "reasoning_summary_text.done", {**place, "text": part["text"]}
    yield "reasoning_summary_part.done", {**place, "part": part}


def _message_events(reply: Reply, item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"], "output_index": index, "content_index": 0}
    [part] = item["content"]
    yield "output_item.added", {"output_index": index, "item": {**item, "status": "in_progress", "content": []}}
    yield "content_part.added", {**place, "part": {**part, "text": ""}}
    for piece in reply.split(part["text"]):
        yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
    yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
    yield "content_part.done", {**place, "part": part}


def _call_events(reply: Reply, item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place = {"item_id": item["id"], "output_index": index}
    yield "output_item.added", {"output_index": index, "item": {**item, "status": "in_progress", "arguments": ""}}
    for piece in reply.split(item["arguments"]):
        yield "function_call_arguments.delta", {**place, "delta": piece}
    # Older SDKs require the name here.
    yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
