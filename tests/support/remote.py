"""A fake remote: a real HTTP/1.1 server on loopback that records each call it gets.

    async with Remote() as remote:
        remote.hold("/jobs")
        ...  # something posts to f"{remote.url}/jobs"
        call = await remote.call("/jobs")
        call.reply(202)

A call to a path that is neither held nor handled gets `200 {}` at once.
"""

import asyncio
import json
from contextlib import suppress

import h11

PATIENCE = 60  # Seconds to wait for a call that a test expects.


class Call:
    """One request. `path` has no query, `target` has it; header names are lower-case."""

    def __init__(self, request, body, writer):
        self.method = request.method.decode()
        self.target = request.target.decode()
        self.path, _, self.query = self.target.partition("?")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        self.body = body
        self.writer = writer  # For a handler that writes its own bytes.
        self.ended = asyncio.Event()

    def __repr__(self):
        return f"<Call {self.method} {self.target}>"

    @property
    def json(self):
        return json.loads(self.body)

    def reply(self, status=200, body=b"{}", headers=None):
        """Answer the call. A header whose value is a list is sent once for each item."""
        fields = {"content-type": "application/json", "content-length": len(body)}
        fields |= {name.lower(): value for name, value in (headers or {}).items()}
        head = f"HTTP/1.1 {status} Reply\r\n" + "".join(
            f"{name}: {value}\r\n"
            for name, values in fields.items()
            for value in (values if isinstance(values, list) else [values])
        )
        if self.method == "HEAD" or status in (204, 304):
            body = b""
        if not self.writer.is_closing():
            self.writer.write(f"{head}\r\n".encode() + body)
        self.ended.set()

    def hang_up(self):
        self.writer.close()
        self.ended.set()


class Remote:
    def __init__(self, ssl=None):
        self.calls = []
        self.connections = 0  # How many were accepted, ever.
        self._ssl = ssl
        self._handlers = {}
        self._tasks = set()
        self._faults = []
        self._arrival = asyncio.Condition()

    async def __aenter__(self):
        self._server = await asyncio.start_server(
            self._accept, "127.0.0.1", 0, ssl=self._ssl, backlog=1024
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if self._ssl else 'http'}://{self.host}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._faults:
            raise self._faults[0]

    def hold(self, path):
        """Keep each call to `path` open until its `reply` or `hang_up`."""
        self.on(path, lambda call: call.ended.wait())

    def on(self, path, handler):
        """Await `handler(call)` for each call to `path`. If it does not reply, `200 {}` is sent."""
        self._handlers[path] = handler

    def calls_to(self, path):
        return [call for call in self.calls if call.path == path]

    async def call(self, path, nth=1):
        """Wait for the nth call to `path`, counted from 1."""
        try:
            async with asyncio.timeout(PATIENCE), self._arrival:
                await self._arrival.wait_for(lambda: len(self.calls_to(path)) >= nth)
        except TimeoutError:
            raise AssertionError(f"call {nth} to {path} never came; got {self.calls}") from None
        return self.calls_to(path)[nth - 1]

    def _accept(self, reader, writer):
        self.connections += 1
        task = asyncio.create_task(self._serve(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        try:
            while call := await _read_call(reader, writer):
                async with self._arrival:
                    self.calls.append(call)
                    self._arrival.notify_all()
                if handler := self._handlers.get(call.path):
                    await handler(call)
                if not call.ended.is_set():
                    call.reply()
        except ConnectionError:
            pass
        except Exception as fault:  # A handler's failed assertion must fail its test.
            self._faults.append(fault)


async def _read_call(reader, writer):
    """The connection's next call, or None if the caller left or does not speak HTTP."""
    parser, request, body = h11.Connection(h11.SERVER), None, bytearray()
    with suppress(h11.RemoteProtocolError, OSError):
        while not isinstance(event := parser.next_event(), h11.ConnectionClosed):
            if event is h11.NEED_DATA:
                parser.receive_data(await reader.read(65536))
            elif isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                body += event.data
            else:
                return Call(request, bytes(body), writer)
    return None
