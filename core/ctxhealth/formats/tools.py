"""Tool definitions, in any provider's shape or MCP's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ctxhealth.formats.places import each, expected
from ctxhealth.formats.plain import fields_of, plain, tag
from ctxhealth.formats.provider import ProviderFormat
from ctxhealth.formats.residue import Json
from ctxhealth.model.errors import InputError
from ctxhealth.model.format import Format
from ctxhealth.model.step import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def read_tools(tools: object) -> tuple[Tool, ...] | None:
    """None means that the tools are unknown, and an empty tuple that there are none."""
    return None if tools is None else tuple(each("tools", _read_tool, listed_tools(tools)))


def checked_tools(tools: object) -> tuple[Tool, ...] | None:
    """A framework's tool object keeps its schema where we would not count it, and the cap would not hold."""
    found = read_tools(tools)
    for at, tool in enumerate(found or ()):
        if tool.parameters is None and any(key.endswith("schema") for key in tool.raw):
            raise InputError("expected the JSON definition that is sent, got a framework's tool", f"tools[{at}]")
    return found


def listed_tools(tools: object) -> list[Any]:
    """The definitions as they were given, out of a list or of whatever holds one under `tools`."""
    tools = fields_of(tools).get("tools", tools)  # As an MCP server lists them.
    if not isinstance(tools, Iterable) or isinstance(tools, str | bytes | Mapping):
        raise expected("a list of tools", tools, "tools")
    return list(tools)


def is_function(tool: Tool) -> bool:
    """False for a tool that is built into one provider's API."""
    return tool.parameters is not None or tag(tool.raw) in ("", "function")


def write_tool(tool: Tool, format: Format) -> Any:
    """The definition as it was given, or the format's own for a tool that was made by hand."""
    return plain(tool.raw) if tool.raw else _function(tool, format)


def port_tools(tools: Iterable[Tool], format: Format) -> list[Json]:
    """The function tools in another format's shape. Built-in tools belong to one provider, and are left out."""
    return [_function(tool, format) for tool in tools if is_function(tool)]


def _function(tool: Tool, format: Format) -> Json:
    writer = format if isinstance(format, ProviderFormat) else ProviderFormat()
    return writer.encode_tool(tool, plain(tool.parameters or {"type": "object", "properties": {}}))


def _read_tool(given: object) -> Tool:
    if isinstance(given, Tool):
        return given
    raw = plain(given)
    if not isinstance(raw, dict):
        raise expected("a tool definition", given)
    inner = raw.get(tag(raw) or "function")
    definition = inner if isinstance(inner, dict) and "name" not in raw else raw
    # A built-in tool often has only a type.
    built_in = tag(raw) if tag(raw) not in ("function", "custom") else ""
    name = tag(definition, "name") or tag(raw, "server_label") or built_in
    if not name:
        raise expected("the tool's name", definition.get("name"), "name")
    schema = next((definition[key] for key in _SCHEMA_KEYS if isinstance(definition.get(key), dict)), None)
    return Tool(name, tag(definition, "description"), schema, raw)
