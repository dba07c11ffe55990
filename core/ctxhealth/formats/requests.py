"""A recorded call's tools and parameters, for a request of our own to any provider."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ctxhealth.formats.detection import find_format
from ctxhealth.formats.plain import fields_of, plain, tag
from ctxhealth.formats.tools import port_tools
from ctxhealth.model.step import Tool

CHAT, RESPONSES, ANTHROPIC = "openai-chat", "openai-responses", "anthropic"
LIMIT_KEYS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Only what shapes the answer. Streaming, ids of server-held history and a framework's own keys are not among them.
_SHAPING = {
    CHAT: ("seed", "stop", "frequency_penalty", "presence_penalty", "reasoning_effort", "response_format"),
    RESPONSES: ("reasoning", "text", "include", "store"),
    ANTHROPIC: ("top_k", "stop_sequences", "thinking", "output_config"),
}


def output_limit(params: Mapping[str, Any]) -> int | None:
    return next((limit for key in LIMIT_KEYS if type(limit := params.get(key)) is int and limit > 0), None)


def request_settings(tools: Iterable[Tool], params: Mapping[str, Any], format: str, *, native: bool) -> dict[str, Any]:
    """A body's keys other than the model and the messages. `native` says that the call was made in this format."""
    keys = ("temperature", "top_p", *_SHAPING[format])
    body = {key: plain(params[key]) for key in keys if params.get(key) is not None}
    # A framework may keep a bare schema here, which it wraps only when sending.
    if tag(fields_of(body.get("response_format"))) not in ("text", "json_object", "json_schema"):
        body.pop("response_format", None)
    if limit := output_limit(params):
        # Many compatible servers know only the older name, and OpenAI's reasoning models only the newer.
        chat_key = "max_tokens" if native and "max_tokens" in params else "max_completion_tokens"
        body[{CHAT: chat_key, RESPONSES: "max_output_tokens", ANTHROPIC: "max_tokens"}[format]] = limit
    if written := [each for tool in tools for each in _written(tool, format, native)]:
        body["tools"] = written
        if choice := _tool_choice(params.get("tool_choice"), format):
            body["tool_choice"] = choice
        if format != ANTHROPIC and isinstance(params.get("parallel_tool_calls"), bool):
            body["parallel_tool_calls"] = params["parallel_tool_calls"]
    return body


def _written(tool: Tool, format: str, native: bool) -> list[Any]:
    raw = tool.raw
    if "function" in raw:
        fits = format == CHAT and "type" in raw
    elif "input_schema" in raw:
        fits = format == ANTHROPIC
    elif tag(raw) == "function":
        fits = format == RESPONSES
    else:
        fits = native and bool(tag(raw))
    return [plain(raw)] if fits else port_tools([tool], find_format(format))


def _tool_choice(given: object, format: str) -> object:
    fields = fields_of(given)
    mode = given if isinstance(given, str) else tag(fields)
    if name := tag(fields, "name") or tag(fields_of(fields.get("function")), "name"):
        return {
            CHAT: {"type": "function", "function": {"name": name}},
            RESPONSES: {"type": "function", "name": name},
            ANTHROPIC: {"type": "tool", "name": name},
        }[format]
    if mode in ("required", "any"):
        return {"type": "any"} if format == ANTHROPIC else "required"
    if mode in ("auto", "none"):
        return {"type": mode} if format == ANTHROPIC else mode
    return None
