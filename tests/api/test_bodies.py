"""The one gate for request bodies, and how failures are told."""

import asyncio
import re
from urllib.parse import urlsplit

import pytest

from flowdrop_temporal.api.bodies import MAX_BODY_BYTES, MAX_VALUE_BODY_BYTES
from flowdrop_temporal.api.store import changes
from tests.api.drafts import calling, draft
from tests.api.server import operations
from tests.support.runs import PATIENCE, ends, eventually

rule = pytest.mark.rule


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return {"blob_store": str(tmp_path_factory.mktemp("blobs"))}


def nested(levels):
    """A workflow that nests this deep."""
    return b'{"name": "x", "more": %b}' % (b"[" * (levels - 1) + b"]" * (levels - 1))


def of_size(size):
    return b'{"name": "x"}'.ljust(size)


@rule("API-1", "STORE-1")
async def test_every_route_refuses_the_same_bodies_in_the_same_way(api):
    wrong = [b"{", b" ", b"null", b'"text"', b"7", b"\xff", b"[NaN]", b"[1e999]", nested(64)]
    wrong += [b"[" * 100_000, b"[%b]" % (b"9" * 5000)]
    for route, operation in operations(api.document).items():
        has_body = route.startswith(("POST", "PUT")) and not route.endswith("sessions/{id}/stop")
        assert ("requestBody" in operation) == has_body
        takes_json = "requestBody" in operation and not route.endswith(("/{key}", "/hooks/{id}"))
        for body in wrong if takes_json else ():
            role = operation["security"][0]["bearer"][0]
            refusal = await api.refusal(re.sub(r"{\w+}", "x", route), body, role=role)
            assert refusal == (400, "MALFORMED"), (route, body[:20])
    assert api.files() == {}


@rule("API-1", "STORE-1")
async def test_the_limits_are_exact(api):
    for request in ("POST /workflows", "POST /workflows/import", "POST /workflows/validate"):
        for body in (b"", of_size(8_388_609)):
            assert await api.refusal(request, body) == (400, "MALFORMED")
    assert api.files() == {}
    for body in (nested(63), of_size(8_388_608)):
        await api("POST /workflows", body, 201)
    assert len(await api("GET /workflows")) == 2


@rule("STORE-1")
@pytest.mark.parametrize(
    ("path", "limit", "status"),
    [
        ("/workflows", MAX_BODY_BYTES, b"400"),
        ("/workflows/x/execute", MAX_VALUE_BODY_BYTES, b"413"),
    ],
)
@pytest.mark.parametrize("is_chunked", [True, False])
async def test_a_body_is_refused_before_it_has_ended(api, path, limit, status, is_chunked):
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(api.origin).port)
    framing = "Transfer-Encoding: chunked" if is_chunked else f"Content-Length: {limit + 1}"
    head = f"POST /api/flowdrop{path} HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n"
    writer.write(f"{head}Authorization: Bearer admin-s3cret\r\n\r\n".encode())
    if is_chunked:
        writer.write(b"%x\r\n%b" % (100 * limit, b" " * (limit + 1)))
    try:
        assert (await asyncio.wait_for(reader.readline(), PATIENCE)).split()[1] == status
    finally:
        writer.close()


async def test_a_callback_of_8_mib_goes_through(api, remote):
    wait = await api.resting(run := await api.launch(calling(remote)))
    value = "x" * 8 * 2**20
    await api(f"POST /interrupts/{wait['id']}/callback", {"value": value}, role="callback")
    result = await ends(run)
    assert result.results["ask"]["response"] == value


@rule("API-7", "API-8")
async def test_a_failure_of_no_known_kind_is_logged_and_not_sent(api, monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError("the inner cause")

    monkeypatch.setattr(changes, "create", broken)
    # The server ends a connection after such a failure, so no other test may be given this one.
    reply = await api.send("POST /workflows", draft(), headers={"Connection": "close"})
    assert (reply.status_code, reply.json()["error_code"]) == (500, "INTERNAL_ERROR")
    assert "the inner cause" not in reply.text
    await eventually(lambda: "the inner cause" in caplog.text)
    assert await api.refusal("GET /nowhere") == (404, "NOT_FOUND")
