"""Fills in the variables of a server's entry, and finds the credentials in it."""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.mcp_config import McpServer
from flowdrop_temporal.core.secret_markers import with_texts
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets

MIN_CHARS = 8
"""A shorter value is masked only if its name says that it is a credential."""

_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:]+?)(?::-([^}]*))?\}|\$\{(input:[^}]*)\}")
_CREDENTIAL = re.compile(r"(?i)key|token|secret|pass|pwd|auth|credential|cookie|(?<![a-z])pin$")
_ORDINARY = re.compile(r"(?i)true|false|yes|no|on|off|none|.?")
_ORDINARY_NAME = re.compile(r"(?i)node_env|path|pythonpath|lang|tz|accept|content-type")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/@:\s]*:([^/\s]+)@")


def resolved(name: str, server: McpServer) -> tuple[McpServer, set[str]]:
    """The server with its variables filled in, and the texts to mask in all that it says."""
    secrets, used = Secrets(), {}

    def value_of(found: re.Match[str]) -> str:
        variable = found[1] or found[3]
        if not (value := os.environ.get(variable) or found[2]) and found[2] is None:
            message = f"the MCP server {name!r} needs the variable {variable}, which is not set"
            raise NodeError(message, code="missing_var")
        used[variable] = value
        return value

    fields = with_texts(dict(server), lambda text: _VARIABLE.sub(value_of, text))
    server = McpServer.model_validate(secrets.fill(fields))
    named = [*server.env.items(), *server.headers.items(), *used.items(), *_options(server)]
    found = {part for key, value in named if _is_secret(key, value) for part in _parts(value)}
    for text in (server.url, server.command, *server.args, *server.env.values()):
        found |= {*(passwords := _PASSWORD_IN_ADDRESS.findall(text)), *map(unquote, passwords)}
    return server, found | set(secrets.values.values())


def _options(server: McpServer) -> Iterator[tuple[str, str]]:
    """The credentials among a command's options and in an address's query."""
    words = [*server.command.split(), *server.args]
    options = [(a, b) for a, b in pairwise(words) if re.fullmatch("--[\\w-]+", a) and b[:1] != "-"]
    for text in (server.url, *words):
        options += parse_qsl(text.partition("?")[2])
        options += re.findall(r"^([\w-]+)[=:] ?(.+)", text)
    return ((name, value) for name, value in options if _CREDENTIAL.search(name))


def _is_secret(name: str, value: str) -> bool:
    """All is secret but plain settings: masking `DEBUG=1` or a folder would garble results."""
    if _ORDINARY.fullmatch(value) or (os.path.isabs(value) and os.path.exists(value)):  # noqa: PTH110, PTH117
        return False
    if _CREDENTIAL.search(name):
        return True
    return len(value) >= MIN_CHARS and not _ORDINARY_NAME.fullmatch(name)


def _parts(value: str) -> Iterator[str]:
    """The value, and what a server may quote of it."""
    yield value
    yield from (line for line in value.splitlines() if len(line.strip()) >= MIN_CHARS)
    if found := re.search(r"(?i)\b(bearer|basic|token) +([\w.~+/=-]+)", value):
        yield found[2]
        if found[1].lower() == "basic":
            with suppress(ValueError):
                yield base64.b64decode(found[2]).decode().partition(":")[2]
