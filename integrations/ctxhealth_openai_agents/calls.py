"""A model call, as a span of either API shows it once it is over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from agents.tracing import GenerationSpanData, ResponseSpanData, Span

from ctxhealth.formats.plain import fields_of, tag

CHAT, RESPONSES = FORMATS = "openai-chat", "openai-responses"
# A span's other settings are the client's, such as its address and timeout.
_CHAT_OPTIONS = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "max_tokens", "verbosity", "store"),
    *("tool_choice", "parallel_tool_calls", "top_logprobs", "prompt_cache_retention", "prompt_cache_options"),
)
# The span holds only the input, so the rest of the request is read from the response's echo of it.
_ECHOED_OPTIONS = (
    *("model", "instructions", "previous_response_id", "conversation", "prompt", "temperature", "top_p"),
    *("max_output_tokens", "tool_choice", "parallel_tool_calls", "truncation", "reasoning", "text"),
)


class TracedError(Exception):
    """A span keeps an exception's text, but not its type."""


class Call(NamedTuple):
    """`messages` is None if the span does not show the request."""

    format: str
    messages: Sequence[object] | None
    options: dict[str, Any]
    reply: object = None


def read_call(data: GenerationSpanData | ResponseSpanData) -> Call:
    return _chat_call(data) if isinstance(data, GenerationSpanData) else _responses_call(data)


def error_of(span: Span[Any]) -> TracedError | None:
    if not span.error:
        return None
    detail = (span.error.get("data") or {}).get("error")
    return TracedError(f"{span.error['message']}: {detail}" if detail else span.error["message"])


def _chat_call(data: GenerationSpanData) -> Call:
    options = _present(data.model_config or {}, _CHAT_OPTIONS) | {"model": data.model}
    if data.tools:
        options["tools"] = data.tools
    return Call(CHAT, data.input, options, _chat_reply(data.output[0]) if data.output else None)


def _chat_reply(output: Mapping[str, Any]) -> dict[str, Any]:
    """The SDK rewrites a streamed reply as a response with made-up ids, which no provider would take back."""
    if output.get("object") != "response":
        return _present(output, tuple(output))
    items = output.get("output") or ()
    calls = [
        {"id": item["call_id"], "type": "function", "function": _present(item, ("name", "arguments"))}
        for item in items
        if tag(item) == "function_call"
    ]
    fields = {
        "content": _joined(items, "message", "content", "text"),
        "refusal": _joined(items, "message", "content", "refusal"),
        "reasoning_content": _joined(items, "reasoning", "summary", "text")
        or _joined(items, "reasoning", "content", "text"),
        "tool_calls": calls,
    }
    return {"role": "assistant"} | {key: value for key, value in fields.items() if value}


def _joined(items: Sequence[Mapping[str, Any]], kind: str, holder: str, key: str) -> str:
    return "".join(tag(part, key) for item in items if tag(item) == kind for part in item.get(holder) or ())


def _responses_call(data: ResponseSpanData) -> Call:
    if data.response is None or data.input is None:
        return Call(RESPONSES, None, {})
    echo = fields_of(data.response)
    options = _present(echo, _ECHOED_OPTIONS)
    # Some servers echo an empty list whatever was offered, which would make every tool seem unknown.
    if echo.get("tools"):
        options["tools"] = echo["tools"]
    items: Sequence[object] = [{"role": "user", "content": data.input}] if isinstance(data.input, str) else data.input
    if "previous_response_id" not in options and _only_results(items):
        # The server accepted results without their calls, so it holds a conversation, even if it names none.
        options.setdefault("conversation", {"id": None})
    if isinstance(options.get("instructions"), list):
        # A stored prompt is echoed as the messages that it expands to.
        items = [*options.pop("instructions"), *items]
    return Call(RESPONSES, items, options, {"output": echo.get("output")})


def _only_results(items: Sequence[object]) -> bool:
    return bool(items) and all(tag(fields_of(item)).endswith("_call_output") for item in items)


def _present(fields: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: fields[key] for key in keys if fields.get(key) is not None}
