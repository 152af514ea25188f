"""The console's routes for signing in. They need no token, and set no cookie."""

from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from flowdrop_temporal.api.access import Runs
from flowdrop_temporal.api.bodies import body_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.core.errors import NotFoundError

if TYPE_CHECKING:
    from flowdrop_temporal.api.sign_in.provider import Provider

router = APIRouter(prefix="/sign-in", include_in_schema=False)

_Secret = Annotated[str, Field(pattern=r"^[ -~]+$", max_length=16_000)]


class Code(BaseModel, extra="forbid"):
    code: _Secret
    verifier: _Secret


class Renewal(BaseModel, extra="forbid"):
    refresh_token: _Secret


def _provider(request: Request) -> "Provider":
    provider: Provider | None = request.app.state.provider
    if not provider:
        raise NotFoundError("This server has no sign-in provider.")
    return provider


async def _console(flowdrop: Runs) -> str:
    return f"{flowdrop.public_url}/console/"


Console = Annotated[str, Depends(_console)]


@router.get("")
async def ways(flowdrop: Runs) -> Response:
    settings = flowdrop.settings
    return success({"token": bool(settings.tokens), "provider": bool(settings.oidc_issuer)})


@router.post("/begin")
async def begin(request: Request, console: Console) -> Response:
    return success(await _provider(request).begin(console))


@router.post("/finish")
async def finish(request: Request, console: Console) -> Response:
    provider, body = _provider(request), await body_of(request, Code)
    return success(await provider.finish(console, body.code, body.verifier))


@router.post("/renew")
async def renew(request: Request, console: Console) -> Response:
    provider, body = _provider(request), await body_of(request, Renewal)
    return success(await provider.renew(console, body.refresh_token))
