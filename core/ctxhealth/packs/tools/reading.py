"""Tools as files and frameworks hold them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctxhealth.formats.plain import fields_of, tag
from ctxhealth.formats.tools import listed_tools
from ctxhealth.model.errors import InputError
from ctxhealth.text.quoting import quote

# Where the Agents SDK, PydanticAI, LangChain and CrewAI keep the schema that the model is sent.
_SCHEMAS = ("params_json_schema", "parameters_json_schema", "tool_call_schema", "args_schema")


def tools_in(data: object) -> list[Any]:
    """From a JSON value: a list of tools, one tool, an MCP server's answer or a request body."""
    if isinstance(data, dict):
        if "jsonrpc" in data and "error" in data:
            raise InputError(f"the server answered with an error: {quote(tag(fields_of(data['error']), 'message'))}")
        if "jsonrpc" in data:
            data = data.get("result")
        elif "tools" not in data and data.keys() & {"name", "type", "function"}:
            data = [data]
    return listed_tools(data)


def definition_of(tool: object) -> object:
    """A framework's tool as a plain definition, and anything else as it is."""
    if isinstance(tool, Mapping):
        return tool
    holder: Any = getattr(tool, "tool_def", tool)
    schema = next((found for key in _SCHEMAS if (found := getattr(holder, key, None)) is not None), None)
    if schema is None:
        return tool
    parameters = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
    if isinstance(schema, type) and isinstance(parameters, dict):
        # Those of the class repeat the tool's own, and are not sent.
        parameters = {key: value for key, value in parameters.items() if key not in ("title", "description")}
    return {"name": holder.name, "description": holder.description or "", "parameters": parameters}
