"""Keeps one connection to each listed server, which all of a worker's jobs share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from pydantic import SecretStr

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.mcp_config import McpServer
from flowdrop_temporal.nodes.mcp.credentials import resolved
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets

if TYPE_CHECKING:
    from flowdrop_temporal.nodes.mcp.connection import Connection

T = TypeVar("T")


class McpServers:
    """The MCP servers of one worker."""

    def __init__(
        self, listed: Mapping[str, McpServer] = {}, proxy: SecretStr | None = None
    ) -> None:
        self._listed, self._proxy = listed, proxy.get_secret_value() if proxy else None
        self._connections: dict[str, Connection] = {}
        self._holders: set[asyncio.Task[None]] = set()  # also of those that have been replaced

    async def aclose(self) -> None:
        """Hang up, and wait until the servers' processes have ended."""
        while self._connections:
            self._connections.popitem()[1].close()
        await asyncio.gather(*self._holders)

    async def ask(
        self, name: str, secrets: Secrets, request: Callable[["Connection"], Awaitable[T]]
    ) -> T:
        """Make the request of a server. `secrets`, the job's, learn the server's credentials."""
        if name not in self._listed:
            listed = ", ".join(self._listed) or "none"
            message = f"{name!r} is not in this worker's FLOWDROP_MCP_SERVERS, which has: {listed}"
            raise NodeError(message, code="unknown_mcp_server")
        try:
            # The first import takes a second, for which other jobs must not stand still.
            await asyncio.to_thread(import_module, "flowdrop_temporal.nodes.mcp.connection")
        except ImportError:
            message = "this worker lacks the extra agents: pip install 'flowdrop-temporal[agents]'"
            raise NodeError(message, code="extra_missing") from None
        from flowdrop_temporal.nodes.mcp.connection import StaleError

        server, credentials = resolved(name, self._listed[name])
        _protect(secrets, credentials)
        try:
            return await request(self._connection(name, server, credentials))
        except StaleError:
            return await request(self._connection(name, server, credentials))

    def _connection(self, name: str, server: McpServer, credentials: set[str]) -> "Connection":
        from flowdrop_temporal.nodes.mcp.connection import Connection

        if not (name in self._connections and self._connections[name].is_usable):
            _protect(for_its_log := Secrets(), credentials)
            self._connections[name] = Connection(name, server, for_its_log, self._proxy)
            self._holders.add(holder := self._connections[name].holder)
            holder.add_done_callback(self._holders.discard)
        return self._connections[name]


def _protect(secrets: Secrets, credentials: set[str]) -> None:
    for each in credentials:
        secrets.protect(each)
