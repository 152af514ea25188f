"""What Temporal refuses for good is not called an outage, and a full run can still be cancelled."""

import httpx
import pytest
from temporalio.api.enums.v1 import NamespaceState
from temporalio.api.namespace.v1 import UpdateNamespaceInfo
from temporalio.api.workflowservice.v1 import UpdateNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal import (
    ConflictError,
    FlowDrop,
    InputError,
    SettingsError,
    TooLargeError,
    UnavailableError,
)
from flowdrop_temporal.api import create_app
from flowdrop_temporal.client import rpc
from flowdrop_temporal.testing import DevServer
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

SIGNALS = 4
ECHO = flow("{inputs: {text: a.data}, nodes: {a: text_input}}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = (
        f"history.maximumSignalsPerExecution={SIGNALS}",
        "limit.blobSize.warn=50000",
        "limit.blobSize.error=50000",
        "limit.maxIDLength=200",
        "frontend.enableSchedules=false",
    )
    with DevServer(tmp_path_factory.mktemp("strict"), *limits) as server:
        yield server


@pytest.fixture
async def flowdrop(working, server):
    async with working(server, workflows=[ECHO]) as test:
        yield test.flowdrop


def api_of(flowdrop):
    transport = httpx.ASGITransport(create_app(flowdrop))
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1/api/flowdrop")


async def full(flowdrop, run):
    for _ in range(SIGNALS):
        try:
            await flowdrop.client.get_workflow_handle(run.id).signal("ping")
        except RPCError:
            return


@pytest.mark.parametrize("node", ["confirmation", "'workflow:asking'"])
async def test_a_run_at_the_limit_on_signals_says_so_and_can_be_cancelled(working, server, node):
    asking = flow("nodes: {ask: confirmation}", "asking")
    async with working(server, workflows=[asking]) as test, api_of(test.flowdrop) as api:
        run = await test.start(flow(f"nodes: {{wait: {node}}}"))
        await reaches(run, "run.interrupted")
        await full(test.flowdrop, run)

        reply = await api.post(f"/pipelines/{run.id}/pause", json={})
        assert (reply.status_code, reply.json()["error_code"]) == (503, "TOO_MANY_SIGNALS")
        assert "Try again" in reply.json()["error"]

        assert (await run.cancel("enough")).confirmed
        assert (await ends(run, "cancelled")).metadata["reason"] == "enough"


async def test_at_that_limit_only_a_forced_cancel_replaces_a_pause(flowdrop):
    run = await flowdrop.start(flow("nodes: {ask: confirmation}"))
    await run.pause()
    await full(flowdrop, run)
    with pytest.raises(UnavailableError, match="limit on signals"):
        await run.resume()
    with pytest.raises(ConflictError):
        await run.cancel(force=False)
    await run.cancel()
    await ends(run, "cancelled")


async def test_a_launch_past_the_servers_own_limits_is_refused_as_such(flowdrop):
    async with api_of(flowdrop) as api:
        for body, status, code in (
            ({"inputs": {"text": "x" * 60_000}}, 413, "VALUE_TOO_LARGE"),
            ({"id": "x" * 220}, 400, "INVALID_INPUT"),
        ):
            reply = await api.post("/workflows/test/execute", json=body)
            assert (reply.status_code, reply.json()["error_code"]) == (status, code)


async def test_a_denied_call_is_a_fault_of_the_settings(flowdrop):
    with pytest.raises(SettingsError, match="denies access") as error:
        await flowdrop.schedule(ECHO, cron="@daily")
    assert error.value.code == "TEMPORAL_DENIED"


async def test_a_missing_namespace_is_no_outage_and_no_missing_run(server, cli):
    flowdrop = FlowDrop(await Client.connect(server.address, namespace="private-name"))
    async with api_of(flowdrop) as api:
        for path in ("/health", "/pipeline/any/status", "/executions"):
            reply = await api.get(path)
            assert (reply.status_code, reply.json()["error_code"]) == (500, "NO_NAMESPACE")
            assert "private-name" not in reply.text
    done = await cli("runs", "--json", status=2, TEMPORAL_NAMESPACE="private-name")
    assert done.json["error_code"] == "NO_NAMESPACE"
    assert "TEMPORAL_NAMESPACE" in done.err


async def test_a_deprecated_namespace_takes_no_run(server):
    client = await Client.connect(server.address, namespace=await server.new_namespace())
    state = UpdateNamespaceInfo(state=NamespaceState.NAMESPACE_STATE_DEPRECATED)
    request = UpdateNamespaceRequest(namespace=client.namespace, update_info=state)
    await client.workflow_service.update_namespace(request)

    async def refusal():
        try:
            await FlowDrop(client).start(ECHO)
        except SettingsError as error:
            return "Deprecated" in str(error) and error.code

    assert await eventually(refusal) == "NO_NAMESPACE"


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        ("UNAUTHENTICATED", "Jwt is missing", SettingsError),
        ("UNIMPLEMENTED", "unknown method", SettingsError),
        ("INVALID_ARGUMENT", "WorkflowId length exceeds limit.", InputError),
        ("FAILED_PRECONDITION", "not now, nor later", ConflictError),
        ("RESOURCE_EXHAUSTED", "grpc: received message larger than max (5 vs. 4)", TooLargeError),
        ("RESOURCE_EXHAUSTED", "namespace rate limit exceeded", UnavailableError),
        ("DEADLINE_EXCEEDED", "context deadline exceeded", UnavailableError),
        ("INTERNAL", "something broke", UnavailableError),
    ],
)
def test_only_what_may_pass_is_unavailable(status, message, kind):
    assert type(rpc.in_our_terms(RPCError(message, RPCStatusCode[status], b""))) is kind
