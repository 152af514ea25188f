"""An execution takes only so many signals. A sender must not mistake that for its end."""

import pytest
from temporalio.service import RPCError

from flowdrop_temporal.testing import DevServer
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, reaches

LIMIT, AT_ONCE = 40, 3


@pytest.fixture(scope="module")
def strict_server(tmp_path_factory):
    """Like the default one, it suggests continue-as-new before an execution is at the limit."""
    config = (
        f"history.maximumSignalsPerExecution={LIMIT}",
        f"limit.historyCount.suggestContinueAsNew={LIMIT}",
        f"limit.numPendingSignals.error={AT_ONCE}",
    )
    with DevServer(tmp_path_factory.mktemp("strict"), *config) as server:
        yield server


async def fill_with_signals(test, id):
    with pytest.raises(RPCError, match="limit"):
        for _ in range(LIMIT + 1):
            await test.flowdrop.client.get_workflow_handle(id).signal("ping")


async def is_turned_away(test, id):
    async def has_failed_to_signal():
        history = await test.flowdrop.client.get_workflow_handle(id).fetch_history()
        kind = "signal_external_workflow_execution_failed_event_attributes"
        return any(event.HasField(kind) for event in history.events)

    await eventually(has_failed_to_signal)


async def test_a_report_waits_until_its_run_has_continued_as_new(working, strict_server, steps):
    child = flow("{outputs: {r: work.result}, nodes: {work: {type: step, value: 7}}}", "child")
    steps.hold("work")
    steps.hold("busy")  # keeps the parent from continuing as new
    async with working(strict_server, workflows=[child]) as test:
        run = await test.start(
            flow("{outputs: {r: sub.r}, nodes: {sub: 'workflow:child', busy: step}}")
        )
        await steps.begun("busy")
        await fill_with_signals(test, run.id)
        steps.release("work")
        await is_turned_away(test, (await test.child(run, "sub")).id)

        steps.release("busy")

        assert (await ends(run)).outputs == {"r": 7}


async def test_a_cancel_waits_until_the_child_can_hear_it(working, strict_server, steps):
    child = flow("nodes: {ask: confirmation, busy: step}", "child")
    steps.hold("busy")
    async with working(strict_server, workflows=[child]) as test:
        run = await test.start(flow("nodes: {sub: 'workflow:child'}"))
        sub = await test.child(run, "sub")
        await steps.begun("busy")
        await fill_with_signals(test, sub.id)
        await run.cancel()
        await is_turned_away(test, run.id)

        steps.release("busy")

        await ends(run, "cancelled")
        await ends(sub, "cancelled")


async def test_a_run_that_is_cancelled_at_the_limit_still_ends(working, strict_server, steps):
    steps.hold("busy")
    async with working(strict_server, workflows=[flow("nodes: {a: confirmation}", "kid")]) as test:
        run = await test.start(flow("nodes: {busy: step, ask: confirmation, sub: 'workflow:kid'}"))
        await reaches(run, "interrupt.created", node_id="sub")
        await test.waiting(run, "ask")
        await fill_with_signals(test, run.id)

        await test.flowdrop.client.get_workflow_handle(run.id).cancel()
        steps.release("busy")

        await ends(run, "cancelled")
        await leaves_nothing_open(test.flowdrop)


@pytest.mark.parametrize("ending", ["cancel", "terminate"])
async def test_more_children_are_stopped_than_can_be_signalled_at_once(
    working, strict_server, monkeypatch, ending
):
    monkeypatch.setattr("flowdrop_temporal.workflows.common.signals.SIGNALS_AT_ONCE", AT_ONCE)
    child = {"type": "workflow:kid", "executionMode": "job_async"}
    nodes = {f"n{n}": child for n in range(AT_ONCE + 1)} | {"stay": "confirmation"}
    async with working(strict_server, workflows=[flow("nodes: {a: confirmation}", "kid")]) as test:
        run = await test.start(flow(str({"nodes": nodes})))
        await reaches(run, "run.interrupted")

        await getattr(test.flowdrop.client.get_workflow_handle(run.id), ending)()

        await leaves_nothing_open(test.flowdrop)
