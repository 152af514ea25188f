"""Erasing runs and sessions. Each test has a namespace of its own, which it searches afterwards."""

import base64
import itertools
import time
from collections import Counter
from contextlib import asynccontextmanager

import pytest
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, NotFoundError, UnavailableError
from flowdrop_temporal.client.erasing import histories
from flowdrop_temporal.workflows import webhooks
from tests.support.estate import Onboard
from tests.support.flows import flow
from tests.support.leftovers import files_in, leaves_only, left_in
from tests.support.runs import ends, eventually, reaches

MARKER = "Ann of 4 Privet Drive"
BIG = MARKER + "." * 300_000
SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()

ECHO = flow("{inputs: {v: it.value}, outputs: {v: it.result}, nodes: {it: step}}", "echo")
ASK = flow("nodes: {ask: confirmation}", "ask")
UNDO = flow("nodes: {undo: step}", "undo")


@pytest.fixture
def alone(working, temporal_server, tmp_path):
    @asynccontextmanager
    async def start(server=temporal_server, **options):
        options |= {"client_options": {"namespace": await server.new_namespace()}}
        usual = {"workflows": [ECHO, ASK, UNDO], "blob_store": str(tmp_path)}
        async with working(server, **(usual | options)) as test:
            yield test

    return start


async def refusal(erasing):
    with pytest.raises(ConflictError) as refused:
        await erasing
    return refused.value.code


async def test_nothing_is_left_of_a_run_of_every_kind_however_often_the_erase_breaks_off(
    alone, restless_server, remote, tmp_path, monkeypatch
):
    monkeypatch.setattr(webhooks, "PARCEL_BYTES", 500)
    remote.hold("/hook")
    everything = flow(f"""
        on_cancel: undo
        inputs: {{big: sub.v}}
        nodes:
          sub: 'workflow:echo'
          fan: {{type: map, workflow_id: echo, items: [{{v: {MARKER}}}, {{v: 2}}]}}
          call: {{type: call_and_wait, url: "{remote.url}/call", payload: {{who: {MARKER}}}}}
          event: {{type: wait_for_event, key: paid}}
          theirs: {{type: temporal_workflow, name: Onboard, task_queue: theirs, arg: somebody}}
          vote: {{type: approval, message: {MARKER}}}
    """)
    options = {"webhook_url": f"{remote.url}/hook", "webhook_secret": SECRET}
    async with (
        alone(restless_server, allowed_workflows=["Onboard"], **options) as test,
        Worker(client := test.flowdrop.client, task_queue="theirs", workflows=[Onboard]),
    ):
        flowdrop = test.flowdrop
        await flowdrop.deliver("paid", BIG, id="the vendor's")
        run = await test.start(everything, {"big": BIG})
        await test.answer(run, "call", MARKER)
        for node_id in ("sub", "fan", "call", "event", "theirs"):
            await reaches(run, "job.completed", node_id=node_id)
        prompt = await test.waiting(run, "vote")
        assert await refusal(flowdrop.erase(run.id)) == "PIPELINE_OPEN"
        await run.cancel(MARKER)
        await ends(run, "cancelled")
        await test.compensation(run)
        monkeypatch.setattr("flowdrop_temporal.client.erasing.runs.SETTLING", 0)
        assert await refusal(flowdrop.erase(run.id)) == "WEBHOOKS_PENDING"

        before = files_in(tmp_path)
        plan = await flowdrop.erase(run.id, dry_run=True, drop_webhooks=True)
        assert files_in(tmp_path).keys() >= before.keys()
        assert plan.workflows[0].id == run.id
        assert plan.workflows[0].executions > 1
        assert [each.why for each in plan.kept] == ["It is a workflow of your own."]
        assert Counter(each.type for each in plan.workflows)["FlowDropRun"] == 5

        delete, calls = histories.delete, itertools.count(1)

        async def failing(*arguments):
            if next(calls) in (3, 15):
                raise UnavailableError("Temporal is down")
            await delete(*arguments)

        monkeypatch.setattr(histories, "delete", failing)
        for _ in range(2):
            with pytest.raises(UnavailableError):
                await flowdrop.erase(run.id, drop_webhooks=True)
        await flowdrop.erase(run.id, drop_webhooks=True)

        for read in (run.summary(), flowdrop.interrupt(prompt["id"]), flowdrop.erase(run.id)):
            with pytest.raises(NotFoundError):
                await read
        assert MARKER.encode() not in await leaves_only(client, "Onboard")
        assert files_in(tmp_path) == {}
        assert not flowdrop._executions._replays


@pytest.mark.rule("INT-9")
async def test_an_open_child_is_waited_for_and_what_is_anothers_stays(alone, tmp_path, monkeypatch):
    monkeypatch.setattr("flowdrop_temporal.client.erasing.runs.SETTLING", 0)
    forgets = flow("""
        inputs: {v: it.value}
        nodes: {it: step, sub: {type: 'workflow:ask', executionMode: job_fire_forget}}
    """)
    async with alone() as test:
        flowdrop = test.flowdrop
        run = await flowdrop.start(forgets, {"v": BIG}, id="it's 42")
        await ends(run)
        assert await refusal(flowdrop.erase(run.id)) == "PIPELINE_OPEN"
        [child] = await eventually(lambda: children_of(flowdrop, run))
        await reaches(flowdrop.run(child), "run.interrupted")
        await flowdrop.client.get_workflow_handle(child).terminate()  # its prompt stays open

        twin = await flowdrop.start(ECHO, {"v": BIG}, id="twin")
        await ends(twin)
        rerun = await flowdrop.rerun(twin.id)
        await ends(rerun)
        await flowdrop.erase(run.id)
        erased = await flowdrop.erase(twin.id)
        assert [each.id for each in erased.kept] == [rerun.id]
        assert await children_of(flowdrop, rerun) == []  # although Temporal still lists them
        await leaves_only(flowdrop.client, "FlowDropRun")
        assert (await ends(rerun)).outputs == {"v": BIG}

        again = await flowdrop.start(ECHO, {"v": "another"}, id="twin")
        assert (await ends(again)).outputs == {"v": "another"}
        theirs = await flowdrop.client.start_workflow("Theirs", id="theirs", task_queue="nobody")
        await theirs.terminate()
        with pytest.raises(NotFoundError):
            await flowdrop.erase("theirs")


async def test_a_callback_is_erased_although_its_runs_blobs_have_expired(alone, tmp_path):
    calls = flow("""
        inputs: {v: it.value}
        nodes: {it: step, call: {type: call_and_wait, url: "https://vendor.test"}}
    """)
    async with alone(calls=["call"]) as test:
        await test.answer(run := await test.start(calls, {"v": BIG}), "call", MARKER)
        await ends(run)
        for blob in [each for each in tmp_path.rglob("*") if each.is_file()]:
            blob.unlink()
        erased = await test.flowdrop.erase(run.id)
        assert {each.type for each in erased.workflows} == {"FlowDropRun", "FlowDropCallback"}


async def children_of(flowdrop, run):
    return [each.id async for each in flowdrop.runs() if each.id != run.id]


async def test_a_session_is_erased_by_its_owner_without_its_runs_or_with_them(alone, tmp_path):
    remembers = flow("""
        nodes: {ask: chat_input, keep: conversation_buffer}
        edges: [ask.message -> keep.content]
    """)
    async with alone() as test:
        flowdrop = test.flowdrop
        first = await test.start(remembers, message=BIG, session="one", by="ann")
        await ends(await test.start(remembers, message=MARKER, session="two", by="bob"))
        await ends(first)
        session = await flowdrop.sessions.get("one", by="ann")
        assert [each.id for each in (await flowdrop.erase(first.id)).kept] == [session.id]
        assert any(MARKER.encode() in each for each in files_in(tmp_path).values())

        await flowdrop.sessions.delete("one", by="ann")
        erased = await flowdrop.erase_session("two")
        types = {each.type for each in erased.workflows}
        assert types == {"FlowDropRun", "FlowDropSession", "FlowDropMemory"}
        await leaves_only(flowdrop.client)
        assert files_in(tmp_path) == {}


async def test_a_schedule_still_starts_runs_after_one_of_its_runs_is_erased(alone):
    async with alone() as test:
        flowdrop = test.flowdrop
        await flowdrop.schedule(ECHO, {"v": BIG}, cron="0 0 1 1 *", id="nightly")
        await ends(await flowdrop.start(ECHO, {"v": BIG}, id="nightly"))
        await flowdrop.erase("nightly")
        await flowdrop.client.get_schedule_handle("nightly").trigger()

        async def scheduled():
            return [each.id async for each in flowdrop.runs() if each.id != "nightly"]

        [id], first = await eventually(scheduled), time.time()
        assert (await ends(flowdrop.run(id))).outputs == {"v": BIG}
        assert "nightly" in [each.id for each in (await flowdrop.erase(id)).kept]
        await flowdrop.gc(min_age=0)

        await eventually(lambda: time.time() > first + 1)  # a scheduled run's id has its second
        await flowdrop.client.get_schedule_handle("nightly").trigger()

        async def following():
            return [each for each in await scheduled() if each != id]

        [id] = await eventually(following)
        assert (await ends(flowdrop.run(id))).outputs == {"v": BIG}
        await flowdrop.client.get_schedule_handle("nightly").delete()


async def test_a_run_that_was_carried_on_goes_after_its_successor_and_leaves_its_line(alone, steps):
    steps.failures["pay"] = 1
    order = flow("""
        concurrency: {limit: 1}
        inputs: {v: pay.value}
        nodes: {ok: confirmation, pay: step, last: confirmation}
        edges: [ok.True -> pay, pay -> last]
    """)
    async with alone() as test:
        flowdrop, failed = test.flowdrop, await test.start(order, {"v": MARKER})
        await test.answer(failed, "ok", True)
        await ends(failed, "failed")
        successor = await flowdrop.rerun(failed.id, from_failure=True)
        await test.waiting(successor, "last")
        assert await refusal(flowdrop.erase(failed.id)) == "PIPELINE_OPEN"
        await test.answer(successor, "last", True)
        await ends(successor)
        third = await flowdrop.rerun(successor.id, from_node="last")  # it reads both before it
        await test.waiting(third, "ok")
        assert await refusal(flowdrop.erase(failed.id, dry_run=True)) == "PIPELINE_OPEN"
        await third.cancel()
        await ends(third, "cancelled")
        await flowdrop.erase(third.id)

        erased = await flowdrop.erase(successor.id)
        assert [each.type for each in erased.workflows].count("FlowDropPrompt") == 1
        assert await refusal(flowdrop.rerun(failed.id, from_failure=True))
        erased = await flowdrop.erase(failed.id)
        assert "FlowDropLine" not in [each.type for each in erased.workflows]

        async def is_gone():
            left = {type for type, _ in await left_in(flowdrop.client)}
            return left <= {"FlowDropLine", "FlowDropLineGuard", "FlowDropPlaceGuard"}

        await eventually(is_gone)
        assert not any(MARKER.encode() in each for _, each in await left_in(flowdrop.client))
