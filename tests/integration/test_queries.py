"""Reading a run, by a worker's answer or by replay, never changes it and leaves nothing behind."""

import asyncio

import anyio
import pytest
from temporalio import worker
from temporalio.worker import Replayer, Worker

from flowdrop_temporal import FlowDrop, NoWorkerError
from flowdrop_temporal.client.executions import _Capture
from flowdrop_temporal.engine.state import Signal
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, reaches

WAITING = flow("{nodes: {ask: confirmation}}")


@pytest.fixture
def flowdrop(test):
    """On a queue that has no worker until the test starts one."""
    return FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")


def worker_of(flowdrop, *interceptors):
    return Worker(flowdrop.client, task_queue=flowdrop.task_queue, interceptors=interceptors)


async def waiting(flowdrop):
    """A run that has nothing left to do until it is answered."""
    run = await flowdrop.start(WAITING)
    await eventually(run.interrupts)
    handle = flowdrop.client.get_workflow_handle(run.id)

    async def is_idle():
        raw = (await handle.describe()).raw_description
        is_started = any(child.run_id for child in raw.pending_children)
        return is_started and not raw.HasField("pending_workflow_task")

    await eventually(is_idle)
    return run


async def test_a_run_still_replays_after_a_signal_has_overtaken_a_read(flowdrop, patient):
    """Both wait for a worker. Which it gets first is up to the server, so there are many runs."""
    async with worker_of(flowdrop):
        runs = await asyncio.gather(*(waiting(flowdrop) for _ in range(12)))

    reads = asyncio.gather(*(reaches(run, "run.paused") for run in runs))
    for run in runs:
        await run.summary()  # a round trip, in which the reads get ahead
    for run in runs:
        pause = pack(Signal("pause", "pause"))
        await flowdrop.client.get_workflow_handle(run.id).signal("control", pause)

    async with worker_of(flowdrop):
        live = await reads
        for run in runs:
            await run.cancel()
            await ends(run, "cancelled")
        replayer = Replayer(workflows=list(WORKFLOWS.values()), debug_mode=True)
        for history in await histories(flowdrop):
            await replayer.replay_workflow(history)
    assert [await reaches(run, "run.paused") for run in runs] == live


class FailsQueries(worker.Interceptor):
    times = 0

    def workflow_interceptor_class(self, input):
        fails = self

        class Inbound(worker.WorkflowInboundInterceptor):
            async def handle_query(self, input):
                if fails.times:
                    fails.times -= 1
                    raise RuntimeError("not now")
                return await super().handle_query(input)

        return Inbound


async def test_a_failed_query_is_asked_again_and_is_not_taken_for_a_missing_worker(flowdrop):
    async with worker_of(flowdrop, fails := FailsQueries()):
        run = await waiting(flowdrop)
        fails.times = 1
        assert len(await run.interrupts()) == 1

        fails.times = 100
        with pytest.raises(NoWorkerError, match="failed to read the run"):
            await run.interrupts()


async def test_a_reader_that_leaves_lets_its_replay_end_cleanly(test, monkeypatch, caplog):
    """A web server cancels a request in this way, again and again until it has ended."""
    await ends(run := await test.start(flow("{nodes: {a: text_input}}")))
    reader, replays = FlowDrop(test.flowdrop.client).run(run.id), []
    intercept = _Capture.workflow_interceptor_class

    def leave(capture, input):
        replays.append(capture)
        request.cancel()
        return intercept(capture, input)

    monkeypatch.setattr(_Capture, "workflow_interceptor_class", leave)
    with anyio.CancelScope() as request:
        await anext(reader.jobs())

    assert request.cancelled_caught
    assert len([job async for job in reader.jobs()]) == len(replays) == 1
    assert [each.message for each in caplog.records if each.name.endswith("_replayer")] == []
