"""What a LangChain message or call sends to the provider, without what stays in the process."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctxhealth.runtime.snapshots import mirror_of

_SENT = ("content", "name", "role", "tool_calls", "invalid_tool_calls", "tool_call_id", "additional_kwargs")
_TYPES = {"AIMessageChunk": "ai", "HumanMessageChunk": "human", "ToolMessageChunk": "tool"}
# LangChain's own bookkeeping among a call's parameters, and settings of the client that no model sees.
_NOT_SENT = frozenset({"_type", "model_name", "model_id", "default_headers", "extra_headers", "max_retries"})


def freeze(message: Any) -> tuple[object, dict[str, Any]]:
    """The mirror shares the fields that are not sent, such as a tool's artifact, which may be large."""
    fields = vars(message)
    copied = {key: mirror_of(fields[key]) for key in _SENT if key in fields}
    sent = {key: value for key, value in copied.items() if value or key == "content"}
    sent["type"] = _TYPES.get(fields["type"], fields["type"])
    if fields.get("status") == "error":
        sent["status"] = "error"
    return fields | copied, sent


def request_options(params: Mapping[str, Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A call's parameters as the keys of a request body."""
    options = {
        key: value
        for key, value in params.items()
        if value is not None and key not in _NOT_SENT and not key.startswith("ls_")
    }
    options["model"] = metadata.get("ls_model_name") or params.get("model") or params.get("model_name")
    return options
