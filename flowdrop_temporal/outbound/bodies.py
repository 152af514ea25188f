"""Reads a reply's body, never holding more of it than the limit, however well it compresses."""

import zlib

import httpx

from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.limits import too_large

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_WORTH_DRAINING = 64 * 1024


async def read_body(response: httpx.Response, limit: int) -> bytes:
    """httpx would inflate each chunk whole, which is a thousand times its size at worst."""
    encoding = response.headers.get("content-encoding", "identity").strip().lower()
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB) if encoding in ("gzip", "deflate") else None
    body, received = bytearray(), 0
    try:
        async for chunk in response.aiter_raw():
            received += len(chunk)
            body += inflater.decompress(chunk, limit + 1 - len(body)) if inflater else chunk
            if (size := max(len(body), received)) > limit:
                raise NodeError(too_large("the reply so far", size, limit), code="reply_too_large")
    except zlib.error as error:
        raise httpx.DecodingError(f"the reply is not valid {encoding}") from error
    return bytes(body)


async def discard_body(response: httpx.Response) -> None:
    """A short body is read, so that its connection can be used again."""
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) <= _WORTH_DRAINING:
        async for _ in response.aiter_raw():
            pass
