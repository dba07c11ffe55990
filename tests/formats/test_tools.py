"""Tool definitions."""

import pytest

from ctxhealth.formats.tools import read_tools
from ctxhealth.model.errors import InputError
from ctxhealth.model.step import Tool

SCHEMA = {"type": "object"}
NAMED = {"name": "f", "description": "F"}


@pytest.mark.parametrize(
    "raw",
    [
        {"type": "function", "function": {**NAMED, "parameters": SCHEMA}},
        {"type": "function", **NAMED, "parameters": SCHEMA},
        {**NAMED, "input_schema": SCHEMA},
        {**NAMED, "inputSchema": SCHEMA},
    ],
)
def test_every_shape_gives_the_same_tool(raw):
    assert read_tools([raw]) == read_tools({"tools": [raw]}) == (Tool("f", "F", SCHEMA, raw),)


def test_tools_without_a_schema_have_names():
    tools = [{"type": "web_search"}, {"type": "bash_1", "name": "bash"}, {"type": "custom", "custom": NAMED}, Tool("g")]
    assert [tool.name for tool in read_tools(tools)] == ["web_search", "bash", "f", "g"]


def test_unknown_is_not_empty():
    assert (read_tools(None), read_tools([])) == (None, ())


@pytest.mark.parametrize("tools", ["f", 3, NAMED, [3], [{"type": "function", "function": {}}]])
def test_what_is_not_a_list_of_tools_is_an_error(tools):
    with pytest.raises(InputError, match=r"^tools"):
        read_tools(tools)
