"""Reads a reply's body, never holding more of it than the limit, however well it compresses."""

import codecs
import zlib
from contextlib import suppress

import httpx

from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.limits import too_large

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_WORTH_DRAINING = 64 * 1024
_MAX_GZIP_MEMBERS = 100
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7")


async def read_body(response: httpx.Response, limit: int) -> bytes:
    """httpx would inflate each chunk whole, which is a thousand times its size at worst."""
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        _refuse_over(limit, body)
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if body and encoding in ("br", "zstd", "compress"):
        raise NodeError(f"the reply is in {encoding}: ask for gzip", code="unreadable_reply")
    if body and encoding in ("gzip", "x-gzip", "deflate"):
        try:
            return _inflated(bytes(body), limit)
        except zlib.error as error:
            raise httpx.DecodingError(f"the reply is not valid {encoding}") from error
    return bytes(body)


async def discard_body(response: httpx.Response) -> None:
    """A short body is read, so that its connection can be used again."""
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) <= _WORTH_DRAINING:
        async for _ in response.aiter_raw():
            pass


def as_text(body: bytes, charset: str | None) -> str:
    """The remote names the codec. Some of Python's are no character sets, and one is very slow."""
    with suppress(LookupError, ValueError):
        if charset and codecs.lookup(charset).name not in _NOT_CHARSETS:
            return body.decode(charset, errors="replace")
    return body.decode(errors="replace")


def _inflated(packed: bytes, limit: int) -> bytes:
    body = bytearray()
    for _ in range(_MAX_GZIP_MEMBERS):
        inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
        body += inflater.decompress(packed, limit + 1 - len(body))
        _refuse_over(limit, body)
        if not inflater.eof:
            break
        if not (packed := inflater.unused_data).startswith(b"\x1f\x8b"):
            return bytes(body)
    raise zlib.error("it does not end")


def _refuse_over(limit: int, body: bytearray) -> None:
    if len(body) > limit:
        raise NodeError(too_large("the reply so far", len(body), limit), code="reply_too_large")
