"""Reads a list of MCP servers in the `mcpServers` form, as their READMEs and editors write it."""

import difflib
import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from flowdrop_temporal.core.values import Json, JsonObject, NotJsonError, loads

_WRAPPERS = ("mcpServers", "mcp_servers", "servers", "mcp")
_ALIASES = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "environment": "env"}
_TYPES = {"local": "stdio", "remote": "http", "streamablehttp": "http"}

_CHOOSE = "choose tools with the node's setting `only`"
_UNSUPPORTED = {
    **dict.fromkeys(("allowedTools", "disabledTools", "excludeTools", "includeTools"), _CHOOSE),
    "tools": _CHOOSE,
    "envFile": "put the variables in env",
    "oauth": "put a token in headers",
}
"""Other programs' keys that it would be wrong to ignore, as we do their `autoApprove`."""

_TEXT = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_TEXT})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_TEXT})|,(?=\s*(?:[}}\]]|$))")


class McpServer(BaseModel):
    """How to start or reach one server. Any of its texts may hold a credential."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True)

    type: Literal["stdio", "http", "sse"]
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}

    def __repr_args__(self) -> list[tuple[str, str]]:
        return [("type", self.type)]


def servers_of(given: Json) -> dict[str, McpServer]:
    """From a document, its text or its file's path. A `ValueError` quotes none of its values."""
    document = _parsed(given) if isinstance(given, str) else given
    while isinstance(document, dict) and (key := _wrapper_in(document)):
        document = document[key]
    if not isinstance(document, dict) or _is_server(document):
        raise ValueError('it must give each server a name: {"NAME": {"command": …}}')
    servers = {}
    for name, entry in document.items():
        try:
            if server := entry if isinstance(entry, McpServer) else _server(entry):
                servers[name] = server
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise ValueError(f"the server {name!r} has a wrong {place}: {first['msg']}") from None
        except ValueError as error:
            raise ValueError(f"the server {name!r} {error}") from None
    return servers


def _parsed(text: str) -> Json:
    """Editors allow comments and a last comma, and a README may leave the outer braces out."""
    if '"' not in text and "{" not in text:
        try:
            text = Path(text.strip()).expanduser().read_text(encoding="utf-8")
        except (OSError, UnicodeError):
            raise ValueError("it is neither JSON nor the path of a readable UTF-8 file") from None
    # Line breaks stay, so that an error has the right line.
    text = _COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n"), text.lstrip("\ufeff"))
    text = _LAST_COMMA.sub(lambda m: m[1] or "", text)
    try:
        return loads(f"{{{text}}}" if text.lstrip().startswith('"') else text, unique_keys=True)
    except NotJsonError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None


def _wrapper_in(document: JsonObject) -> str | None:
    holds_servers = (k for k in _WRAPPERS if isinstance(document.get(k), dict))
    return next((key for key in holds_servers if not _is_server(document[key])), None)


def _is_server(entry: JsonObject) -> bool:
    keys = ("command", "url", "serverUrl", "httpUrl")
    return any(isinstance(entry.get(key), str | list) for key in keys)


def _server(entry: Json) -> McpServer | None:
    """The server, unless it is switched off."""
    if not isinstance(entry, dict):
        raise ValueError("must be an object with a command or a url")
    if entry.get("disabled") is True or entry.get("enabled") is False:
        return None
    given: JsonObject = {k: v for k, v in entry.items() if v not in (None, "", [], {})}
    fields = {_ALIASES.get(key, key): value for key, value in given.items()}
    for key in fields.keys() - McpServer.model_fields.keys():
        if key in _UNSUPPORTED and fields[key] != ["*"]:
            raise ValueError(f"has the key {key}, which is not supported: {_UNSUPPORTED[key]}")
        if meant := difflib.get_close_matches(key.lower(), McpServer.model_fields, 1, 0.8):
            raise ValueError(f"has the unknown key {key}: did you mean {meant[0]}?")
    if ("command" in fields) == ("url" in fields):
        raise ValueError("needs either a command or a url")
    if isinstance(words := fields.get("command"), list) and "args" not in fields:
        fields["command"], *fields["args"] = words
    if isinstance(env := fields.get("env"), dict):
        fields["env"] = {k: str(v).lower() if isinstance(v, bool) else v for k, v in env.items()}
    return McpServer.model_validate(fields | {"type": _type(fields)})


def _type(fields: JsonObject) -> str:
    named = re.sub("[-_]", "", str(fields.get("type", "")).lower())
    named = _TYPES.get(named, named)
    if "command" in fields:
        if named not in ("", "stdio"):
            raise ValueError("has a command, so its type must be stdio")
        return "stdio"
    if named not in ("", "http", "sse"):
        raise ValueError("has a url, so its type must be http or sse")
    if not re.match(r"(?i)https?://[^/\s]|\$\{", url := str(fields["url"])):
        raise ValueError("needs a url that begins with http:// or https://")
    return named or ("sse" if re.search(r"/sse/?(\?|$)", url) else "http")
