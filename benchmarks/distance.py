"""A relay on loopback that delays all bytes, so that the server seems as far as Temporal Cloud."""

import asyncio
import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ROUND_TRIP = 0.020


@contextmanager
def far_away(address: str) -> Iterator[str]:
    """The address of a relay to `address`. It has a process of its own, and so its own GIL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        spawning = multiprocessing.get_context("spawn")
        relay = spawning.Process(target=_relay, args=(listener, address), daemon=True)
        relay.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            relay.terminate()


def _relay(listener: socket.socket, address: str) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        from_server, to_server = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))

    async def serve() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    asyncio.run(serve())


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop, delay = asyncio.get_running_loop(), ROUND_TRIP / 2
    with suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            loop.call_at(time.monotonic() + delay, writer.write, data)
    loop.call_later(delay, writer.close)
