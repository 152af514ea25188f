"""How replies and refusals are written (API-7, API-8). docs/api.md lists the codes."""

import logging

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from flowdrop_temporal.core.errors import (
    ConflictError,
    FlowDropError,
    InputError,
    InvalidWorkflowError,
    MalformedError,
    NotAskedError,
    NotFoundError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from flowdrop_temporal.core.values import Json, dumps

logger = logging.getLogger(__name__)

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

RETRY_AFTER = 30
"""Seconds after which a request that got 503 is worth sending again."""


class ForbiddenError(FlowDropError):
    """The caller lacks the role, or calls from a machine or a site that is not allowed."""

    code = "ACCESS_DENIED"


class PreconditionError(FlowDropError):
    """`If-Match` does not name the workflow's current version."""

    code = "PRECONDITION_FAILED"


_STATUSES: dict[type[FlowDropError], int] = {
    MalformedError: 400,
    InputError: 400,
    UnauthenticatedError: 401,
    ForbiddenError: 403,
    NotAskedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    PreconditionError: 412,
    TooLargeError: 413,
    InvalidWorkflowError: 422,
    UnavailableError: 503,
}

_FOR_THE_LOG = (UnavailableError.code, "TEMPORAL_DENIED", "NO_NAMESPACE", "UNSUPPORTED")
"""Codes whose cause goes only to the log, as it may name our hosts and paths (META-3)."""


def reply(body: dict[str, Json], status: int = 200) -> Response:
    headers = dict(HEADERS)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status == 503:
        headers["Retry-After"] = str(RETRY_AFTER)
    return Response(dumps(body), status, headers, media_type="application/json")


def success(data: Json, status: int = 200, **more: Json) -> Response:
    return reply({"success": True, "data": data, **more}, status)


def refusal(status: int, code: str, message: str, **more: Json) -> Response:
    return reply({"success": False, "error": message, "error_code": code, **more}, status)


def public_message(error: FlowDropError) -> str:
    """What a caller is told of the error. A cause that is not for callers goes to the log."""
    if error.code not in _FOR_THE_LOG:
        return str(error)
    logger.warning("A request failed: %s", error.__cause__ or error)
    return str(error).partition(":")[0].rstrip(".") + ". The server's log has the cause."


def refuse_in_envelopes(app: FastAPI) -> None:
    """Install the handlers that turn every exception into a JSON refusal."""

    @app.exception_handler(FlowDropError)
    async def ours(_: Request, error: FlowDropError) -> Response:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        problems = error.problems if isinstance(error, InvalidWorkflowError | InputError) else ()
        more = {"details": problems} if problems else {}
        return refusal(status, error.code, public_message(error), **more)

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
