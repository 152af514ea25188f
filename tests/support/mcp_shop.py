"""An MCP server as people write one with the official package. As a program, it speaks stdio."""

import asyncio
import os
from contextlib import asynccontextmanager

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def new_server():
    server, refunds = MCPServer("shop", log_level="WARNING"), []

    @server.tool()
    def find_order(order: int) -> dict[str, int]:
        """Looks an order up."""
        if order == 404:
            raise ToolError("there is no order 404")
        return {"order": order, "total": 20}

    @server.tool()
    def refund(order: int) -> str:
        refunds.append(order)
        return f"refund {len(refunds)} of order {order}, by {os.environ['SHOP_KEY']}"

    @server.tool()
    def close_shop() -> None:
        raise AssertionError("no workflow offers this tool")

    return server


@asynccontextmanager
async def started(app):
    """Hold its lifespan in a task, since pytest begins and ends a fixture in different ones."""
    begun, over = asyncio.Event(), asyncio.Event()

    async def hold():
        async with app.router.lifespan_context(app):
            begun.set()
            await over.wait()

    holder = asyncio.create_task(hold())
    await begun.wait()
    try:
        yield
    finally:
        over.set()
        await holder


if __name__ == "__main__":
    new_server().run()
