"""The code flow with PKCE, and the sessions that it ends in.

A server keeps nothing between requests. The browser's tab holds the flow's verifier, and then the
session: a token that every server can check, as its key is made from the client's secret. It is
sent as a bearer token and never as a cookie, so no other site can make a browser send it.
"""

import hashlib
import hmac
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TypedDict

from authlib.common.security import generate_token
from authlib.common.urls import add_params_to_uri
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import UnsupportedAlgorithmError
from joserfc.jwk import OctKey

from flowdrop_temporal.api.sign_in.issuer import (
    CLOCK_SKEW,
    TIMEOUT,
    Claims,
    Issuer,
    check_claims,
    reaching_provider,
    refusing_bad_tokens,
)
from flowdrop_temporal.api.sign_in.people import for_session, principal_of
from flowdrop_temporal.core.errors import UnauthenticatedError
from flowdrop_temporal.settings import Principal, Settings

logger = logging.getLogger(__name__)

MAX_SESSION_SECONDS = 3600
"""A session cannot be withdrawn, so the provider is asked again at least this often."""

_SESSION = "flowdrop-session"
_OUR_NONCE = "flowdrop-"


class Attempt(TypedDict):
    url: str
    redirect_uri: str
    state: str
    verifier: str


class Session(TypedDict):
    token: str
    expires_in: int
    refresh_token: str | None
    sign_out_url: str | None


class Provider:
    def __init__(self, settings: Settings) -> None:
        assert settings.oidc_issuer and settings.oidc_client_id and settings.oidc_client_secret
        self._settings, self._issuer = settings, Issuer(settings.oidc_issuer)
        self._client_id = settings.oidc_client_id
        self._secret = settings.oidc_client_secret.get_secret_value()
        purpose = f"{_SESSION} {settings.oidc_issuer.rstrip('/')} {self._client_id}"
        self._key = OctKey.import_key(
            hmac.digest(self._secret.encode(), purpose.encode(), "sha256")
        )

    async def holder(self, token: str) -> Principal:
        """Whom a session, or one of the issuer's access tokens, stands for."""
        with refusing_bad_tokens(), suppress(UnsupportedAlgorithmError):
            claims = jwt.decode(token, self._key, algorithms=["HS256"]).claims
            check_claims(claims, claims["iss"], _SESSION)
            return principal_of(claims, self._settings)
        found = await self._issuer.verified(token, self._settings.oidc_audience or self._client_id)
        # Signing out puts the console's ID token in an address, which browsers and logs keep.
        if str(found.claims.get("nonce")).startswith(_OUR_NONCE):
            raise UnauthenticatedError("The console's ID token is no access token.")
        return principal_of(found.claims, self._settings)

    async def begin(self, console: str) -> Attempt:
        """The provider sends the browser back to `console`, which no caller can choose."""
        endpoints, verifier = await self._issuer.endpoints(), generate_token(64)
        usual = "openid profile email" + " groups" * ("groups" in endpoints.scopes_supported)
        async with self._client() as client:
            url, state = client.create_authorization_url(
                endpoints.authorization_endpoint,
                redirect_uri=console,
                scope=self._settings.oidc_scopes or usual,
                code_verifier=verifier,
                nonce=_nonce(verifier),
            )
        return Attempt(url=url, redirect_uri=console, state=state, verifier=verifier)

    async def finish(self, console: str, code: str, verifier: str) -> Session:
        async with self._client() as client:
            granted = await client.fetch_token(
                grant_type="authorization_code",
                code=code,
                code_verifier=verifier,
                redirect_uri=console,
            )
            claims = await self._identified(granted["id_token"], _nonce(verifier))
            return await self._session(console, client, claims)

    async def renew(self, console: str, refresh_token: str) -> Session:
        """A new session with the person's groups as they are now, if the provider still agrees."""
        async with self._client() as client:
            granted = await client.refresh_token(refresh_token=refresh_token)
            claims = await self._identified(granted["id_token"]) if "id_token" in granted else {}
            return await self._session(console, client, claims)

    async def _identified(self, id_token: str, nonce: str | None = None) -> Claims:
        found = await self._issuer.verified(id_token, self._client_id)
        expected = {"nonce": nonce, "client_id": self._client_id}
        with refusing_bad_tokens():
            CodeIDToken(found.claims, found.header, params=expected).validate(leeway=CLOCK_SKEW)
        return found.claims

    async def _session(self, console: str, client: AsyncOAuth2Client, claims: Claims) -> Session:
        endpoints = await self._issuer.endpoints()
        granted: Claims = client.token or {}
        # Some providers leave the groups out of the ID token, and some send none on a renewal.
        if endpoints.userinfo_endpoint and self._settings.oidc_groups_claim not in claims:
            reply = await client.get(endpoints.userinfo_endpoint, auth=client.token_auth)
            more = dict(reply.raise_for_status().json())
            if claims.get("sub", more["sub"]) != more["sub"]:
                raise ValueError("its user info is of another person than its ID token")
            claims = more | claims
        if "sub" not in claims:
            raise UnauthenticatedError("The provider does not say who is signed in.")

        now = int(time.time())
        ends = claims.get("exp", now + int(granted.get("expires_in", MAX_SESSION_SECONDS)))
        ends = min(int(ends), now + MAX_SESSION_SECONDS)
        kept = for_session(claims, self._settings)
        kept |= {"iss": endpoints.issuer, "aud": _SESSION, "exp": ends}
        sign_out = {"client_id": self._client_id, "post_logout_redirect_uri": console}
        sign_out |= {"id_token_hint": granted["id_token"]} if "id_token" in granted else {}
        return Session(
            token=jwt.encode({"alg": "HS256"}, kept, self._key),
            expires_in=ends - now,
            refresh_token=granted.get("refresh_token"),
            sign_out_url=endpoints.end_session_endpoint
            and add_params_to_uri(endpoints.end_session_endpoint, sign_out),
        )

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[AsyncOAuth2Client]:
        endpoints = await self._issuer.endpoints()
        is_basic = "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported
        client = AsyncOAuth2Client(
            self._client_id,
            self._secret,
            token_endpoint_auth_method="client_secret_basic" if is_basic else "client_secret_post",
            token_endpoint=endpoints.token_endpoint,
            code_challenge_method="S256",
            timeout=TIMEOUT,
        )
        try:
            with reaching_provider():
                async with client:
                    yield client
        except OAuthError as error:
            logger.warning("The sign-in provider refused: %r, %r", error.error, error.description)
            raise UnauthenticatedError(
                f"The provider refused the sign-in: {error.error}."
            ) from None


def _nonce(verifier: str) -> str:
    """Ties the ID token to the verifier, so a stolen code is useless even where PKCE is ignored."""
    return _OUR_NONCE + hashlib.sha256(f"nonce {verifier}".encode()).hexdigest()
