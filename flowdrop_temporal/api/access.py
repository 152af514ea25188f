"""Who may use a route. This is decided before its handler runs, and so before any lookup.

With `FLOWDROP_TOKENS`, a bearer token names a principal with roles. Without, anyone on this
machine may do anything, but a web page in their browser may not.
"""

import hmac
import ipaddress
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request

from flowdrop_temporal.api.envelope import ForbiddenError, UnauthenticatedError
from flowdrop_temporal.callbacks import callback_token
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.settings import Role, Settings


async def _flowdrop(request: Request) -> FlowDrop:
    flowdrop: FlowDrop = request.app.state.flowdrop
    return flowdrop


Runs = Annotated[FlowDrop, Depends(_flowdrop)]


def _any_of(*roles: Role) -> Any:
    async def caller(request: Request, flowdrop: Runs) -> str | None:
        return _authorise(request, flowdrop.settings, roles)

    return Depends(caller)


async def _remote(request: Request, flowdrop: Runs) -> str | None:
    """INT-19: the callback route has an authority of its own, and its token has no other."""
    expected = callback_token(flowdrop.settings, request.path_params["id"])
    if expected and _same(request.query_params.get("token", ""), expected):
        return None
    if expected and not flowdrop.settings.tokens:
        raise UnauthenticatedError("The callback address lacks its token.")
    return _authorise(request, flowdrop.settings, ("callback",))


# Each is the caller's name, if there are tokens.
Viewer = Annotated[str | None, _any_of("viewer", "operator")]
Operator = Annotated[str | None, _any_of("operator")]
Approver = Annotated[str | None, _any_of("approver")]
InboxReader = Annotated[str | None, _any_of("viewer", "operator", "approver")]
Remote = Annotated[str | None, Depends(_remote)]


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _authorise(request: Request, settings: Settings, roles: tuple[Role, ...]) -> str | None:
    if not settings.tokens:
        _refuse_other_sites(request, settings)
        return None
    scheme, _, presented = request.headers.get("authorization", "").partition(" ")
    matches = [who for token, who in settings.tokens.items() if _same(presented.strip(), token)]
    if scheme.lower() != "bearer" or not presented.strip() or not matches:
        raise UnauthenticatedError("This needs a valid bearer token.")
    if matches[0].roles.isdisjoint(roles):
        raise ForbiddenError("Access denied")
    return matches[0].name


def _refuse_other_sites(request: Request, settings: Settings) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    # A page can point its own name at 127.0.0.1, but it cannot change the Host that is sent.
    is_ours = is_loopback(name) or name.lower() == urlsplit(settings.public_url or "").hostname
    is_same_origin = origin is None or origin.partition("://")[2] == host
    site = request.headers.get("sec-fetch-site", "none")
    if not (is_ours and is_same_origin and site in ("none", "same-origin")):
        raise ForbiddenError("Without FLOWDROP_TOKENS, requests from other sites are refused.")


def _same(presented: str, expected: str) -> bool:
    return hmac.compare_digest(presented.encode(errors="replace"), expected.encode())
