"""Opens the streams to a server: a process's pipes, or HTTP."""

import asyncio
import logging
import os
import shlex
import shutil
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from flowdrop_temporal.core.mcp_config import McpServer

MAX_EVENT_BYTES = 32 * 1024 * 1024

Streams = tuple[Any, Any]
Listener = Callable[[str], None]

_refusals: ContextVar[list[int]] = ContextVar("refusals")
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@asynccontextmanager
async def over_stdio(server: McpServer, heard: Listener) -> AsyncIterator[Streams]:
    """Start the process. `heard` gets each line of its log.

    Of the worker's environment, the package passes on only a few variables such as `PATH`.
    """
    command, args = server.command, server.args
    if not args and not shutil.which(command) and not Path(server.cwd or "", command).exists():
        command, *args = shlex.split(command)  # some editors take the whole line as `command`
    parameters = StdioServerParameters(
        command=os.path.expanduser(command),  # noqa: PTH111 (a `Path` would drop a leading ./)
        args=args,
        env=server.env,
        cwd=server.cwd and Path(server.cwd).expanduser(),
    )
    reading, writing = os.pipe()
    relay = threading.Thread(target=_relay, args=(reading, heard), daemon=True)
    relay.start()
    _listener.set(heard)
    try:
        with os.fdopen(writing, "w") as log:
            async with stdio_client(parameters, log) as streams:
                yield streams
    finally:
        await asyncio.to_thread(relay.join, 1)  # its last words say why it ended


def _relay(pipe: int, heard: Listener) -> None:
    with os.fdopen(pipe, errors="replace") as lines:
        while line := lines.readline(100_000):
            heard(line)


def _divert_stray_output(record: logging.LogRecord) -> bool:
    """The package logs a line that is no message with a traceback, and with any secret in it."""
    if (heard := _listener.get()) and record.exc_info:
        heard("(a line on its standard output was no MCP message)")
        return False
    return True


logging.getLogger("mcp.client.stdio").addFilter(_divert_stray_output)


@asynccontextmanager
async def over_http(server: McpServer, proxy: str | None) -> AsyncIterator[Streams]:
    """The operator chose the address, so it is not held to the guard on private ones."""
    is_local = httpx2.URL(server.url).host in ("localhost", "127.0.0.1", "::1")
    http = httpx2.AsyncClient(
        headers=server.headers,
        timeout=httpx2.Timeout(None, connect=10),
        # A server that closes an idle connection just as we use it would leave a call in doubt.
        limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
        verify=await asyncio.to_thread(httpx2.create_ssl_context),
        proxy=None if is_local else proxy,
        trust_env=False,
        event_hooks={"response": [_note_refusal]},
    )
    if server.type == "sse":
        async with sse_client(
            server.url,
            httpx_client_factory=lambda *_, **__: http,
            max_sse_event_size=MAX_EVENT_BYTES,
        ) as streams:
            yield streams
        return
    transport = streamable_http_client(
        server.url,
        http_client=http,
        max_sse_event_size=MAX_EVENT_BYTES,
        keep_open_on_network_error=True,  # or one call's failure would end all the others
    )
    async with http, transport as streams:
        yield streams


def collect_refusals() -> list[int]:
    """A list that gets the error statuses of this task's requests, which the package drops."""
    statuses: list[int] = []
    _refusals.set(statuses)
    return statuses


async def _note_refusal(response: httpx2.Response) -> None:
    if response.is_error:
        _refusals.get([]).append(response.status_code)


@asynccontextmanager
async def watched(streams: Streams, ended: Callable[[], None]) -> AsyncIterator[Streams]:
    """Call `ended` when the server hangs up, so that no call is sent to one that has gone."""
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def forward() -> None:
        with sender:
            try:
                async for message in streams[0]:
                    await sender.send(message)
            except (anyio.BrokenResourceError, anyio.ClosedResourceError):
                pass  # it is we who hung up
            ended()

    async with anyio.create_task_group() as tasks, receiver:
        tasks.start_soon(forward)
        yield receiver, streams[1]
        tasks.cancel_scope.cancel()
