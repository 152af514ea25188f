"""Temporal's own pause of a workflow, which newer servers can be set to allow."""

import asyncio
import uuid

import pytest
from temporalio.api.workflowservice.v1 import (
    PauseWorkflowExecutionRequest,
    UnpauseWorkflowExecutionRequest,
)

from flowdrop_temporal import ConflictError, FlowDrop
from flowdrop_temporal.client import rpc
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from flowdrop_temporal.testing import DevServer
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

ASKING = (
    "{nodes: {a: text_input, ask: confirmation, b: text_input}, edges: [a -> ask, ask.True -> b]}"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pausing")
    with DevServer(folder, "frontend.WorkflowPauseEnabled=true") as server:
        yield server


@pytest.fixture
async def flowdrop(working, server):
    async with working(server) as test:
        yield test.flowdrop


def _request(kind, flowdrop, id):
    return kind(namespace=flowdrop.client.namespace, workflow_id=id, request_id=str(uuid.uuid4()))


async def pause(flowdrop, id):
    request = _request(PauseWorkflowExecutionRequest, flowdrop, id)
    await flowdrop.client.workflow_service.pause_workflow_execution(request)

    async def is_listed_so():
        query = f"WorkflowId = '{id}' AND ExecutionStatus = 'Paused'"
        return (await flowdrop.client.count_workflows(query)).count

    await eventually(is_listed_so)


async def unpause(flowdrop, id):
    request = _request(UnpauseWorkflowExecutionRequest, flowdrop, id)
    await flowdrop.client.workflow_service.unpause_workflow_execution(request)


async def asking(flowdrop):
    run = await flowdrop.start(flow(ASKING))
    return run, (await reaches(run, "run.interrupted")).data["interrupt_id"]


async def test_a_paused_run_is_listed_read_and_answered_and_then_goes_on(flowdrop):
    run, prompt = await asking(flowdrop)
    before = [event async for event in run.events(follow=False)]
    await pause(flowdrop, run.id)
    result = asyncio.create_task(run.result())

    summary = await run.summary()
    assert (summary.status, summary.paused_by, summary.finished) == ("paused", "temporal", None)
    for which in ({}, {"status": "paused"}, {"only_open": True}):
        assert summary in [each async for each in flowdrop.runs(**which)]
    assert prompt in [each["id"] for each in await flowdrop.inbox()]

    assert await flowdrop.answer(prompt, True)
    assert [event async for event in run.events(follow=False)] == before
    assert [job.node_id async for job in run.jobs()][:2] == ["a", "ask"]
    assert (await run.result_so_far()).status == "paused"

    await unpause(flowdrop, run.id)
    assert await result == await ends(run)


async def test_signals_are_stored_and_resume_does_not_lift_it(flowdrop):
    run, _ = await asking(flowdrop)
    await pause(flowdrop, run.id)
    with pytest.raises(ConflictError, match="temporal workflow unpause") as refusal:
        await run.resume()
    assert refusal.value.code == "PAUSED_IN_TEMPORAL"
    for send in (run.pause, run.resume, run.cancel):
        assert not (await send()).confirmed
    await unpause(flowdrop, run.id)
    await ends(run, "cancelled")


async def test_a_paused_prompt_stays_in_the_inbox_and_keeps_its_answer(flowdrop, monkeypatch):
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", rpc.WORKER_PATIENCE / 2)
    run, prompt = await asking(flowdrop)
    await pause(flowdrop, INTERRUPT_PREFIX + prompt)
    assert prompt in [each["id"] for each in await flowdrop.inbox()]
    assert not await flowdrop.answer(prompt, True)
    await unpause(flowdrop, INTERRUPT_PREFIX + prompt)
    await ends(run)


async def test_a_run_that_is_paused_before_it_has_begun_is_read_as_empty(flowdrop):
    run = await FlowDrop(flowdrop.client, task_queue="no-worker").start(flow(ASKING))
    await pause(flowdrop, run.id)
    assert not (await run.cancel()).confirmed
    assert (await run.result_so_far()).status == "paused"
    assert [event async for event in run.events(follow=False)] == []


async def test_the_commands_say_so_and_run_waits(flowdrop, server, cli, remote, tmp_path):
    cli.env["TEMPORAL_ADDRESS"] = server.address
    (tmp_path / "w.yml").write_text(f"nodes: {{a: {{type: http_request, url: '{remote.url}/a'}}}}")
    remote.hold("/a")
    async with cli.start("run", "w.yml", "--id", "held") as running:
        call = await remote.call("/a")
        await pause(flowdrop, "held")
        call.reply()
        await running.says("temporal workflow unpause --workflow-id held")
        assert "paused in Temporal" in (await cli("status", "held")).out
        await unpause(flowdrop, "held")
        assert (await running.done()).status == 0
    assert len(remote.calls) == 1
