"""A run's events as a list, and as a stream that resumes."""

import json
from contextlib import asynccontextmanager

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

from flowdrop_temporal.api import create_app
from flowdrop_temporal.api.routes import events
from flowdrop_temporal.cli import hosting
from flowdrop_temporal.testing import DevServer
from tests.api.server import bearer, served
from tests.support.runs import ends, eventually

STREAM = {"Accept": "text/event-stream"}
TWO = "{nodes: {a: step, ask: confirmation, b: step}, edges: [a -> ask, ask.True -> b]}"


@asynccontextmanager
async def stream(api, run, query="", **headers):
    """Leaving it early drops the connection."""

    async def messages():
        fields = {}
        async for line in reply.aiter_lines():
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line and "data" in fields:
                event = json.loads(fields["data"])
                assert (fields["id"], fields["event"]) == (str(event["seq"]), event["type"])
                yield event
                fields = {}

    path, headers = f"/pipeline/{run.id}/events{query}", STREAM | bearer("viewer") | headers
    async with api.http.stream("GET", path, headers=headers) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        yield messages()


async def test_a_stream_goes_on_where_a_dropped_one_stopped(api):
    run, seen = await api.launch(TWO), []
    async with stream(api, run) as live:
        async for event in live:
            seen.append(event)
            if event["type"] == "run.interrupted":
                break
    await api(f"POST /pipelines/{run.id}/pause", {"reason": "a\n\ndata: b\u2028"}, 202)  # unheard

    # A browser asks for the same address again, and says in a header how far it got.
    async with stream(api, run, "?after=1", **{"Last-Event-ID": str(seen[-1]["seq"])}) as live:
        await api.test.answer(run, "ask", True)
        await run.resume()
        seen += [event async for event in live]

    assert seen == await api(f"GET /pipeline/{run.id}/events")
    assert (seen[-1]["type"], seen[-1]["seq"]) == ("run.completed", len(seen))
    over = STREAM | {"Last-Event-ID": str(len(seen))}
    assert (await api.send(f"GET /pipeline/{run.id}/events", headers=over)).status_code == 204


async def test_a_server_that_stops_ends_its_streams_and_does_not_wait_for_them(api, caplog):
    await api.resting(run := await api.launch(TWO))
    listener = hosting.listen("127.0.0.1", 0)
    address = f"{hosting.url_of(listener)}/api/flowdrop/pipeline/{run.id}/events"
    request = api.http.build_request("GET", address, headers=STREAM | bearer("viewer"))
    async with hosting.serving(create_app(api.test.flowdrop), listener):
        reply = await api.http.send(request, stream=True)
    await reply.aread()  # raises if the reply was broken off
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_a_stream_is_refused_before_it_begins(api):
    assert await api.refusal("GET /pipeline/nope/events", headers=STREAM) == (404, "NOT_FOUND")
    wrong = STREAM | {"Last-Event-ID": "x"}
    assert await api.refusal("GET /pipeline/nope/events", headers=wrong) == (400, "MALFORMED")


async def test_the_list_is_read_in_pages_and_the_log_keeps_its_newest(api, monkeypatch):
    await ends(run := await api.launch("{nodes: {a: step, b: step}, edges: [a -> b]}"))
    whole = await api(f"GET /pipeline/{run.id}/events")
    monkeypatch.setattr(events, "MAX_EVENTS", 4)
    first, second = [
        (await api.send(f"GET /pipeline/{run.id}/events?after={n}")).json() for n in (0, 4)
    ]
    assert (first["has_more"], second["has_more"]) == (True, False)
    assert first["data"] + second["data"] == whole
    log = (await api.send(f"GET /pipeline/{run.id}/logs")).json()
    assert ([line["context"]["seq"] for line in log["data"]], log["truncated"]) == (
        [3, 4, 5, 6],
        True,
    )


@pytest.fixture
def restless_server(tmp_path_factory):
    """It suggests continue-as-new after a few steps, and deletes an execution at once."""
    with DevServer(
        tmp_path_factory.mktemp("restless"),
        "limit.historyCount.suggestContinueAsNew=20",
        "history.transferProcessorEnsureCloseBeforeDelete=false",
    ) as server:
        yield server


async def test_a_long_run_is_one_stream_and_says_when_its_start_is_gone(
    restless_server, tmp_path, steps
):
    async with served(restless_server, tmp_path, nodes=[steps.node]) as api:
        run = await api.launch("""
            nodes: {each: {type: foreach, items: [1, 2, 3, 4, 5, 6]}, body: step}
            edges: [each.current_item -> body.value, body.result -> each.loop_back]
        """)
        async with stream(api, run) as live:
            numbers = [event["seq"] async for event in live]
        assert numbers == list(range(1, len(numbers) + 1))

        async def truncations():
            paths = [f"/pipeline/{run.id}{end}" for end in ("", "/jobs", "/logs", "/events")]
            paths.append(f"/pipelines/{run.id}/interrupts")
            return [(await api.send(f"GET {path}")).json().get("truncated") for path in paths]

        assert await truncations() == [None] * 5
        client = api.test.flowdrop.client
        described = await client.get_workflow_handle(run.id).describe()
        first = WorkflowExecution(workflow_id=run.id, run_id=described.raw_info.first_run_id)
        await client.workflow_service.delete_workflow_execution(  # as retention would
            DeleteWorkflowExecutionRequest(namespace=client.namespace, workflow_execution=first)
        )
        await eventually(run.is_truncated)
        assert await truncations() == [True] * 5
