"""The node that offers an MCP server's tools to a model, and its part that lists them."""

from typing import Annotated, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.nodes.builtin.ports import Setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.mcp import results

LIST_EXECUTOR = "flowdrop_temporal:mcp_list"

_FROM_A_CALL = Port(configurable=False)


@node(
    executor="flowdrop_temporal:mcp_tools",
    label="MCP tools",
    category="agents",
    tool_role="supplies",
    parts={"list": LIST_EXECUTOR},
    side_effects=True,
    at_most_once=True,  # few servers would know a repeated call for what it is
)
async def mcp_tools(
    context: Context,
    server: Setting[str],
    only: Setting[list[str]] = [],
    prefix: Setting[str] = "",
    timeout: Setting[Annotated[float, Field(gt=0, le=3000)]] = 300,
    name: Annotated[str, _FROM_A_CALL] = "",
    arguments: Annotated[JsonObject, _FROM_A_CALL] = {},
) -> str:
    """Offers the tools of an MCP server that is listed in `FLOWDROP_MCP_SERVERS`."""
    tool, key = name.removeprefix(prefix), context.idempotency_key
    if only and tool not in only:
        raise NodeError(f"{tool!r} is not among the tools in `only`", code="unknown_mcp_tool")
    result = await context.mcp_servers.ask(
        server, context.secrets, lambda connection: connection.call(tool, arguments, timeout, key)
    )
    # Masked first, or the cut could leave the beginning of a secret.
    text = results.cut(context.secrets.scrub(results.text_of(result)))
    if result["isError"]:
        raise NodeError(text or "the tool failed, and gave no reason", code="mcp_tool_error")
    return text or "The tool succeeded, and gave no content."


class Listing(TypedDict):
    tools: list[JsonObject]


@node(executor=LIST_EXECUTOR, enabled=False, max_retries=2, retry_backoff=1)
async def mcp_list(
    context: Context, server: Setting[str], only: Setting[list[str]] = [], prefix: Setting[str] = ""
) -> Listing:
    """Lists the tools of an MCP server."""
    listed = await context.mcp_servers.ask(server, context.secrets, lambda each: each.tools())
    tools = {each["name"]: each for each in listed}
    if missing := [name for name in only if name not in tools]:
        message = f"the MCP server {server!r} has no tool {missing[0]!r}, only: {', '.join(tools)}"
        raise NodeError(message, code="unknown_mcp_tool")
    return Listing(
        tools=[
            {
                "name": prefix + name,
                "description": each["description"] or each["title"] or "",
                "parameters": _parameters(each["inputSchema"]),
            }
            for name, each in tools.items()
            if name in only or not only
        ]
    )


def _parameters(schema: JsonObject) -> JsonObject:
    """Some servers write null for no `properties`, or leave out that key, which OpenAI asks for."""
    return {"properties": {}} | {key: each for key, each in schema.items() if each is not None}
