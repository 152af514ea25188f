"""A node that has a task queue of its own, on which no worker may be."""

from datetime import timedelta

import pytest
from temporalio.worker import Worker

from flowdrop_temporal import node
from flowdrop_temporal.workflows.common import commands
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches


@node(task_queue="gpu", at_most_once=True)
async def render() -> str:
    return "done"


@pytest.fixture
async def test(working, monkeypatch):
    monkeypatch.setattr(commands, "FIRST_PATIENCE", timedelta(seconds=1))
    async with working(nodes=[render]) as harness:
        yield harness


async def test_its_job_waits_for_a_worker_that_comes_late(test):
    run, client = await test.start(flow("nodes: {it: render}")), test.flowdrop.client

    async def has_waited_a_spell():
        events = (await client.get_workflow_handle(run.id).fetch_history()).events
        return any(each.HasField("activity_task_timed_out_event_attributes") for each in events)

    await eventually(has_waited_a_spell)
    async with Worker(client, task_queue="gpu"):
        assert (await ends(run)).results == {"it": {"result": "done"}}


async def test_a_cancel_ends_the_run_though_no_worker_ever_comes(test):
    run = await test.start(flow("nodes: {it: render}"))
    await reaches(run, "job.started")
    await run.cancel()
    await ends(run, "cancelled")
    assert ["gpu" in str(job) async for job in run.jobs()] == [True]
