"""How requests are read and replies are written (API-1, API-8, STORE-1)."""

import asyncio
from typing import TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from flowdrop_temporal.errors import (
    ConflictError,
    FlowDropError,
    InputError,
    InvalidWorkflowError,
    MalformedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from flowdrop_temporal.values import Json, NotJsonError, dumps, loads

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_VALUE_BODY_BYTES = 2 * MAX_BODY_BYTES
"""Of a launch or an answer, so that a value of 8 MiB fits with its envelope and its escapes."""


class UnauthenticatedError(FlowDropError):
    code = "UNAUTHENTICATED"


class ForbiddenError(FlowDropError):
    code = "ACCESS_DENIED"


_STATUSES: dict[type[FlowDropError], int] = {
    MalformedError: 400,
    InputError: 400,
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InvalidWorkflowError: 422,
    UnavailableError: 503,
}


def reply(body: dict[str, Json], status: int = 200) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(dumps(body), status, headers, media_type="application/json")


def success(data: Json, status: int = 200, **more: Json) -> Response:
    return reply({"success": True, "data": data, **more}, status)


def refusal(status: int, code: str, message: str, **more: Json) -> Response:
    return reply({"success": False, "error": message, "error_code": code, **more}, status)


async def body_of(request: Request, model: type[Model], limit: int = MAX_BODY_BYTES) -> Model:
    """The limit applies while reading. No body at all counts as `{}`."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            error = TooLargeError if limit == MAX_VALUE_BODY_BYTES else MalformedError
            raise error(f"The request body is over the limit of {limit:,} bytes.")
    try:
        document = await asyncio.to_thread(loads, bytes(content)) if content else {}
    except NotJsonError as error:
        raise MalformedError(f"The request body is not usable JSON: {error}.") from None
    try:
        return model.model_validate({} if document == [] else document, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise MalformedError("The request body must be a JSON object.") from None
        raise MalformedError(f"`{first['loc'][0]}` in the request body: {first['msg']}.") from None


def refuse_in_envelopes(app: FastAPI) -> None:
    @app.exception_handler(FlowDropError)
    async def ours(_: Request, error: FlowDropError) -> Response:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        more = {"details": error.problems} if isinstance(error, InvalidWorkflowError) else {}
        return refusal(status, error.code, str(error), **more)

    @app.exception_handler(RequestValidationError)
    async def parameter(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(400, MalformedError.code, f"`{first['loc'][-1]}`: {first['msg']}.")

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        response = refusal(error.status_code, error.detail.upper().replace(" ", "_"), error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> Response:
        return refusal(400, MalformedError.code, "The request body was cut short.")

    @app.exception_handler(Exception)
    async def unknown(_: Request, __: Exception) -> Response:
        return refusal(500, "INTERNAL_ERROR", "The request failed. The server's log has the cause.")
