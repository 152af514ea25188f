"""`migrate` tells of each run whether it moves, and why not."""

from datetime import timedelta

import pytest

from flowdrop_temporal import NoWorkerError
from flowdrop_temporal.cli import migrating
from flowdrop_temporal.client import rpc
from flowdrop_temporal.testing import harness
from tests.support.flows import flow
from tests.support.runs import ends, eventually

OLD = "{nodes: {first: confirmation, second: confirmation}, edges: [first.True -> second]}"
NEW = "{nodes: {first: confirmation, nap: {type: delay, value: 9000}}, edges: [first.True -> nap]}"


async def test_each_run_that_cannot_move_has_a_line_and_the_others_move(cli, write, test, queue):
    early, late = [await test.start(flow(OLD, queue)) for _ in range(2)]
    await test.answer(late, "first", True)
    await test.waiting(late, "second")
    await test.waiting(early, "first")
    write(NEW, f"workflows/{queue}.yml")

    async def are_listed():
        return len([run async for run in test.flowdrop.runs(workflow_id=queue)]) == 2

    await eventually(are_listed)
    tried = await cli("migrate", "--workflow", queue, "--dry-run", status=2)
    assert f"{late.id}' cannot move: second waits, and is gone" in tried.out
    assert f"{early.id}' can move" in tried.out
    rows = (await cli("migrate", "--workflow", queue, "--json", status=2)).json
    assert {k["id"]: k["status"] == "refused" for k in rows} == {early.id: False, late.id: True}

    await test.answer(early, "first", True)
    await cli("dismiss", (await test.waiting(early, "nap"))["id"])
    await ends(early, "cancelled")
    await late.cancel()


async def test_all_runs_are_asked_before_any_job_in_flight_is_waited_for(test, steps, monkeypatch):
    monkeypatch.setattr(migrating, "AT_ONCE", 1)
    steps.hold("slow")
    waits, runs = [], [await test.start(flow("nodes: {slow: step}")) for _ in range(2)]

    async def are_at_work():
        return steps.ran == ["slow", "slow"]

    async def move(id, wait):
        waits.append(wait)
        if len(waits) > len(runs):
            steps.release_all()
        return await test.flowdrop.migrate(id, plan, wait=wait)

    await eventually(are_at_work)
    plan = test.flowdrop.compile(flow("nodes: {slow: step, say: chat_output}"))
    outcomes = await migrating.move_all(
        test.flowdrop, {k.id: await k.summary() for k in runs}, move
    )
    assert waits[:2] == [0, 0]
    assert [each.status for each in outcomes.values()] == ["migrated", "migrated"]


async def test_with_no_worker_a_request_is_stored_and_no_job_runs_by_the_old_file(
    flowdrop, server, queue, monkeypatch
):
    def saying(text):
        return flow(f"nodes: {{say: {{type: chat_output, message: {text}}}}}")

    run = await flowdrop.start(saying("old"))
    with monkeypatch.context() as patch:
        patch.setattr(rpc, "WORKER_PATIENCE", timedelta(seconds=0.2))
        with pytest.raises(NoWorkerError):
            await flowdrop.migrate(run.id, saying("new"), dry_run=True)
        assert (await flowdrop.migrate(run.id, saying("new"))).status == "stored"
    async with harness(server.address, task_queue=queue):
        assert (await ends(run)).replies == ["new"]
