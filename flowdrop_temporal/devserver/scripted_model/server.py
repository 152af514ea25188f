"""The scripted model's HTTP server. Each request has a thread, so a script may block."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal, Self
from urllib.parse import urlsplit

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.devserver.scripted_model import anthropic_format, openai_format
from flowdrop_temporal.devserver.scripted_model.script import (
    HttpError,
    ModelRequest,
    Reply,
    Script,
    Turn,
    in_full,
)

_FORMATS = {"/v1/chat/completions": openai_format, "/v1/messages": anthropic_format}


class ScriptedModel(ThreadingHTTPServer):
    """Listens on a free port of loopback while it is open. `requests` has what it was asked."""

    KEY = "scripted-key-5f0c1d7e92ab"
    request_queue_size = 512  # a run's jobs may all call at once

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.connections = 0
        self.say()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def routes(self, provider: Literal["openai", "anthropic"] = "openai") -> dict[str, Json]:
        """The setting `models` that sends every name here, in the provider's wire format."""
        base_url = f"{self.url}/v1" if provider == "openai" else self.url
        return {"*": {"model": f"{provider}:scripted", "base_url": base_url, "api_key": self.KEY}}

    def follow(self, script: Script) -> None:
        """From now on, answer each request with what `script` returns for it."""
        self._script = script
        self.requests: list[ModelRequest] = []

    def say(self, *turns: Turn) -> None:
        """From now on, answer with these turns, one for each request."""
        unsaid, none_left = iter(turns), HttpError(400, "The scripted model has no turn left.")
        self.follow(lambda _: next(unsaid, none_left))

    def answer(self, request: ModelRequest) -> Reply | HttpError:
        self.requests.append(request)
        if fault := request.fault():
            return HttpError(400, fault)
        try:
            return in_full(self._script(request))
        except Exception as error:  # the job fails at once with it, rather than being retried
            return HttpError(400, f"The script raised {error!r}.")


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections += 1
        with suppress(ConnectionError):  # the caller may have gone
            super().handle()

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (wire := _FORMATS.get(urlsplit(self.path).path)):
            self._send(404, openai_format.error(HttpError(404, f"Use {' or '.join(_FORMATS)}.")))
            return
        try:
            request = wire.read(body := json.loads(sent))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._send(400, wire.error(HttpError(400, f"The request is malformed: {error!r}.")))
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.answer(replace(request, headers=headers))
        if isinstance(reply, HttpError):
            self._send(reply.status, wire.error(reply), reply.retry_after)
        elif body.get("stream"):
            self._stream(wire.stream(reply, body.get("model")))
        elif reply.ending == "broken":
            self.close_connection = True
        else:
            self._send(200, wire.whole(reply, body.get("model")))

    def _send(self, status: int, body: Json, retry_after: float | None = None) -> None:
        written = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(written)))
        if retry_after is not None:
            self.send_header("Retry-After", f"{retry_after:g}")
        self.end_headers()
        self.wfile.write(written)

    def _stream(self, events: Iterable[str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in map(str.encode, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *_: object) -> None:
        """Log nothing."""
