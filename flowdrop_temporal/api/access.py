"""Decides who may use a route, before its handler runs and so before anything is looked up.

A bearer token names a principal with roles. It is one of `FLOWDROP_TOKENS`, or comes from the
sign-in provider. With neither set, anyone on this machine may do anything, but a web page in their
browser may not. `scope` holds a caller to the workflows that are theirs.
"""

import hmac
import ipaddress
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Query, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer, SecurityScopes

from flowdrop_temporal.api.envelope import ForbiddenError
from flowdrop_temporal.api.scope import Scope, admit
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import FlowDropError, UnauthenticatedError
from flowdrop_temporal.nodes.callback_address import callback_token
from flowdrop_temporal.settings import Principal, Role, Settings
from flowdrop_temporal.telemetry import metrics

HUMAN_ROLES: tuple[Role, ...] = ("viewer", "operator", "author", "approver", "admin")


async def _flowdrop(request: Request) -> FlowDrop:
    flowdrop: FlowDrop = request.app.state.flowdrop
    return flowdrop


Runs = Annotated[FlowDrop, Depends(_flowdrop)]
_Bearer = Annotated[
    HTTPAuthorizationCredentials | None,
    Depends(HTTPBearer(scheme_name="bearer", auto_error=False)),
]


async def _principal(
    request: Request, flowdrop: Runs, bearer: _Bearer, wanted: SecurityScopes
) -> Principal | None:
    if flowdrop.settings.needs_credentials:
        return await _token_holder(request, bearer, flowdrop, wanted.scopes)
    _refuse_other_sites(request, flowdrop.settings)
    # When the API is mounted in another application, that may listen on any address.
    if request.client and not is_loopback(request.client.host):
        raise ForbiddenError("Without FLOWDROP_TOKENS, requests from other machines are refused.")
    await admit(request, flowdrop, Scope())
    return None


async def _name(principal: Annotated[Principal | None, Depends(_principal)]) -> str | None:
    return principal.name if principal else None


async def _vendor(
    request: Request, flowdrop: Runs, bearer: _Bearer, wanted: SecurityScopes
) -> str | None:
    with counting_refusals():
        return await _name(await _principal(request, flowdrop, bearer, wanted))


async def _remote(
    id: str,
    request: Request,
    flowdrop: Runs,
    bearer: _Bearer,
    token: Annotated[str, Query(description="Authorises this callback, and no more.")] = "",
) -> str | None:
    """Authorise a callback, by the token in its address or by the role `callback` (INT-19)."""
    settings = flowdrop.settings
    expected = callback_token(settings, id)
    if expected and _same(token, expected):
        return None
    with counting_refusals():
        if settings.needs_credentials:
            return (await _token_holder(request, bearer, flowdrop, ["callback"])).name
        if expected:
            raise UnauthenticatedError("The callback address lacks its token.")
        _refuse_other_sites(request, settings)
        return None


# A route takes one of these as a parameter to require any one of its roles. The value is the
# caller's name (from `Person` on, the principal), or None if no tokens are set.
Viewer = Annotated[str | None, Security(_name, scopes=["viewer", "operator"])]
Operator = Annotated[str | None, Security(_name, scopes=["operator"])]
Author = Annotated[str | None, Security(_name, scopes=["author"])]
Admin = Annotated[str | None, Security(_name, scopes=["admin"])]
WorkflowReader = Annotated[str | None, Security(_name, scopes=["viewer", "operator", "author"])]
Vendor = Annotated[str | None, Security(_vendor, scopes=["callback"])]
Remote = Annotated[str | None, Security(_remote, scopes=["callback"])]

Person = Annotated[Principal | None, Security(_principal, scopes=HUMAN_ROLES)]
Approver = Annotated[Principal | None, Security(_principal, scopes=["approver"])]
SessionReader = Annotated[Principal | None, Security(_principal, scopes=["viewer", "operator"])]
SessionDriver = Annotated[Principal | None, Security(_principal, scopes=["operator"])]
InboxReader = Annotated[
    Principal | None, Security(_principal, scopes=["viewer", "operator", "approver"])
]
# A route that starts a run gives this to the client as `by`.
Launcher = Annotated[Principal | None, Security(_principal, scopes=["operator"])]


def is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@contextmanager
def counting_refusals() -> Iterator[None]:
    """Count a callback that is refused before it reaches the client, which counts its own."""
    try:
        yield
    except FlowDropError as error:
        metrics.refused_callbacks.add(1, {"code": error.code})
        raise


async def _token_holder(
    request: Request, bearer: _Bearer, flowdrop: FlowDrop, roles: Collection[str]
) -> Principal:
    settings, presented = flowdrop.settings, bearer.credentials.strip() if bearer else ""
    matches = [who for token, who in settings.tokens.items() if _same(presented, token)]
    if presented and not matches and settings.oidc_issuer:
        matches = [await request.app.state.provider.holder(presented)]
    if not presented or not matches:
        raise UnauthenticatedError("This needs a valid bearer token.")
    if matches[0].roles.isdisjoint(roles):
        raise ForbiddenError("Access denied")
    await admit(request, flowdrop, Scope.of(matches[0], roles, settings))
    return matches[0]


def _refuse_other_sites(request: Request, settings: Settings) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    # A page can point its own name at 127.0.0.1, but it cannot change the Host that is sent.
    is_ours = is_loopback(name) or name.lower() == urlsplit(settings.public_url or "").hostname
    is_same_origin = origin is None or origin.partition("://")[2] == host
    is_same_site = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    is_named = origin in settings.cors_origins  # so `*` opens nothing without tokens
    if not (is_ours and (is_named or (is_same_origin and is_same_site))):
        raise ForbiddenError("Without FLOWDROP_TOKENS, requests from other sites are refused.")


def _same(presented: str, expected: str) -> bool:
    return hmac.compare_digest(presented.encode(errors="replace"), expected.encode())
