"""Runs a worker and a web server inside a command, and stops them in good order."""

import asyncio
import errno
import os
import signal
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from temporalio.worker import Worker

from flowdrop_temporal.cli.output import say
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import UnavailableError

if TYPE_CHECKING:
    from starlette.types import ASGIApp


def stop_signal() -> asyncio.Event:
    """An event that SIGTERM or Ctrl-C sets. A second Ctrl-C ends the process at once."""
    stop = asyncio.Event()

    def received(number: int) -> None:
        if stop.is_set() and number == signal.SIGINT:
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, received, number)
    return stop


def new_worker(flowdrop: FlowDrop, task_queue: str | None = None) -> Worker:
    """A worker, which gets its workflows and activities from the plugin on the client."""
    return Worker(
        flowdrop.client,
        task_queue=task_queue or flowdrop.task_queue,
        max_concurrent_activities=500,  # most of a job's time is spent waiting for a remote
        # When a worker dies, others take over its runs after this long.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        # Without this, a shutdown would cancel a job whose input is still being decoded.
        graceful_shutdown_timeout=timedelta(days=1),
    )


async def work_until(stop: asyncio.Event, worker: Worker) -> None:
    async with worker:
        await stop.wait()
        say("Stopping when the jobs in flight have finished. Ctrl-C stops at once.")


def listen(host: str, port: int) -> socket.socket:
    """Bind a socket.

    Commands do this first, so that a busy port is refused before they start work.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise UnavailableError(f"cannot listen on {host}:{port}: {cause}") from None
    # Connections inherit this. asyncio sets it only on its own sockets, and without it every
    # reply on a kept connection waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def serving(app: "ASGIApp", listener: socket.socket) -> AsyncIterator[None]:
    import uvicorn
    from sse_starlette.sse import AppStatus

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # ignore signals: remotes may call back until the worker has stopped

    # No access log, since a callback's address holds a credential.
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        access_log=False,
        log_config=None,
        timeout_graceful_shutdown=6,
    )
    server = Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        # `AppStatus` ends the event streams, whose clients then reconnect elsewhere.
        server.should_exit = AppStatus.should_exit = True
        try:
            await task
        finally:
            AppStatus.should_exit = False


@asynccontextmanager
async def health_probe(worker: Worker, listener: socket.socket) -> AsyncIterator[None]:
    """Answers any HTTP request: 200 while the worker polls, and 503 before and after."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
            status = b"200 OK" if worker.is_running else b"503 Service Unavailable"
            writer.write(b"HTTP/1.1 %b\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        writer.close()

    async with await asyncio.start_server(answer, sock=listener):
        yield
