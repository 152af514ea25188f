"""An OpenID Connect provider on loopback, which can go down, change its key and sign tokens."""

import json
import logging
import re
import threading
import time
import warnings
from contextlib import contextmanager
from datetime import timedelta
from operator import attrgetter
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
import werkzeug.serving
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from joserfc import jwt
from joserfc.jwk import RSAKey

with warnings.catch_warnings(record=True):  # it uses parts of Authlib that are deprecated
    import oidc_provider_mock
    from authlib import jose
    from oidc_provider_mock._app import OpenIDCode
    from oidc_provider_mock._storage import storage

CLIENT_ID = "flowdrop"
QUIET = pytest.mark.filterwarnings(
    "ignore::authlib.deprecate.AuthlibDeprecationWarning:(oidc_provider_mock|authlib.oidc.core.grants)"
)
ROLES = {"finance": ["approver"], "ops": ["operator", "approver"], "robots": ["callback"]}


class Provider:
    def __init__(self, life):
        self._app = oidc_provider_mock.app(require_nonce=True, access_token_max_age=life)
        self._app.after_request(_without_other_hosts)
        self.server = werkzeug.serving.make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.is_down, self.other_name, self.asked = False, None, []
        with self._app.test_request_context():
            self._app.preprocess_request()
            self._storage = storage._get_current_object()

    def _serve(self, environ, respond):
        self.asked.append(environ["PATH_INFO"])
        if self.is_down:
            respond("502 Bad Gateway", [])
            return [b"<h1>Bad Gateway</h1>"]
        if self.other_name and "well-known" in environ["PATH_INFO"]:
            document = self._app.test_client().get(environ["PATH_INFO"], base_url=self.url).json
            respond("200 OK", [])
            return [json.dumps(document | {"issuer": self.other_name}).encode()]
        return self._app(environ, respond)

    @property
    def settings(self):
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": CLIENT_ID,
            "oidc_client_secret": "the client's secret",
            "oidc_roles": ROLES,
        }

    def knows(self, subject, **claims):
        self._app.test_client().put(f"/users/{subject}", json=claims)

    def revokes(self, subject):
        self._app.test_client().post(f"/users/{subject}/revoke-tokens")

    def changes_its_key(self):
        self._storage.jwk = jose.RSAKey.generate_key(is_private=True)

    @property
    def key(self):
        return RSAKey.import_key(self._storage.jwk.as_dict(is_private=True))

    def claims(self, **more):
        """Those of a good access token. One that is given as None is left out."""
        usual = {"iss": self.url, "aud": CLIENT_ID, "sub": "u1", "exp": int(time.time()) + 600}
        return {k: v for k, v in (usual | {"groups": ["ops"]} | more).items() if v is not None}

    def access_token(self, key=None, **claims):
        header = {"alg": "RS256", "typ": "at+jwt", "kid": self.key.kid}
        return jwt.encode(header, self.claims(**claims), key or self.key)

    async def authorize(self, url, subject):
        """Sign in as a browser would. Returns where it is sent back to, and the query."""
        async with httpx.AsyncClient(trust_env=False) as http:
            back = (await http.post(url, data={"sub": subject})).headers["location"]
        return back.partition("?")[0], dict(parse_qsl(urlsplit(back).query))


def _fit_to_authlib(patch):
    """Version 0.3.4 of the mock uses names that Authlib 1.10 no longer has."""

    def claims(grant, client):
        config = grant.get_jwt_config(None)
        return {"iss": config["iss"], "exp": int(time.time()) + config["exp"]}

    for name in ("data", "redirect_uri"):
        moved = property(attrgetter(f"payload.{name}"))
        patch.setattr(FlaskOAuth2Request, name, moved, raising=False)
    patch.setattr(OpenIDCode, "get_client_claims", claims)
    patch.setattr(
        OpenIDCode, "resolve_client_private_key", lambda grant, _: grant.get_jwt_config(None)["key"]
    )


def _without_other_hosts(response):
    """Its pages take their style from the internet."""
    if response.mimetype == "text/html":
        response.data = re.sub(rb"<link[^>]*>", b'<link rel="icon" href="data:,">', response.data)
    return response


@contextmanager
def running_provider(life=timedelta(minutes=30)):
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    provider = Provider(life)
    thread = threading.Thread(target=provider.server.serve_forever, args=(0.05,))
    thread.start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            _fit_to_authlib(patch)
            yield provider
    finally:
        provider.server.shutdown()
        thread.join()
