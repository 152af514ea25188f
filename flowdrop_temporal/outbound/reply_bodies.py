"""Reads a reply's body, never holding more of it than the limit."""

import asyncio
from contextlib import suppress

import httpx

from flowdrop_temporal.content.compression import (
    DamagedError,
    UnknownCompressionError,
    decompressed,
)
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import too_large

_WORTH_DRAINING = 64 * 1024
_EXPLANATION_SECONDS = 1


async def read_body(response: httpx.Response, limit: int) -> bytes:
    """Read and decompress a body. httpx would inflate each chunk whole, up to a thousandfold."""
    packed = bytearray()
    async for chunk in response.aiter_raw():
        packed += chunk
        _refuse_over(limit, len(packed))
    try:
        body = decompressed(bytes(packed), response.headers.get("content-encoding", ""), limit)
    except UnknownCompressionError as error:
        raise NodeError(f"the reply {error}", code="unreadable_reply") from None
    except DamagedError as error:
        raise httpx.DecodingError(f"the reply {error}") from None
    _refuse_over(limit, len(body))
    return body


async def explanation(response: httpx.Response) -> bytes:
    """The body of a refusal, if it is short and comes at once. The status counts without it."""
    with suppress(NodeError, httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(_EXPLANATION_SECONDS):
            return await read_body(response, _WORTH_DRAINING)
    return b""


async def discard_body(response: httpx.Response) -> None:
    """A short body is read, so that its connection can be used again."""
    length = response.headers.get("content-length", "")
    if length.isdecimal() and int(length) <= _WORTH_DRAINING:
        async for _ in response.aiter_raw():
            pass


def _refuse_over(limit: int, size: int) -> None:
    if size > limit:
        raise NodeError(too_large("the reply so far", size, limit), code="reply_too_large")
