"""The one gate that every JSON request body goes through (API-1, STORE-1)."""

import asyncio
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError

from flowdrop_temporal.errors import MalformedError, TooLargeError
from flowdrop_temporal.values import Json, NotJsonError, loads

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_VALUE_BODY_BYTES = 2 * MAX_BODY_BYTES
"""Of a launch or an answer, so that a value of 8 MiB fits with its envelope and its escapes."""


async def json_of(request: Request, limit: int = MAX_BODY_BYTES) -> Json:
    """An object or an array, or `None` for no body at all. The limit applies while reading."""
    declared = request.headers.get("content-length", "")
    _refuse_past(limit, int(declared) if declared.isdecimal() else 0)
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        _refuse_past(limit, len(content))
    if not content:
        return None
    try:
        document = await asyncio.to_thread(loads, bytes(content))
    except NotJsonError as error:
        raise MalformedError(f"The request body is not usable JSON: {error}.") from None
    if not isinstance(document, dict | list):
        raise MalformedError("The request body must be a JSON object or array.")
    return document


async def body_of(request: Request, model: type[Model], limit: int = MAX_BODY_BYTES) -> Model:
    """No body at all counts as `{}`, and so does `[]`, which is how PHP writes it."""
    return parsed(await json_of(request, limit) or {}, model)


def parsed(document: Json, model: type[Model]) -> Model:
    if not isinstance(document, dict):
        raise MalformedError("The request body must be a JSON object.")
    try:
        return model.model_validate(document, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        # The members of a union show in the location, as `list[any]`.
        place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
        raise MalformedError(f"`{place}` in the request body: {first['msg']}.") from None


def _refuse_past(limit: int, size: int) -> None:
    if size > limit:
        error = TooLargeError if limit == MAX_VALUE_BODY_BYTES else MalformedError
        raise error(f"The request body is over the limit of {limit:,} bytes.")
