"""Sign-in through an OpenID Connect provider, and that provider's access tokens."""

import asyncio
import base64
import hashlib
import hmac
import json
import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.api import create_app
from flowdrop_temporal.api.sign_in import issuer
from flowdrop_temporal.api.sign_in import provider as sessions
from flowdrop_temporal.api.sign_in.people import principal_of
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from tests.api.server import operations
from tests.support.provider import QUIET, running_provider

pytestmark = QUIET
PUBLIC = "https://flows.test/tools"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        provider.knows("u1", name="Dana", groups=["finance", "choir"])
        yield provider


@pytest.fixture(autouse=True)
def _provider_is_up_and_may_be_read_often(provider, monkeypatch):
    provider.is_down, provider.other_name = False, None
    monkeypatch.setattr(issuer, "REST_SECONDS", 0)


class Server:
    """An application in this process. No two share anything but their settings."""

    def __init__(self, client, provider, **settings):
        plugin = FlowDropPlugin(settings=Settings(**provider.settings | settings))
        self.app = create_app(FlowDrop(client, plugin=plugin, public_url=PUBLIC))
        self.provider = provider

    async def send(self, request, body=None, token=None, **headers):
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        transport, base = httpx.ASGITransport(self.app), f"http://127.0.0.1{API_PREFIX}"
        async with httpx.AsyncClient(transport=transport, base_url=base) as http:
            return await http.request(*request.split(), json=body, headers=headers)

    async def data(self, *request, **options):
        reply = await self.send(*request, **options)
        assert reply.status_code == 200, reply.text
        assert "set-cookie" not in reply.headers
        return reply.json()["data"]

    async def status(self, token, request="GET /me"):
        return (await self.send(request, token=token)).status_code

    async def code(self, subject="u1"):
        attempt = await self.data("POST /sign-in/begin")
        _, query = await self.provider.authorize(attempt["url"], subject)
        assert query["state"] == attempt["state"]
        return {"code": query["code"], "verifier": attempt["verifier"]}

    async def session(self, subject="u1"):
        return await self.data("POST /sign-in/finish", await self.code(subject))


@pytest.fixture(scope="module")
def new_server(_shared, provider):
    return lambda **settings: Server(_shared.test.flowdrop.client, provider, **settings)


@pytest.fixture(scope="module")
def server(new_server):
    return new_server()


def base64url(content):
    return base64.urlsafe_b64encode(content).rstrip(b"=").decode()


async def test_a_group_can_be_limited_to_some_workflows(new_server):
    server = new_server(oidc_workflows={"finance": ["refund*"]})
    me = await server.data("GET /me", token=(await server.session())["token"])
    assert me["workflows"] == ["refund*"]


async def test_any_server_can_take_each_step(server, new_server):
    other = new_server()
    session = await other.data("POST /sign-in/finish", await server.code())
    me = await server.data("GET /me", token=session["token"])
    assert (me["name"], me["roles"]) == ("Dana", ["approver"])
    assert await server.status(session["token"], "GET /executions") == 403
    assert await new_server(oidc_client_secret="another").status(session["token"]) == 401


async def test_no_route_is_open_though_no_tokens_are_set(server, api):
    assert await server.data("GET /sign-in") == {"token": False, "provider": True}
    for route, operation in operations(api.document).items():
        if "security" in operation and API_PREFIX in route:
            assert await server.status(None, route.replace(API_PREFIX, "")) == 401, route


async def test_the_request_has_pkce_and_only_our_own_return_address(server, provider):
    elsewhere = "https://other.test/"
    attempt = await server.data(
        f"POST /sign-in/begin?redirect_uri={elsewhere}&next={elsewhere}",
        {"redirect_uri": elsewhere},
        **{"Host": "other.test", "X-Forwarded-Host": "other.test", "Referer": elsewhere},
    )
    asked = dict(parse_qsl(urlsplit(attempt["url"]).query))
    challenge = base64url(hashlib.sha256(attempt["verifier"].encode()).digest())
    assert (asked["code_challenge"], asked["code_challenge_method"]) == (challenge, "S256")
    assert "other.test" not in str(attempt) and attempt["verifier"] not in attempt["url"]
    assert (await provider.authorize(attempt["url"], "u1"))[0] == f"{PUBLIC}/console/"


async def test_a_code_counts_once_and_only_for_the_tab_that_asked(server):
    code = await server.code()
    await server.data("POST /sign-in/finish", code)
    stolen = await server.code() | {"verifier": code["verifier"]}
    for body, cause in ((code, "invalid_grant"), (stolen, "nonce")):
        reply = await server.send("POST /sign-in/finish", body)
        assert (reply.status_code, cause in reply.text) == (401, True), reply.text


async def test_only_the_issuers_own_live_tokens_for_us_count(server, provider):
    good, now = provider.access_token(), int(time.time())
    head, body, signature = good.split(".")

    def unsigned(algorithm, claims):
        parts = ({"alg": algorithm}, claims)
        return ".".join(base64url(json.dumps(each).encode()) for each in parts)

    confused = unsigned("HS256", provider.claims())
    public_key = provider.key.as_pem(private=False)
    own = provider.claims(aud="flowdrop-session")
    bad = {
        "expired": provider.access_token(exp=now - 1),
        "never expires": provider.access_token(exp=None),
        "not yet valid": provider.access_token(nbf=now + 600),
        "for another audience": provider.access_token(aud="payroll"),
        "for no audience": provider.access_token(aud=None),
        "of another issuer": provider.access_token(iss="https://other.test"),
        "of nobody": provider.access_token(sub=None),
        "of a blank": provider.access_token(sub=""),
        "of a foreign key": provider.access_token(RSAKey.generate_key()),
        "unsigned": unsigned("none", provider.claims()) + ".",
        "with its signature cut": f"{head}.{body}.",
        "changed": f"{head}.{provider.access_token(sub='u2').split('.')[1]}.{signature}",
        "signed with the public key": (
            f"{confused}.{base64url(hmac.digest(public_key, confused.encode(), 'sha256'))}"
        ),
        "a made-up session": jwt.encode({"alg": "HS256"}, own, OctKey.generate_key()),
        "with a list for an algorithm": unsigned([], {}) + ".e30",
        "with a list for a header": "W10.e30.e30",
        "no JWT": "opaque",
        "dots": "..",
    }
    assert {name: await server.status(bad[name]) for name in bad} == dict.fromkeys(bad, 401)
    assert await server.status(good) == 200
    assert (
        await server.status(provider.access_token(aud=["payroll", "flowdrop"], iat=now + 9)) == 200
    )


async def test_the_id_token_that_signing_out_leaves_in_a_browsers_history_is_no_bearer(server):
    address = (await server.session())["sign_out_url"]
    assert await server.status(dict(parse_qsl(urlsplit(address).query))["id_token_hint"]) == 401


async def test_roles_come_from_groups_alone(server, new_server, provider):
    for groups in (None, [], ["choir"], "operator", {"ops": 1}):
        assert await server.status(provider.access_token(groups=groups, roles=["operator"])) == 403
    robot = provider.access_token(groups="robots")
    assert await server.status(robot, "POST /interrupts/unknown/callback") == 400

    tokens = {"s3cret": {"name": "ci", "roles": ["viewer"]}}
    other = new_server(oidc_groups_claim="realm.roles", oidc_audience="api://flows", tokens=tokens)
    nested = {"groups": None, "realm": {"roles": ["ops"]}}
    assert await other.status(provider.access_token(aud="api://flows", **nested)) == 200
    assert await other.status(provider.access_token(**nested)) == 401
    assert await other.status("s3cret") == 200


def test_a_person_is_their_issuer_and_subject(provider):
    def person(**claims):
        return principal_of(provider.claims(**claims), Settings(**provider.settings))

    dana = person(name="Dana", email="dana@shop.test", email_verified=True)
    assert (dana.name, dana.email) == ("Dana (dana@shop.test)", "dana@shop.test")
    assert person(name="Dana Married").identity == dana.identity
    copy = person(sub="u2", name="Dana\n\u202e", email="dana@shop.test", email_verified="false")
    assert (copy.name, copy.email, copy.identity) == ("Dana", None, f"{provider.url}#u2")


async def test_a_renewal_has_the_groups_of_now_and_ends_when_the_provider_says(server, provider):
    provider.knows("mover", groups=["finance"])
    renewal = {"refresh_token": (await server.session("mover"))["refresh_token"]}
    provider.knows("mover", groups=["ops"])
    renewed = await server.data("POST /sign-in/renew", renewal)
    assert "operator" in (await server.data("GET /me", token=renewed["token"]))["roles"]
    assert renewed["expires_in"] == sessions.MAX_SESSION_SECONDS  # the provider would give days
    provider.revokes("mover")
    assert (await server.send("POST /sign-in/renew", renewal)).status_code == 401


async def test_a_session_expires(server, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSION_SECONDS", 0)
    reply = await server.send("GET /me", token=(await server.session())["token"])
    assert (reply.status_code, reply.json()["error"]) == (401, "The token has expired.")


async def test_a_new_key_counts_at_once_and_a_withdrawn_one_stops(server, provider, monkeypatch):
    assert await server.status(first := provider.access_token()) == 200
    provider.changes_its_key()
    assert await server.status(second := provider.access_token()) == 200
    assert await server.status(first) == 401

    provider.changes_its_key()
    monkeypatch.setattr(issuer, "KEEP_SECONDS", 0)
    assert await server.status(second) == 401
    assert await server.status((await server.session())["token"]) == 200


async def test_many_bad_tokens_at_once_share_a_read_of_the_keys(server, provider, monkeypatch):
    monkeypatch.setattr(issuer, "REST_SECONDS", 1)
    foreign = provider.access_token(RSAKey.generate_key())
    provider.asked.clear()
    assert await asyncio.gather(*(server.status(foreign) for _ in range(20))) == [401] * 20
    assert provider.asked.count("/jwks") <= 2


async def test_a_provider_that_is_down_signs_nobody_out(server, new_server, provider, monkeypatch):
    session, code, cold = await server.session(), await server.code(), new_server()
    provider.is_down = True
    monkeypatch.setattr(issuer, "KEEP_SECONDS", 0)
    assert await cold.status(session["token"]) == 200
    assert await server.status(provider.access_token()) == 200
    for reply in (
        await cold.send("POST /sign-in/begin"),
        await cold.send("GET /me", token=provider.access_token()),
        await server.send("POST /sign-in/finish", code),
        await server.send("POST /sign-in/renew", {"refresh_token": session["refresh_token"]}),
    ):
        assert (reply.status_code, reply.json()["error_code"]) == (503, "PROVIDER_UNAVAILABLE")
        assert provider.url not in reply.text
    provider.is_down = False
    assert await cold.status((await cold.session())["token"]) == 200


async def test_a_provider_that_has_another_name_is_not_believed(new_server, provider, caplog):
    provider.other_name = f"{provider.url}/another-tenant"
    assert await new_server().status(None, "POST /sign-in/begin") == 503
    assert f"calls itself {provider.other_name!r}" in caplog.text


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"ISSUER": ""}, "FLOWDROP_OIDC_ISSUER: the other"),
        ({"CLIENT_SECRET": ""}, "FLOWDROP_OIDC_ISSUER: it needs"),
        ({"ISSUER": "http://login.test"}, "must be an https address"),
        ({"ROLES": "finance=approver"}, "FLOWDROP_OIDC_ROLES: it is not valid JSON"),
        ({"ROLES": '{"finance": ["owner"]}'}, "FLOWDROP_OIDC_ROLES: Input should be 'viewer'"),
    ],
)
def test_half_a_set_up_is_refused(monkeypatch, wrong, cause):
    whole = {"ISSUER": "https://login.test", "CLIENT_ID": "flowdrop", "CLIENT_SECRET": "s3cret"}
    for name, value in (whole | wrong).items():
        monkeypatch.setenv(f"FLOWDROP_OIDC_{name}", value)
    with pytest.raises(SettingsError, match=cause):
        Settings.load()


def test_a_mounted_api_needs_to_know_its_address(api, provider):
    plugin = FlowDropPlugin(settings=Settings(**provider.settings))
    with pytest.raises(SettingsError, match="FLOWDROP_PUBLIC_URL"):
        create_app(FlowDrop(api.test.flowdrop.client, plugin=plugin))
