"""Cancel, pause, resume and retry, on a real server."""

import asyncio

import pytest
from temporalio.client import WorkflowExecutionStatus as Temporal
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, FlowDrop, NotFoundError
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches, types

rule = pytest.mark.rule
CHAIN = flow("{nodes: {a: step, b: step}, edges: [a -> b]}")


async def temporal_status(test, run):
    return (await test.flowdrop.client.get_workflow_handle(run.id).describe()).status


@pytest.fixture
async def in_flight(test, steps):
    steps.hold("a")
    run = await test.start(CHAIN)
    await steps.begun("a")
    return run


@rule("INT-5", "ORC-15", "INT-17")
async def test_cancel_lets_the_job_in_flight_finish_and_starts_no_other(in_flight, steps, test):
    receipt = await in_flight.cancel("duplicate")
    assert receipt.confirmed
    assert (await in_flight.summary()).status == "running"
    steps.release("a")

    result = await ends(in_flight, "cancelled")

    assert (steps.ran, list(result.results)) == (["a"], ["a"])
    assert result.metadata["signal_id"] == receipt.signal_id
    assert (result.metadata["engine"], result.metadata["reason"]) == ("asynchronous", "duplicate")
    assert result.metadata["execution_time"] > 0
    assert await types(in_flight, "run.") == ["run.started", "run.cancelled", "run.completed"]
    assert await temporal_status(test, in_flight) == Temporal.CANCELED


@rule("INT-5", "INT-12")
async def test_pause_announces_once_and_its_signal_is_the_key_to_resume(in_flight, steps):
    receipt = await in_flight.pause("stock check")
    steps.release("a")
    await reaches(in_flight, "run.paused", signal_id=receipt.signal_id)

    paused = await in_flight.result_so_far()
    assert (paused.status, steps.ran) == ("paused", ["a"])
    assert {"engine", "signal_id", "reason"} <= paused.metadata.keys()
    await in_flight.resume()

    await ends(in_flight)
    assert await types(in_flight, "run.") == [
        *("run.started", "run.paused", "run.resumed", "run.completed")
    ]


@rule("INT-16", "INT-11")
async def test_each_refusal_has_its_code(in_flight, steps):
    async def code(request):
        with pytest.raises(ConflictError) as refusal:
            await request
        return refusal.value.code

    assert await code(in_flight.resume()) == "NO_ACTIVE_PAUSE"
    assert await code(in_flight.retry()) == "NO_HELD_JOB"
    await in_flight.pause()
    assert await code(in_flight.pause()) == "INWARD_SIGNAL_ALREADY_PENDING"
    assert await code(in_flight.cancel(force=False)) == "INWARD_SIGNAL_ALREADY_PENDING"
    await in_flight.cancel()
    steps.release("a")
    await ends(in_flight, "cancelled")
    assert await code(in_flight.resume()) == "PIPELINE_TERMINAL"


async def test_temporals_own_cancel_means_the_same(in_flight, steps, test):
    await test.flowdrop.client.get_workflow_handle(in_flight.id).cancel()
    steps.release("a")
    result = await ends(in_flight, "cancelled")
    assert (steps.ran, list(result.results)) == (["a"], ["a"])
    assert await temporal_status(test, in_flight) == Temporal.CANCELED


@rule("ORC-12")
@pytest.mark.parametrize("is_temporals", [False, True])
async def test_a_cancel_with_no_worker_up_is_stored_and_no_job_starts(test, steps, is_temporals):
    idle = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-idle")
    run = await idle.start(CHAIN)
    assert (await run.result_so_far()).status == "queued"
    if is_temporals:
        await idle.client.get_workflow_handle(run.id).cancel()
    else:
        assert not (await run.cancel()).confirmed
    async with Worker(idle.client, task_queue=idle.task_queue):
        await ends(run, "cancelled")
    assert steps.ran == []


async def test_a_workers_shutdown_waits_for_its_job(test, steps):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")
    steps.hold("a")
    worker = Worker(own.client, task_queue=own.task_queue)
    working = asyncio.create_task(worker.run())
    run = await own.start(CHAIN)
    await steps.begun("a")

    stopping = asyncio.create_task(worker.shutdown())

    async def has_beaten():
        described = await own.client.get_workflow_handle(run.id).describe()
        return described.raw_description.pending_activities[0].HasField("last_heartbeat_time")

    await eventually(has_beaten)
    assert not stopping.done()
    steps.release("a")
    await asyncio.gather(stopping, working)

    async with Worker(own.client, task_queue=own.task_queue):
        await ends(run)
    assert steps.ran == ["a", "b"]


@rule("ORC-11", "ERR-8")
async def test_a_failed_run_is_failed_in_temporal_too(test, steps):
    steps.failures["a"] = 1
    run = await test.start(CHAIN)
    result = await ends(run, "failed")
    assert result.metadata["error"]["message"] == "the vendor is down"
    assert await temporal_status(test, run) == Temporal.FAILED


async def test_a_held_job_runs_again_on_retry_and_no_finished_one_does(test, steps):
    steps.failures["b"] = 3
    nodes = "{a: step, b: {type: step, maxRetries: 1, onFailure: hold}, c: step}"
    run = await test.start(flow(f"{{nodes: {nodes}, edges: [a -> b, b -> c]}}"))
    await reaches(run, "run.interrupted")
    assert (await run.summary()).paused_by == "hold"
    assert (await test.waiting(run, "b"))["message"] == "the vendor is down"

    await run.retry()

    await ends(run)
    assert steps.ran == ["a", "b", "b", "b", "b", "c"]


@rule("ERR-11")
async def test_cancel_cuts_a_backoff_short(test, steps):
    steps.failures["a"] = 1
    run = await test.start(flow("nodes: {a: {type: step, maxRetries: 1, retryBackoff: 3600}}"))
    await reaches(run, "job.retrying")
    await run.cancel()
    await ends(run, "cancelled")
    assert steps.ran == ["a"]


async def test_a_delay_is_a_timer_that_holds_no_other_branch_up(test, steps):
    nodes = (
        "{long: {type: delay, value: 3, unit: days}, short: {type: delay, value: 0.01}, a: step}"
    )
    run = await test.start(flow(f"{{nodes: {nodes}, edges: [short -> a]}}"))
    await reaches(run, "job.completed", node_id="a")
    await test.expire(run, "long")
    assert (await ends(run)).results["short"]["resolved_by_timer"]


@rule("ORC-14", "INT-11", "SG-15")
async def test_an_id_starts_one_run_and_a_rerun_is_another(test, steps):
    id = test.flowdrop.task_queue
    run, again = await asyncio.gather(*(test.flowdrop.start(CHAIN, id=id) for _ in range(2)))
    assert (await ends(run)).execution_id == again.id == id
    await test.flowdrop.start(CHAIN, id=id)
    assert steps.ran == ["a", "b"]

    assert (await ends(await test.flowdrop.rerun(id))).metadata["rerun_of"] == id
    assert steps.ran == ["a", "b"] * 2


async def test_the_teams_own_workflows_do_not_exist_for_us(test):
    client, id = test.flowdrop.client, f"{test.flowdrop.task_queue}-theirs"
    theirs = await client.start_workflow("Theirs", id=id, task_queue="nobody")
    with pytest.raises(NotFoundError):
        await test.flowdrop.run(id).cancel()
    with pytest.raises(ConflictError, match="another kind"):
        await test.flowdrop.start(CHAIN, id=id)
    await theirs.terminate()


async def test_a_malformed_signal_wedges_nothing(in_flight, steps, test):
    handle = test.flowdrop.client.get_workflow_handle(in_flight.id)
    for name in ("control", "verdict", "report", "extended"):
        for arguments in ([], [None], ["text"], [{"id": 1}], [b"\xff"], [1, 2]):
            await handle.signal(name, args=arguments)
    steps.release("a")
    await ends(in_flight)
