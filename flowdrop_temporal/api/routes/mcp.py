"""The route `/mcp`. It checks access like any other, and hands the request to the MCP server."""

import asyncio
from importlib import import_module

from fastapi import APIRouter, Response

from flowdrop_temporal.api.access import Launcher, Runs
from flowdrop_temporal.api.envelope import reply
from flowdrop_temporal.api.mcp.tools import WorkflowTools
from flowdrop_temporal.api.store.folder import Folder

router = APIRouter(include_in_schema=False)

_METHODS = ["GET", "POST", "DELETE"]


# Both spellings are served, since a redirect would lose a prefix that a proxy strips.
@router.api_route("/mcp", methods=_METHODS)
@router.api_route("/mcp/", methods=_METHODS)
async def mcp(caller: Launcher, flowdrop: Runs, folder: Folder) -> Response:
    try:
        # The first import takes a second, for which other requests must not stand still.
        await asyncio.to_thread(import_module, "flowdrop_temporal.api.mcp.server")
    except ImportError:
        # In JSON-RPC's form, as that is what an MCP client shows to its user.
        message = "This server lacks the extra agents: pip install 'flowdrop-temporal[agents]'"
        error = {"code": -32603, "message": message}
        return reply({"jsonrpc": "2.0", "id": None, "error": error}, 501)
    from flowdrop_temporal.api.mcp.server import McpExchange

    return McpExchange(WorkflowTools(flowdrop, folder, caller))
