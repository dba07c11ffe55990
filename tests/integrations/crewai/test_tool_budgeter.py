from crewai.tools import tool

from tool_scenarios import assert_schema_is_read, look_up


def test_a_tools_schema_is_counted_and_ranked():
    assert_schema_is_read(tool(look_up))
