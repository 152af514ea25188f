"""Who may use which route: with tokens, with a callback's own token, and with none."""

import re

import httpx
import pytest

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.api import create_app
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from tests.api.drafts import calling
from tests.api.server import ROLES, operations
from tests.support.runs import ends

rule = pytest.mark.rule
EDITOR = "https://editor.test"
ROUTES = {
    "": "GET /health, GET /openapi.json, POST /hooks/{id}",
    "viewer operator author approver admin": "GET /me, GET /system/version, GET /system/config",
    "viewer operator author": """
        GET /nodes, GET /nodes/{id}, GET /categories, GET /port-config, GET /workflows,
        GET /workflows/{id}, GET /workflows/{id}/export, GET /workflows/{id}/schema,
        GET /workflows/{id}/hooks""",
    "author": """
        POST /workflows, POST /workflows/import, POST /workflows/validate, PUT /workflows/{id},
        DELETE /workflows/{id}""",
    "viewer operator": """
        GET /executions, GET /executions/{id}, GET /executions/{id}/logs, GET /pipeline/{id},
        GET /workflow/{id}/pipelines, GET /pipeline/{id}/status, GET /pipeline/{id}/result,
        GET /pipeline/{id}/graph, GET /pipeline/{id}/jobs, GET /pipeline/{id}/jobs/{job_id},
        GET /pipeline/{id}/events, GET /pipeline/{id}/logs, GET /pipelines/{id}/interrupts,
        GET /workflows/{id}/playground/sessions, GET /playground/sessions/{id},
        GET /playground/sessions/{id}/messages, GET /playground/sessions/{id}/interrupts,
        GET /playground/sessions/{id}/messages/{message_id},
        GET /playground/sessions/{id}/messages/{message_id}/status,
        GET /finished, GET /workflows/{id}/stats,
        GET /pipeline/{id}/timeline, GET /pipeline/{id}/signal, GET /pipeline/{id}/relatives,
        GET /pipeline/{id}/conversation, GET /maps/{id}, GET /limits, GET /pipeline/{id}/limit""",
    "operator": """
        POST /workflows/{id}/execute, POST /pipelines/{id}/rerun, POST /pipeline/{id}/execute,
        POST /pipelines/{id}/cancel, POST /pipelines/{id}/pause, POST /pipelines/{id}/resume,
        POST /pipelines/{id}/retry, POST /pipeline/{id}/stop, POST /executions/{id}/cancel,
        POST /interrupts/{id}/cancel, POST /interrupts/{id}/extend, POST /pipelines/{id}/migrate,
        POST /workflows/{id}/playground/sessions, DELETE /playground/sessions/{id},
        POST /playground/sessions/{id}/messages, POST /playground/sessions/{id}/stop""",
    "viewer operator approver": "GET /interrupts, GET /interrupts/{id}",
    "admin": "DELETE /pipeline/{id}, DELETE /playground/sessions/{id}/data, POST /system/gc",
    "approver": "POST /interrupts/{id}",
    "callback": "POST /interrupts/{id}/callback, POST /events/{key}",
}
ALLOWED = {
    route.strip(): set(roles.split()) for roles in ROUTES for route in ROUTES[roles].split(",")
}


@pytest.fixture(scope="module")
def options():
    return {"callback_secret": "the signing s3cret", "cors_origins": [EDITOR]}


def bare(route):
    return re.sub("/api/flowdrop|/flowdrop/api", "", route)


@rule("PIPE-6", "META-9", "INT-19")
async def test_every_route_with_every_role(api):
    routes = operations(api.document)
    assert set(map(bare, routes)) == ALLOWED.keys()
    for route, operation in routes.items():
        allowed, request = ALLOWED[bare(route)], re.sub(r"{\w+}", "unknown", route)
        assert {
            role for need in operation.get("security", ()) for role in need["bearer"]
        } == allowed
        for role in (*ROLES, "admin", None, "stranger"):
            # A body that any handler would refuse: access is decided first, and nothing changes.
            reply = await api.send(request, b'{"', role="only-admin" if role == "admin" else role)
            if role in allowed or not allowed:
                assert reply.status_code in (200, 400, 404), (route, role)
            else:
                assert reply.status_code == (401 if role in (None, "stranger") else 403), (
                    route,
                    role,
                )
            if "/schema" not in route:
                assert reply.headers["cache-control"] == "no-store", route


async def test_only_a_whole_bearer_token_counts(api):
    for header in ("Bearer", "Bearer admin-s3cre", "Basic admin-s3cret", b"Bearer \xff"):
        reply = await api.send("GET /me", role=None, headers={"Authorization": header})
        assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    assert await api.refusal("GET /me?token=admin-s3cret", role=None) == (401, "UNAUTHENTICATED")
    assert await api("GET /me", role="viewer") == {"name": "the viewer", "roles": ["viewer"]}


@rule("INT-19")
async def test_a_callbacks_token_answers_its_own_wait_and_nothing_else(api, remote):
    async def echo(call):
        call.reply(200, call.body)

    remote.on("/ask", echo)
    runs, waits = [], []
    for _ in range(2):
        runs.append(await api.launch(calling(remote)))
        waits.append((await api.resting(runs[-1]))["id"])
    address = remote.calls[0].json["callback_url"].removeprefix(api.origin)
    token = address.partition("?token=")[2]

    for route in operations(api.document):
        if ALLOWED[bare(route)]:
            request = re.sub(r"{\w+}", waits["/callback" in route], route) + f"?token={token}"
            refusal = await api.refusal(request, {"value": 1}, role=None)
            assert refusal == (401, "UNAUTHENTICATED"), route
    as_bearer = {"Authorization": f"Bearer {token}"}
    assert await api.refusal("GET /me", headers=as_bearer) == (401, "UNAUTHENTICATED")

    # Nor can a person read it anywhere, and so answer as the remote.
    for route in ALLOWED:
        if route.startswith("GET "):
            id = waits[0] if route.startswith("GET /interrupts") else runs[0].id
            assert (
                token not in (await api.send(route.format(id=id, job_id=1, message_id=1))).text
            ), route

    await api(f"POST {address}", {"value": 1}, role=None)
    await ends(runs[0])


async def test_the_named_sites_may_call_from_a_browser(api):
    def preflight(origin):
        asked = {"Access-Control-Request-Method": "PUT", "Origin": origin}
        asked["Access-Control-Request-Headers"] = "authorization, content-type"
        return api.http.options("/workflows/flow", headers=asked)

    allowed = (await preflight(EDITOR)).headers
    assert allowed["access-control-allow-origin"] == EDITOR
    assert "authorization" in allowed["access-control-allow-headers"].lower()
    assert "access-control-allow-origin" not in (await preflight("https://other.test")).headers
    for role in ("viewer", None):  # the editor can read a refusal too
        headers = (await api.send("GET /nodes/step", role=role, headers={"Origin": EDITOR})).headers
        assert headers["access-control-allow-origin"] == EDITOR
        assert "access-control-allow-credentials" not in headers


@pytest.fixture
def without_tokens(api, tmp_path):
    """Calls an application in this process, as a client at any address would."""

    async def status(request, headers={}, *, peer="127.0.0.1", body=None, **settings):
        plugin = FlowDropPlugin(settings=Settings(**settings))
        app = create_app(FlowDrop(api.test.flowdrop.client, plugin=plugin), tmp_path)
        transport = httpx.ASGITransport(app, client=(peer, 1))
        base = f"http://127.0.0.1:8000{API_PREFIX}"
        async with httpx.AsyncClient(transport=transport, base_url=base) as http:
            return (await http.request(*request.split(), headers=headers, json=body)).status_code

    return status


@pytest.mark.parametrize(
    ("headers", "setting", "status"),
    [
        ({}, {}, 201),
        ({"Host": "[::1]:8000"}, {"peer": "::ffff:127.0.0.1"}, 201),
        ({"Origin": "http://127.0.0.1:8000", "Sec-Fetch-Site": "same-origin"}, {}, 201),
        ({"Origin": EDITOR, "Sec-Fetch-Site": "cross-site"}, {"cors_origins": EDITOR}, 201),
        ({"Origin": EDITOR}, {}, 403),
        ({"Origin": EDITOR}, {"cors_origins": f"{EDITOR}/"}, 201),
        ({"Origin": EDITOR}, {"cors_origins": "*"}, 403),
        ({"Origin": "null"}, {}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, {}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, {}, 403),
        ({"Host": "other.test:8000", "Origin": "http://other.test:8000"}, {}, 403),
        ({}, {"peer": "192.0.2.1"}, 403),
    ],
)
async def test_with_no_tokens_this_machine_may_do_all_and_a_web_page_nothing(
    without_tokens, tmp_path, headers, setting, status
):
    assert await without_tokens("POST /workflows", headers, body={"name": "x"}, **setting) == status
    assert len(list(tmp_path.iterdir())) == (status == 201)


async def test_with_no_tokens_a_callback_needs_its_address_and_any_token_in_it(without_tokens):
    request, body = "POST /interrupts/unknown/callback", {"value": 1}
    assert await without_tokens(request, body=body) == 404
    assert await without_tokens(request, {"Origin": EDITOR}, body=body) == 403
    assert await without_tokens(request, body=body, callback_secret="s3cret") == 401
