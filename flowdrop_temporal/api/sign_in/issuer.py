"""What an OpenID Connect issuer publishes, its endpoints and its keys, and the check of a token."""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from joserfc import jws, jwt
from joserfc.errors import BadSignatureError, ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from pydantic import BaseModel

from flowdrop_temporal.core.errors import UnauthenticatedError, UnavailableError

logger = logging.getLogger(__name__)

Claims = dict[str, Any]

TIMEOUT = 10
KEEP_SECONDS = 300.0
"""How long the keys are kept, and so how long one counts after the issuer has withdrawn it."""
REST_SECONDS = 1.0
"""The least time between two reads, since anyone can send a token that names an unknown key."""
CLOCK_SKEW = 60

# Never `none`, nor a shared secret: with that, the public key would pass for the secret.
_SIGNATURES = jws.JWSRegistry(
    algorithms=[f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
    + ["EdDSA", "Ed25519"],
    strict_check_header=False,
)


class Endpoints(BaseModel):
    """The part of the discovery document that is used."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    end_session_endpoint: str | None = None
    scopes_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


class Issuer:
    """Reads the issuer when first needed. While it is down, the last keys that were read count."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._published: tuple[Endpoints, KeySet] | None = None
        self._is_down = False
        self._read_at = -math.inf
        self._reading = asyncio.Lock()

    async def endpoints(self) -> Endpoints:
        return (await self._kept())[0]

    async def verified(self, token: str, audience: str) -> jwt.Token:
        """The token, if this issuer signed it for `audience` and it has not expired."""
        with refusing_bad_tokens():
            _SIGNATURES.get_alg(jws.extract_compact(token.encode()).headers()["alg"])
            endpoints, keys = await self._kept()
            try:
                found = jwt.decode(token, keys, registry=_SIGNATURES)
            except (InvalidKeyIdError, BadSignatureError):  # the issuer may have a new key
                endpoints, keys = await self._fresh()
                found = jwt.decode(token, keys, registry=_SIGNATURES)
            check_claims(found.claims, endpoints.issuer, audience)
        return found

    async def _kept(self) -> tuple[Endpoints, KeySet]:
        if not self._published:
            return await self._fresh()
        if time.monotonic() > self._read_at + KEEP_SECONDS and not self._reading.locked():
            with suppress(UnavailableError):
                await self._fresh()
        return self._published

    async def _fresh(self) -> tuple[Endpoints, KeySet]:
        """Read the issuer again. Requests that wait at the same time share one read."""
        asked_at = time.monotonic()
        async with self._reading:
            if self._read_at < asked_at:
                await asyncio.sleep(max(0, self._read_at + REST_SECONDS - asked_at))
                self._is_down = True
                with suppress(UnavailableError), reaching_provider():
                    self._published, self._is_down = await self._read(), False
                self._read_at = time.monotonic()
        if self._is_down or not self._published:
            raise _provider_down()
        return self._published

    async def _read(self) -> tuple[Endpoints, KeySet]:
        async with httpx2.AsyncClient(timeout=TIMEOUT) as http:
            document = await http.get(f"{self._url}/.well-known/openid-configuration")
            endpoints = Endpoints.model_validate_json(document.raise_for_status().content)
            if endpoints.issuer.rstrip("/") != self._url:
                raise ValueError(f"it calls itself {endpoints.issuer!r}, and not {self._url!r}")
            keys = (await http.get(endpoints.jwks_uri)).raise_for_status().json()
        return endpoints, KeySet.import_key_set(keys)


def check_claims(claims: Claims, issuer: str, audience: str) -> None:
    """A clock that is ahead is allowed for, so a token may come early. It never counts late."""
    jwt.JWTClaimsRegistry(
        leeway=CLOCK_SKEW,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": audience},
        sub={"essential": True, "allow_blank": False},
        exp={"essential": True},
    ).validate(claims)
    if claims["exp"] <= time.time():
        raise ExpiredTokenError("exp")


@contextmanager
def refusing_bad_tokens() -> Iterator[None]:
    try:
        yield
    except ExpiredTokenError:
        raise UnauthenticatedError("The token has expired.") from None
    except (JoseError, ValueError, TypeError, KeyError, RecursionError) as error:
        claim = getattr(error, "claim", None)
        cause = f": its claim `{claim}` is wrong or missing" if claim else ""
        raise UnauthenticatedError(f"This needs a valid bearer token{cause}.") from None


@contextmanager
def reaching_provider() -> Iterator[None]:
    """Treat a reply that cannot be read like none. Only the log has the cause (META-3)."""
    try:
        yield
    except (httpx2.HTTPError, httpx2.InvalidURL, JoseError, ValueError, TypeError, KeyError) as e:
        logger.warning("The sign-in provider cannot be used: %s: %s", type(e).__name__, e)
        raise _provider_down() from None


def _provider_down() -> UnavailableError:
    message = "The sign-in provider cannot be reached. The server's log has the cause."
    return UnavailableError(message, code="PROVIDER_UNAVAILABLE")
