"""The API in a team's own application, and what servers write about its requests."""

import asyncio
import json
import logging
import re
import socket

import httpx
import uvicorn
from fastapi import FastAPI
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.client import Client

from flowdrop_temporal.api import create_app
from flowdrop_temporal.cli import hosting
from tests.api.drafts import calling
from tests.api.server import TOKENS, bearer, served
from tests.support.processes import Cli
from tests.support.runs import ends


async def test_mounted_under_a_prefix_a_call_is_answered_and_no_span_has_a_token(
    temporal_server, tmp_path, remote
):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    theirs = FastAPI(telemetry={"tracer_provider": provider})
    theirs.get("/orders")(lambda: ["theirs"])
    settings = {"tokens": TOKENS, "callback_secret": "s3cret", "trusted_hosts": [remote.host]}

    async with served(temporal_server, tmp_path, inside=theirs, **settings) as api:
        root = api.origin.removesuffix("/flows")
        assert (await api.http.get(f"{root}/orders")).json() == ["theirs"]
        assert (await api.http.get(f"{root}/nowhere")).json() == {"detail": "Not Found"}
        assert api.document["servers"] == [{"url": "/flows"}]
        console = await api.http.get(f"{api.origin}/", follow_redirects=True)
        assert (console.status_code, console.url.path) == (200, "/flows/console/")

        await api.resting(run := await api.launch(calling(remote)))
        address = remote.calls[0].json["callback_url"]
        assert address.startswith(f"{root}/flows/api/flowdrop/interrupts/")
        assert (await api.http.post(address, json={"value": 7})).status_code == 200
        assert (await ends(run)).results["ask"]["response"] == 7

    written = "".join(span.to_json() for span in spans.get_finished_spans())
    assert "token=REDACTED" in written
    assert (address.partition("token=")[2] in written, "s3cret" in written) == (False, False)


async def test_a_teams_own_server_logs_the_request_without_its_token(temporal_server, caplog):
    caplog.set_level(logging.WARNING, "httpx")  # the caller's own log
    caplog.set_level(logging.DEBUG)
    theirs = FastAPI()
    theirs.mount("/flows", create_app(await Client.connect(temporal_server.address)))
    server = uvicorn.Server(uvicorn.Config(theirs, log_config=None))
    access = logging.getLogger("uvicorn.access")
    access.addHandler(caplog.handler)  # a server with no access log has cut it off from the root
    listener = hosting.listen("127.0.0.1", 0)
    url, task = hosting.url_of(listener), asyncio.create_task(server.serve([listener]))
    try:
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=None) as http:
            for prefix in ("/misspelt", "/flows"):
                path = f"{prefix}/api/flowdrop/interrupts/x/callback?a=1&token=s3cret"
                await http.post(path, json={"value": 1}, headers={"Authorization": "Bearer s3cret"})
    finally:
        server.should_exit = True
        await task
        access.removeHandler(caplog.handler)
    assert "/misspelt/api/flowdrop/interrupts/x/callback?a=1&token=REDACTED" in caplog.text
    assert "s3cret" not in caplog.text


async def test_our_own_server_logs_no_token_at_any_level(temporal_server, remote, tmp_path):
    (tmp_path / "flow.yml").write_text(calling(remote))
    cli = Cli(
        tmp_path,
        TEMPORAL_ADDRESS=temporal_server.address,
        FLOWDROP_HOME=tmp_path / "home",
        FLOWDROP_TASK_QUEUE=tmp_path.name,
        FLOWDROP_TRUSTED_HOSTS=remote.host,
        FLOWDROP_LOG_LEVEL="debug",
        FLOWDROP_TOKENS=json.dumps(TOKENS),
        FLOWDROP_CALLBACK_SECRET="s3cret",
    )
    async with cli.start("serve", "--port", 0, "--workflows", tmp_path) as serve:
        await serve.says("/api/flowdrop")
        base = re.search(r"http://\S+/api/flowdrop", serve.err)[0]
        async with httpx.AsyncClient(base_url=base, trust_env=False, timeout=None) as http:
            for role, status in [("stranger", 401), ("viewer", 403), ("operator", 202)]:
                reply = await http.post("/workflows/flow/execute", headers=bearer(role))
                assert reply.status_code == status
            address = (await remote.call("/ask")).json["callback_url"]
            assert (await http.post(address, json={})).status_code == 400
            assert (await http.post(address, json={"value": 1})).is_success
        serve.process.terminate()
        done = await serve.done()
    for token in ("s3cret", address.partition("token=")[2]):
        assert token not in done.out + done.err


async def test_when_temporal_is_away_the_files_are_served_and_health_says_503(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        client = await Client.connect(f"127.0.0.1:{closed.getsockname()[1]}", lazy=True)
        transport = httpx.ASGITransport(create_app(client, tmp_path))
        base = "http://localhost/api/flowdrop"
        async with httpx.AsyncClient(transport=transport, base_url=base) as http:
            assert (await http.get("/workflows")).status_code == 200
            for path in ("/health", "/executions", "/pipeline/x", "/interrupts"):
                reply = await http.get(path)
                assert (reply.status_code, reply.json()["error_code"]) == (503, "UNAVAILABLE")
                assert "127.0.0.1" not in reply.text


def test_connections_send_without_delay():
    with (
        hosting.listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
