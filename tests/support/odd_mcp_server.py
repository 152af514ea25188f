"""An MCP server of the 2025 protocol that misbehaves on request. As a program, it speaks stdio.

It uses no library, so it starts at once, and can send what the official package would refuse to.
"""

import json
import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NAMES = ("give", "whoami", "die", "ignore", "freeze", "refuse", "files.read")


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def answer(message, facts):
    """The reply to a message, or None for none."""
    method, params = message["method"], message.get("params") or {}
    if "id" not in message or params.get("name") == "ignore":
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if method == "initialize":
        about = {"serverInfo": {"name": "odd", "version": "1"}, "capabilities": {"tools": {}}}
        return reply | {"result": about | {"protocolVersion": "2025-06-18"}}
    if method == "tools/list":
        first = 0 if "endless" in sys.argv else int(params.get("cursor", 0))
        schema = {"type": "object", "properties": None, "required": None}  # as Go writes them
        page = [{"name": name, "inputSchema": schema} for name in NAMES[first:][:3]]
        more = {"nextCursor": str(first + 3)} if first + 3 < len(NAMES) else {}
        return reply | {"result": {"tools": page, **more}}
    if method != "tools/call" or params["name"] == "refuse":
        return reply | {"error": {"code": -32601, "message": "I will not"}}
    if params["name"] == "give":
        return reply | {"result": params["arguments"]["result"]}
    return reply | {"result": text(json.dumps(facts | {"params": params}))}


class OddHttpServer(ThreadingHTTPServer):
    """`calls` has the tools that it was asked for. With `status` set, it gives only that."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/k3y-in-the-path"
        self.sessions, self.calls, self.status, self.status_of_loss = set(), [], None, 404

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, session = self.server, self.headers["Mcp-Session-Id"]
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if server.status:
            return self.send(server.status)
        if message["method"] == "initialize":
            server.sessions.add(session := uuid.uuid4().hex)
        if session not in server.sessions:
            error = {"code": -32000, "message": "Bad Request: No valid session ID provided"}
            status = server.status_of_loss if session else 400
            # With no `id`, as Node's servers send it.
            return self.send(status, {"jsonrpc": "2.0", "error": error})
        if message["method"] == "tools/call":
            server.calls.append(message["params"]["name"])
            if server.calls[-1] == "die":
                return None
        reply = answer(message, {"headers": dict(self.headers)})
        return self.send(200 if reply else 202, reply, session)

    def do_GET(self):
        self.send(405)

    def do_DELETE(self):
        self.server.sessions.discard(self.headers["Mcp-Session-Id"])
        self.send(200)

    def send(self, status, body=None, session=None):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *_):
        pass


def main():
    for stream in (sys.stdout, sys.stderr):
        print(f"starting with {os.environ.get('API_KEY')}", file=stream, flush=True)
    if "broken" in sys.argv:
        sys.exit("no database")
    for message in map(json.loads, sys.stdin):
        tool = (message.get("params") or {}).get("name")
        if tool == "die":
            os._exit(1)
        if tool == "freeze" or "mute" in sys.argv:
            time.sleep(600)
        facts = {"pid": os.getpid(), "cwd": str(Path.cwd()), "env": dict(os.environ)}
        if reply := answer(message, facts):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
