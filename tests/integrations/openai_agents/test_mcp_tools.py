"""The MCP SDK, which the Agents SDK brings, lists tools from a real server in this process."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from ctxhealth import MCPToolBudgeter


def test_a_servers_listing_is_audited_and_selected_from():
    server = MCPServer("office")

    @server.tool(annotations=ToolAnnotations(destructive_hint=True))
    def reset(device: str) -> str:
        """Back to factory settings."""

    @server.tool()
    def forecast(postcode: str) -> str:
        """The weather."""

    async def listing():
        async with Client(server) as client:
            return await client.list_tools()

    listed = asyncio.run(listing())
    budgeter = MCPToolBudgeter(listed, tokenizer="estimate")
    assert budgeter.select_tools("what about my postcode?").tools == [listed.tools[1]]
    assert budgeter.audit().risky == ["reset"]
