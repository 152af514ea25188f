"""Speaks MCP's streamable HTTP, with the official package."""

from typing import Any

from fastapi import Response
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from flowdrop_temporal.api.bodies import MAX_VALUE_BODY_BYTES
from flowdrop_temporal.api.envelope import public_message
from flowdrop_temporal.api.mcp.tools import UnknownToolError, WorkflowTools
from flowdrop_temporal.api.routes.system import SERVICE, VERSION
from flowdrop_temporal.core.errors import FlowDropError
from flowdrop_temporal.nodes.mcp.wire import IDEMPOTENCY_KEY, sendable


class McpExchange(Response):
    """Answers one request with a server of its own.

    So nothing is kept between requests, and nothing needs the lifespan that a mounted application
    does not get.
    """

    def __init__(self, tools: WorkflowTools) -> None:
        super().__init__()
        self._tools = tools

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = Server(
            SERVICE,
            version=VERSION,
            on_list_tools=self._list,
            on_call_tool=self._call,
            get_tool_input_schema=lambda _: None,  # or each call would list all tools first
        )
        transport = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=True,
            json_cancel_on_disconnect=True,  # that ends our wait, and not the run
            max_request_body_size=MAX_VALUE_BODY_BYTES,
        )
        async with transport.run():
            await transport.handle_request(scope, receive, send)

    async def _list(self, _: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        try:
            listed = sendable(await self._tools.listed())
        except FlowDropError as error:
            raise MCPError(types.INTERNAL_ERROR, public_message(error)) from None
        return types.ListToolsResult(tools=[types.Tool.model_validate(each) for each in listed])

    async def _call(
        self, _: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        given = dict(call.meta or {}).get(IDEMPOTENCY_KEY)
        key = None if given is None else str(given)
        try:
            answer = await self._tools.call(call.name, call.arguments or {}, key)
        except UnknownToolError as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except FlowDropError as error:
            refusal = types.TextContent(text=public_message(error))
            return types.CallToolResult(content=[refusal], is_error=True)
        return types.CallToolResult(
            content=[types.TextContent(text=sendable(answer.text))],
            structured_content=sendable(answer.data),
            is_error=answer.is_error,
        )
