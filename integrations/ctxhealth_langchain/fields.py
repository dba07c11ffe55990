"""What a LangChain message or call sends to the provider, without what stays in the process."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import ToolMessage

from ctxhealth.runtime.snapshots import mirror_of

_SENT = ("content", "name", "role", "tool_calls", "invalid_tool_calls", "tool_call_id", "additional_kwargs")
_TYPES = {"AIMessageChunk": "ai", "HumanMessageChunk": "human", "ToolMessageChunk": "tool"}
# LangChain's own bookkeeping among a call's parameters, and settings of the client that no model sees.
_NOT_SENT = frozenset(
    {"_type", "model_name", "model_id", "model_kwargs", "max_retries", "default_headers", "extra_headers"}
    | {"extra_query", "timeout", "request_timeout", "default_request_timeout", "stream", "streaming", "stream_usage"}
)


def freeze(message: Any) -> tuple[object, dict[str, Any]]:
    """The mirror shares the fields that are not sent, such as a tool's artifact, which may be large."""
    mirror = message.__dict__.copy()
    for key in _SENT:
        if key in mirror:
            mirror[key] = mirror_of(mirror[key])
    return mirror, sent_fields(mirror)


def sent_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Copies none of the values."""
    sent = {"type": _TYPES.get(fields["type"], fields["type"]), "content": fields["content"]}
    for key in _SENT:
        if value := fields.get(key):
            sent[key] = value
    if fields.get("status") == "error":
        sent["status"] = "error"
    return sent


def billed_usage(reply: object, details: Mapping[str, Any]) -> object:
    usage = getattr(reply, "usage_metadata", None) or details.get("token_usage")
    # LangChain's own cache marks a hit so, and leaves the counts of the call that filled it.
    if isinstance(usage, dict) and usage.get("total_cost") == 0:
        return {"input_tokens": 0, "output_tokens": 0}
    return usage


def request_options(params: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A call's parameters as the keys of a request body."""
    options = {
        key: _schema(value) if isinstance(value, type) else value
        for key, value in {**(params.get("model_kwargs") or {}), **params}.items()
        if value is not None and value != {} and key not in _NOT_SENT and not key.startswith("ls_")
    }
    options["model"] = metadata.get("ls_model_name") or params.get("model") or params.get("model_name")
    return options


def tool_output(output: object, call_id: str | None) -> object:
    """A tool may wrap its result in LangGraph commands, beside other messages and changes of state."""
    items = output if isinstance(output, list) else [output]
    if not items or not all(isinstance(item, ToolMessage) or _is_command(item) for item in items):
        return output
    for message in reversed([message for item in items for message in _messages_in(item)]):
        if isinstance(message, ToolMessage) and call_id in (None, message.tool_call_id):
            return sent_fields(vars(message))
        if isinstance(message, dict) and call_id and message.get("tool_call_id") == call_id:
            return message
    return ""


def _is_command(item: object) -> bool:
    """By its class's name, since LangGraph need not be installed."""
    return any(kind.__name__ == "Command" and kind.__module__.startswith("langgraph") for kind in type(item).__mro__)


def _messages_in(item: Any) -> Iterator[object]:
    update = item if isinstance(item, ToolMessage) else item.update
    if not isinstance(update, ToolMessage | list):
        # A graph's state is a dict or an object, and may keep its messages under any key.
        update = list((update if isinstance(update, dict) else getattr(update, "__dict__", {})).values())
    for value in update if isinstance(update, list) else [update]:
        yield from value if isinstance(value, list | tuple) else [value]


@functools.lru_cache(maxsize=64)
def _schema(kind: Any) -> object:
    """A class given as the format of a structured reply goes out as its JSON Schema."""
    try:
        return kind.model_json_schema()
    except Exception:
        return kind.__name__
