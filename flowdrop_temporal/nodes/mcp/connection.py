"""One connection to one server, and what its failures mean."""

import asyncio
import contextvars
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.mcp_config import McpServer
from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.nodes.mcp import transports
from flowdrop_temporal.nodes.mcp.wire import IDEMPOTENCY_KEY, sendable
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets

logger = logging.getLogger(__name__)

T = TypeVar("T")

CONNECT_SECONDS = 120
"""For a start or a list. `npx` and `uvx` download their server when they first run it."""

PROBE_SECONDS = CLOSE_SECONDS = 10
MAX_TOOLS = 2000

_IN_DOUBT = "The call may have had effect"


class StaleError(NodeError):
    """The server did not take the request, which can be sent again on a new connection."""

    code = "mcp_unavailable"


class Connection:
    """A task of its own holds it open, since it outlives the job that first needed it."""

    def __init__(self, name: str, server: McpServer, secrets: Secrets, proxy: str | None) -> None:
        self._name, self._server, self._secrets = f"the MCP server {name!r}", server, secrets
        self._log: deque[str] = deque(maxlen=3)
        self._client: Client | None = None
        self._failure = "it hung up"
        self._settled, self._retired = asyncio.Event(), asyncio.Event()
        self._requests, self._idle = 0, asyncio.Event()
        self._idle.set()
        self._is_suspect = False  # it has left a request unanswered
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + CONNECT_SECONDS)
        self.holder = asyncio.create_task(self._hold(proxy), context=contextvars.Context())

    @property
    def is_usable(self) -> bool:
        return not self._retired.is_set()

    def close(self) -> None:
        """Take no more requests, and hang up when those in flight have ended."""
        self._retired.set()
        if not self._client:
            self._scope.cancel()

    async def tools(self) -> list[JsonObject]:
        async def all_pages(client: Client) -> list[JsonObject]:
            tools: list[types.Tool] = []
            cursor = None
            for _ in range(MAX_TOOLS):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if len(tools) > MAX_TOOLS:
                    break
                if not (cursor := page.next_cursor):
                    return [_plain(each) for each in tools]
            message = f"{self._name} lists more than {MAX_TOOLS:,} tools or pages"
            raise NodeError(message, code="limit_exceeded")

        return await self._request(all_pages, CONNECT_SECONDS, "It listed no tools")

    async def call(self, tool: str, arguments: JsonObject, seconds: float, key: str) -> JsonObject:
        meta: Any = {IDEMPOTENCY_KEY: key}
        arguments = sendable(arguments)
        result = await self._request(
            lambda client: client.call_tool(tool, arguments, meta=meta), seconds, _IN_DOUBT
        )
        return _plain(result)

    async def _request(
        self, send: Callable[[Client], Awaitable[T]], seconds: float, consequence: str
    ) -> T:
        client = await self._ready()
        statuses = transports.collect_refusals()
        self._requests += 1
        self._idle.clear()
        try:
            with anyio.fail_after(seconds):
                return await send(client)
        except TimeoutError:
            self._is_suspect = True
            message = f"{self._name} gave no answer in {seconds:g} s. {consequence}"
            raise NodeError(message, code="timeout", retryable=True) from None
        except (MCPError, ValidationError, RuntimeError) as error:
            raise self._explained(error, statuses, consequence) from None
        finally:
            self._requests -= 1
            if not self._requests:
                self._idle.set()

    async def _ready(self) -> Client:
        await self._settled.wait()
        if not self._client:
            message = f"{self._name} is not available: {self._failure}"
            raise NodeError(message, code="mcp_unavailable", retryable=True)
        if self._is_suspect and self.is_usable:
            # A server that is stuck is replaced. One that was only slow keeps its state.
            try:
                with anyio.fail_after(PROBE_SECONDS):
                    await self._client.list_tools()
                self._is_suspect = False
            except (TimeoutError, MCPError, ValidationError):
                self.close()
        if not self.is_usable:
            raise StaleError(f"{self._name} is not available: it hung up", retryable=True)
        return self._client

    def _explained(self, error: Exception, statuses: list[int], consequence: str) -> NodeError:
        if not isinstance(error, MCPError) or error.code == types.PARSE_ERROR:
            # The package's message would quote pieces of the answer, too short for us to mask.
            message = f"{self._name} gave an answer that is not valid MCP. {consequence}"
            return NodeError(message, code="mcp_error")
        status, cause = statuses[-1] if statuses else None, error.__cause__
        # After a restart, many servers answer a session that they have lost with 400, not 404.
        is_vague = (
            error.code in (-32000, types.INTERNAL_ERROR) or "session" in error.message.lower()
        )
        if isinstance(error, SessionNotFoundError) or (status == 400 and is_vague):
            self.close()
            message = f"{self._name} does not take our session: {error.message}"
            return StaleError(message, retryable=True)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) or status == 429:
            message = f"{self._name} is not available: {self._cause(error, statuses)}"
            return NodeError(message, code="mcp_unavailable", retryable=True)
        if status in (401, 403):
            return NodeError(f"{self._name} refused: {_refusal(status)}", code="mcp_error")
        if isinstance(error, ConnectionClosedError) or (status or 0) >= 500:
            what = f"gave HTTP {status}" if status else "hung up before it answered"
            message = f"{self._name} {what}. {consequence}"
            return NodeError(message, code="mcp_disconnected", retryable=True)
        if status:
            self.close()  # it may have been replaced by a server that speaks another version
        said = f"{error.message} (HTTP {status})" if status else error.message
        return NodeError(f"{self._name} says: {said}", code="mcp_error")

    async def _hold(self, proxy: str | None) -> None:
        statuses = transports.collect_refusals()
        if self._server.type == "stdio":
            opened = transports.over_stdio(self._server, self._heard)
        else:
            opened = transports.over_http(self._server, proxy)
        try:
            with self._scope:
                async with (
                    opened as streams,
                    # A result that breaks its schema still tells the model what the call did.
                    Client(
                        transports.watched(streams, self._retired.set),
                        cache=None,
                        validate_tool_results=False,
                    ) as self._client,
                ):
                    self._scope.deadline = float("inf")
                    self._settled.set()
                    await self._retired.wait()
                    await self._idle.wait()
                    self._scope.deadline = anyio.current_time() + CLOSE_SECONDS
            self._failure = f"it gave no answer in {CONNECT_SECONDS} s{self._last_words()}"
        except Exception as error:  # whatever a transport raises, jobs must hear of it
            self._failure = self._cause(error, statuses)
        finally:
            self._retired.set()
            self._settled.set()

    def _cause(self, error: BaseException, statuses: list[int]) -> str:
        """Why there is no connection. It names no address, as some have a key in their path."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if statuses:
            said = error.message if statuses[-1] == 501 and isinstance(error, MCPError) else ""
            return _refusal(statuses[-1]) + (f": {said}" if said else "")
        failed = (isinstance(error, MCPError) and error.__cause__) or error
        if isinstance(failed, httpx2.HTTPError | httpx2.InvalidURL):
            detail = f" ({failed})" if isinstance(failed, httpx2.ConnectError) else ""
            return f"its url cannot be reached: {type(failed).__name__}{detail}"
        if isinstance(error, OSError):
            return f"it cannot be started: {error.strerror}: {error.filename}"
        if isinstance(error, ConnectionClosedError):
            return f"it hung up{self._last_words()}"
        if isinstance(error, ValidationError) or getattr(error, "code", 0) == types.PARSE_ERROR:
            return "it does not speak MCP"
        return f"{error}" if isinstance(error, MCPError) else f"{type(error).__name__}: {error}"

    def _heard(self, line: str) -> None:
        if line := self._secrets.scrub(line.rstrip())[:1000]:
            self._log.append(line)
            logger.info("%s logs: %s", self._name, line)

    def _last_words(self) -> str:
        return f". Its log ends: {' | '.join(list(self._log))}" if self._log else ""


def _refusal(status: int) -> str:
    advice = {401: "check its headers", 403: "check its headers", 404: "check its url"}
    advice[405] = "check its url and its type"
    return f"it gave HTTP {status}" + (f", so {advice[status]}" if status in advice else "")


def _plain(message: types.Tool | types.CallToolResult) -> JsonObject:
    return message.model_dump(by_alias=True, mode="json")
