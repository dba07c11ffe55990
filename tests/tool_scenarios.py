"""What the budgeter must do with any framework's tools."""

from ctxhealth import MCPToolBudgeter


def look_up(invoice_number: str) -> str:
    """Finds a record."""
    return invoice_number


def assert_schema_is_read(tool):
    bare = {"name": "look_up_record", "description": "Finds a record."}
    budgeter = MCPToolBudgeter([bare, tool], tokenizer="estimate")
    [selected] = budgeter.select_tools("Where is the invoice?").tools
    assert selected is tool
    without, with_schema = budgeter.audit().tools
    assert with_schema.tokens > without.tokens + 10
