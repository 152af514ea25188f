"""What the failure of an HTTP call tells about that call: its address, its status and its body."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlsplit

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.secret_markers import MASK
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.nodes.secrets.job_secrets import MIN_SUBSTRING_CHARS, Secrets
from flowdrop_temporal.outbound import Reply, basic_credentials

SHOWN_CHARS = 2000
"""How much of an address or a body a failure keeps."""

_CREDENTIAL = re.compile(
    r"(?i)auth(?!ors?$)|cookie|credential|jwt|key(?!word)|pass|pwd|secret|session|token"
    r"|signature|(?<![a-z])sig|^code$"
)
"""The names of headers and of query parameters whose values are taken for credentials."""


@dataclass
class Attempt:
    """An HTTP call. Its node sets `reply` once it has one."""

    method: str
    url: str
    headers: Mapping[str, str | int]
    reply: Reply | None = None


@contextmanager
def described(attempt: Attempt, secrets: Secrets) -> Iterator[Attempt]:
    """Add what is known of the call to the `details` of a `NodeError` that passes through."""
    try:
        yield attempt
    except NodeError as error:
        with suppress(NodeError, ValueError):  # text that is no address is not repeated
            error.details = (error.details or {}) | _details(attempt, secrets)
        raise


def _details(attempt: Attempt, secrets: Secrets) -> dict[str, Json]:
    # A token that an earlier job fetched is not one of the workers' secrets, and needs hiding too.
    others, reply = Secrets(), attempt.reply
    for value in (*_credentials(attempt), *_parts_of_secret_addresses(secrets)):
        if len(value) >= MIN_SUBSTRING_CHARS:
            others.protect(value)

    def shown(text: str) -> str:
        """Scrub before cutting, as the half of a secret would no longer be recognised."""
        clean: str = others.scrub(secrets.scrub(text))
        return clean if len(clean) <= SHOWN_CHARS else f"{clean[:SHOWN_CHARS]}…"

    def address(url: str) -> str:
        return shown(_without_credentials(secrets.scrub(url)))

    details: dict[str, Json] = {"method": attempt.method, "url": address(attempt.url)}
    if reply:
        details["status_code"] = reply.status
        if reply.was_redirected:
            details["redirected_to"] = address(reply.url)
        if reply.body:
            details["body"] = shown(reply.text or f"{len(reply.body):,} bytes that are no text")
    return details


def _credentials(attempt: Attempt) -> Iterator[str]:
    yield basic_credentials(attempt.url)
    for url in (attempt.url, attempt.reply.url if attempt.reply else ""):
        parts = urlsplit(url)
        yield unquote_plus(parts.password or parts.username or "")
        for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
            if _CREDENTIAL.search(name):
                yield from (value, unquote_plus(value))
    for name, given in attempt.headers.items():
        if _CREDENTIAL.search(name):
            # A remote may echo the value without its `Bearer`, or one cookie of several.
            yield str(given)
            yield from (each.split(None, 1)[-1] for each in re.findall(r"\S[^;]*", str(given)))
            yield from re.findall(r"=([^;=]+)", str(given))


def _parts_of_secret_addresses(secrets: Secrets) -> Iterator[str]:
    """A webhook's whole address may be a secret, and a remote may echo its path or a piece."""
    for secret in secrets.values.values():
        if "://" in secret:
            parts = urlsplit(secret)
            yield parts.path
            yield from re.findall(r"[^/&=]{8,}", f"{parts.path}/{parts.query}")


def _without_credentials(url: str) -> str:
    parts = urlsplit(url.strip())
    pairs = (pair.partition("=") for pair in parts.query.split("&"))
    query = "&".join(
        name + sign + (MASK if value and _CREDENTIAL.search(name) else value)
        for name, sign, value in pairs
    )
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()
