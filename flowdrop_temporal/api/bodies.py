"""Reads, limits and parses every request body (API-1, STORE-1)."""

import asyncio
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from flowdrop_temporal.content.compression import (
    DamagedError,
    UnknownCompressionError,
    decompressed,
)
from flowdrop_temporal.content.webhook_bodies import value_of
from flowdrop_temporal.core.errors import MalformedError, TooLargeError
from flowdrop_temporal.core.values import Json, NotJsonError, loads

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_VALUE_BODY_BYTES = 2 * MAX_BODY_BYTES
"""The limit for a launch or an answer, in which a value of 8 MiB fits even when escaped."""


async def json_of(request: Request, limit: int = MAX_BODY_BYTES) -> Json:
    """An object or an array, or `None` for no body at all."""
    if not (content := await _bytes_of(request, limit)):
        return None
    try:
        document = await asyncio.to_thread(loads, content)
    except NotJsonError as error:
        raise MalformedError(f"The request body is not usable JSON: {error}.") from None
    if not isinstance(document, dict | list):
        raise MalformedError("The request body must be a JSON object or array.")
    return document


async def webhook_of(request: Request) -> Json:
    """Read the body of a third party's request, in whatever format that party sends."""
    content = await _bytes_of(request, MAX_VALUE_BODY_BYTES)
    return await asyncio.to_thread(value_of, content, request.headers.get("content-type", ""))


async def body_of(request: Request, model: type[Model], limit: int = MAX_BODY_BYTES) -> Model:
    """Parse the body into `model`. An empty body counts as `{}`, and so does PHP's `[]`."""
    return parsed(await json_of(request, limit) or {}, model)


def parsed(document: Json, model: type[Model]) -> Model:
    if not isinstance(document, dict):
        raise MalformedError("The request body must be a JSON object.")
    try:
        return model.model_validate(document, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        # Pydantic puts a union's member, such as `list[any]`, in the location. Leave it out.
        place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
        raise MalformedError(f"`{place}` in the request body: {first['msg']}.") from None


async def raw_bytes_of(request: Request, limit: int) -> bytes:
    declared = request.headers.get("content-length", "")
    _refuse_past(limit, int(declared) if declared.isdecimal() else 0)
    packed = bytearray()
    async for chunk in request.stream():
        packed += chunk
        _refuse_past(limit, len(packed))
    return bytes(packed)


async def _bytes_of(request: Request, limit: int) -> bytes:
    """Read and decompress the body. The limit applies to it both before and after."""
    packed = await raw_bytes_of(request, limit)
    if not (encoding := ",".join(request.headers.getlist("content-encoding"))):
        return packed
    try:
        content = await asyncio.to_thread(decompressed, packed, encoding, limit)
    except (DamagedError, UnknownCompressionError) as error:
        raise MalformedError(f"The request body {error}.") from None
    _refuse_past(limit, len(content))
    return content


def _refuse_past(limit: int, size: int) -> None:
    if size > limit:
        error = TooLargeError if limit == MAX_VALUE_BODY_BYTES else MalformedError
        raise error(f"The request body is over the limit of {limit:,} bytes.")
