"""Many large results at one moment never get a workflow terminated at 50 MB."""

import asyncio
from datetime import timedelta

import pytest

from flowdrop_temporal import Context, node
from flowdrop_temporal.workflows.common import commands, history_room
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, reaches

LARGE = 1_400_000
UNDO = flow("nodes: {undo: step}", "undo")
CHILD = flow("{outputs: {text: it.result}, nodes: {it: together}}", "child")


def together(count, size):
    """A node whose jobs all return at one moment, once `count` of them are in flight."""
    barrier = asyncio.Barrier(count)

    @node
    async def together(context: Context) -> str:
        await barrier.wait()
        return "x" * size

    return together


def wide(count, each):
    return flow(str({"on_failure": "undo", "nodes": {f"n{n}": each for n in range(count)}}))


async def none_was_terminated(test, run):
    """The run is asked first, since a list may not show a run that has just started."""

    async def is_over():
        return (await run.summary()).is_over

    await eventually(is_over)
    await leaves_nothing_open(test.flowdrop)
    query = f"TaskQueue = '{test.flowdrop.task_queue}' AND ExecutionStatus = 'Terminated'"
    assert [each.id async for each in test.flowdrop.client.list_workflows(query)] == []


async def fails_and_is_compensated(test, run):
    await none_was_terminated(test, run)
    assert "FLOWDROP_BLOB_STORE" in (await run.result()).metadata["error"]["message"]
    assert (await test.compensation(run)).status == "completed"


@pytest.mark.large
async def test_jobs_that_return_too_much_fail_the_run(working):
    async with working(nodes=[together(45, LARGE)], workflows=[UNDO]) as test:
        await fails_and_is_compensated(test, await test.start(wide(45, "together")))


async def test_a_hundred_jobs_still_run_at_once_and_get_room_for_what_fits(working):
    async with working(nodes=[together(100, 50_000)], workflows=[UNDO]) as test:
        results = (await ends(await test.start(wide(100, "together")))).results
    assert [len(each["result"]) for each in results.values()] == [50_000] * 100


@pytest.mark.large
async def test_with_a_blob_store_jobs_are_paced(working, tmp_path):
    options = {"blob_store": str(tmp_path), "max_parallel_jobs": 500}
    async with working(nodes=[together(1, 250_000)], workflows=[UNDO], **options) as test:
        run = await test.start(wide(220, "together"))
        await none_was_terminated(test, run)
        assert (await run.summary()).status == "completed"


@pytest.mark.parametrize(
    "workflow",
    [
        wide(40, "workflow:child"),
        wide(1, {"type": "map", "workflow_id": "child", "items": [{}] * 40, "concurrency": 40}),
    ],
    ids=["children", "map"],
)
@pytest.mark.large
async def test_sub_workflows_that_return_too_much_fail_the_run(working, workflow):
    async with working(nodes=[together(40, LARGE)], workflows=[UNDO, CHILD]) as test:
        await fails_and_is_compensated(test, await test.start(workflow))


async def test_with_a_blob_store_the_items_of_a_map_take_turns(working, tmp_path):
    """They are enough for the map to continue as new while some still wait for their turn."""
    many = {"type": "map", "workflow_id": "child", "items": [{}] * 8}
    options = {"workflows": [UNDO, CHILD], "blob_store": str(tmp_path)}
    async with working(nodes=[together(8, LARGE)], **options) as test:
        result = await (await test.start(wide(1, many))).result()
    assert [len(each["text"]) for each in result.results["n0"]["results"]] == [LARGE] * 8


async def test_the_results_of_forgotten_children_do_not_fill_their_parents_history(working):
    forgotten = {"type": "workflow:child", "executionMode": "job_fire_forget"}
    nodes = {"stay": "confirmation", **{f"n{n}": forgotten for n in range(2)}}
    async with working(nodes=[together(2, LARGE // 2)], workflows=[CHILD]) as test:
        run = await test.start(flow(str({"nodes": nodes})))
        for name in ("n0", "n1"):
            assert len((await ends(await test.child(run, name))).outputs["text"]) == LARGE // 2
        await test.answer(run, "stay", True)
        await ends(run)
        described = await test.flowdrop.client.get_workflow_handle(run.id).describe()
    assert described.raw_info.history_size_bytes < 100_000


@pytest.mark.large
async def test_answers_that_are_too_much_together_fail_the_run(working, remote):
    async with working(workflows=[UNDO]) as test:
        run = await test.start(wide(30, {"type": "call_and_wait", "url": remote.url}))
        await remote.call("/", 30)
        answers = (
            test.flowdrop.callback(c.json["interrupt_id"], "x" * LARGE) for c in remote.calls
        )
        await asyncio.gather(*answers, return_exceptions=True)
        await fails_and_is_compensated(test, run)


async def test_jobs_with_large_inputs_get_room_for_outputs_that_fit(working):
    barrier = asyncio.Barrier(6)

    @node
    async def digest(context: Context, text: str) -> str:
        await asyncio.wait_for(barrier.wait(), 60)
        return text[:900_000]

    nodes = {"source": "together", **{f"n{n}": "digest" for n in range(6)}}
    edges = [f"source.result -> n{n}.text" for n in range(6)]
    async with working(nodes=[together(1, LARGE), digest]) as test:
        result = await ends(await test.start(flow(str({"nodes": nodes, "edges": edges}))))
    assert len(result.results["n5"]["result"]) == 900_000


@pytest.mark.large
async def test_a_job_that_no_worker_takes_fails_before_its_input_fills_the_history(
    working, monkeypatch
):
    @node(task_queue="nobody")
    async def remote_work(text: str) -> None: ...

    for name in ("FIRST_PATIENCE", "LONGEST_PATIENCE"):
        monkeypatch.setattr(commands, name, timedelta(seconds=1))
    nodes = {"source": "together", **{f"n{n}": "remote_work" for n in range(7)}}
    edges = [f"source.result -> n{n}.text" for n in range(7)]
    async with working(nodes=[together(1, LARGE), remote_work], workflows=[UNDO]) as test:
        run = await test.start(flow(str({"on_failure": "undo", "nodes": nodes, "edges": edges})))
        await none_was_terminated(test, run)
        assert (await run.result()).metadata["error"]["code"] == "no_worker"
        assert (await test.compensation(run)).status == "completed"


async def test_a_result_in_the_blob_store_does_not_wait_for_its_parents_jobs(
    working, steps, tmp_path, monkeypatch
):
    monkeypatch.setattr(history_room, "BUDGET", 6_000_000)
    steps.hold("busy")
    options = {"workflows": [CHILD], "blob_store": str(tmp_path)}
    async with working(nodes=[together(1, 5_000_000)], **options) as test:
        run = await test.start(flow("nodes: {busy: step, sub: 'workflow:child'}"))
        await reaches(run, "interrupt.resolved")
        steps.release("busy")
        await ends(run)


async def test_a_failed_call_does_not_wait_for_an_answer_that_has_no_room(
    test, remote, monkeypatch
):
    """The answer would wait for a continue-as-new, and that for the job."""
    monkeypatch.setattr(history_room, "BUDGET", 100_000)
    remote.hold("/")
    run = await test.start(flow(f"nodes: {{it: {{type: call_and_wait, url: '{remote.url}'}}}}"))
    call = await remote.call("/")
    answering = asyncio.create_task(test.flowdrop.callback(call.json["interrupt_id"], "x" * 99_000))

    async def has_asked():
        history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
        signals = (each.workflow_execution_signaled_event_attributes for each in history.events)
        return any(each.signal_name == "ask_room" for each in signals)

    await eventually(has_asked)
    call.reply(400)

    assert "400" in (await ends(run, "failed")).metadata["error"]["message"]
    await asyncio.gather(answering, return_exceptions=True)
