"""What the SDK hands to a filter or a model, as the options of a request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from agents import FunctionTool, Handoff, Model
from agents.models import get_default_model

from ctxhealth.formats.plain import fields_of, tag


def name_of(model: str | Model | None) -> str | None:
    name = get_default_model() if model is None else model if isinstance(model, str) else getattr(model, "model", None)
    return name if isinstance(name, str) else None


def schemas_of(tools: Iterable[object]) -> list[dict[str, Any]]:
    """Of function tools and handoffs. A hosted tool's definition is the provider's."""
    found = []
    for tool in tools:
        if isinstance(tool, FunctionTool):
            found.append((tool.name, tool.description, tool.params_json_schema))
        elif isinstance(tool, Handoff):
            found.append((tool.tool_name, tool.tool_description, tool.input_json_schema))
    return [{"type": "function", "name": name, "description": text, "parameters": rest} for name, text, rest in found]


def continues_on_server(items: Sequence[object]) -> bool:
    """A filter is not told of `previous_response_id`. Tool results with no reply before them give it away."""
    kinds = {tag(fields, "role") or tag(fields) for fields in map(fields_of, items)}
    has_reply = any(kind == "assistant" or kind.endswith("_call") for kind in kinds)
    return not has_reply and any(kind.endswith("_call_output") for kind in kinds)


def present(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}
