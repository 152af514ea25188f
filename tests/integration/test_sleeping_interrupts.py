"""A callback that comes while its interrupt still sleeps."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.common import Priority
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, FlowDrop
from flowdrop_temporal.client import rpc, sleeping_interrupts
from flowdrop_temporal.engine.open_wait import OpenInterrupt
from flowdrop_temporal.engine.state import Interrupt
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.waits.call import CallWait
from flowdrop_temporal.protocol.interrupts import Answer, InterruptInput, InterruptStart
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX, RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.worker import job_activities
from flowdrop_temporal.workflows.run import partners
from tests.integration.test_call_and_wait import asking, waiting
from tests.support.flows import flow
from tests.support.runs import ends, eventually, histories, leaves_nothing_open, types


@pytest.fixture(autouse=True)
def long_sleep(monkeypatch):
    """So that whatever wakes an interrupt here, it is not the end of its delay."""
    for module in (sleeping_interrupts, partners):
        monkeypatch.setattr(module, "SLEEP_SECONDS", 3000)


def handle(test, id):
    return test.flowdrop.client.get_workflow_handle(INTERRUPT_PREFIX + id)


async def signals_of(test, run):
    history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    signalled = (each.workflow_execution_signaled_event_attributes for each in history.events)
    return [each.signal_name for each in signalled if each.signal_name]


@pytest.mark.rule("INT-20")
async def test_an_answer_at_once_takes_few_events_and_no_pause(test, remote, monkeypatch):
    monkeypatch.setattr(job_activities, "LINGER_SECONDS", 60)
    remote.hold("/ask")
    run = await test.start(asking(remote.url))
    call = await remote.call("/ask")
    id = call.json["interrupt_id"]
    assert (await handle(test, id).describe()).history_length == 1
    assert (await test.flowdrop.interrupt(id))["status"] == "pending"
    assert await test.flowdrop.callback(id, "at once")
    call.reply(202)

    assert (await ends(run)).outputs == {"answer": "at once"}
    assert (await test.flowdrop.interrupt(id))["responseData"] == "at once"
    assert (await handle(test, id).describe()).status.name == "COMPLETED"
    assert await signals_of(test, run) == ["verdict"]
    assert "run.interrupted" not in await types(run)
    assert sum(len(each.events) for each in await histories(test.flowdrop)) <= 26


async def test_a_call_does_not_linger_once_its_answer_has_come(test, remote, monkeypatch):
    monkeypatch.setattr(job_activities, "LINGER_SECONDS", 3000)
    run = await test.start(asking(remote.url))
    assert await test.flowdrop.callback((await remote.call("/ask")).json["interrupt_id"], 1)
    assert (await ends(run)).outputs == {"answer": 1}


async def test_of_many_answers_the_run_gets_one_signal(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    tries = (test.flowdrop.callback(id, number) for number in range(10))
    outcomes = await asyncio.gather(*tries, return_exceptions=True)
    assert sum(isinstance(each, ConflictError) for each in outcomes) == 9
    assert (await ends(run)).outputs == {"answer": outcomes.index(True)}
    assert await signals_of(test, run) == ["verdict"]


async def test_a_large_answer_goes_through_the_interrupt(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    assert await test.flowdrop.callback(id, "x" * 100_000)
    assert (await ends(run)).outputs == {"answer": "x" * 100_000}
    assert await signals_of(test, run) == ["ask_room", "verdict"]


async def test_an_answer_whose_sender_stops_halfway_arrives_when_the_sleep_ends(
    test, remote, monkeypatch
):
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 1)
    run, id = await waiting(test.flowdrop, remote)
    await handle(test, id).signal("answer", pack(Answer("a-1", time.time(), "stored")))
    assert (await ends(run)).outputs == {"answer": "stored"}


async def test_an_interrupt_that_wakes_after_its_run_has_used_the_answer_is_resolved(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    answer = Answer("a-1", time.time(), "used")
    await handle(test, id).signal("answer", pack(answer))
    the_run = test.flowdrop.client.get_workflow_handle(run.id)
    await the_run.signal("verdict", pack(answer.verdict_on(id)))
    await ends(run)
    assert (await test.flowdrop.interrupt(id))["responseData"] == "used"


async def test_a_terminated_run_takes_no_answer(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    await test.flowdrop.client.get_workflow_handle(run.id).terminate()
    with pytest.raises(ConflictError):
        await test.flowdrop.callback(id, "too late")
    assert (await test.flowdrop.interrupt(id))["status"] == "cancelled"


async def test_a_cancel_wakes_it(test, remote):
    run, _ = await waiting(test.flowdrop, remote)
    await run.cancel()
    await ends(run, "cancelled")
    await leaves_nothing_open(test.flowdrop)


async def test_a_cancel_wakes_it_after_its_run_has_been_migrated(test, remote):
    run, _ = await waiting(test.flowdrop, remote)
    await test.flowdrop.migrate(run.id, asking(remote.url, "maxRetries: 1"))
    await run.cancel()
    await ends(run, "cancelled")


async def test_a_terminated_run_takes_no_answer_while_no_worker_is_up(working, remote, monkeypatch):
    async with working() as test:
        run, id = await waiting(test.flowdrop, remote)
    await test.flowdrop.client.get_workflow_handle(run.id).terminate()
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", timedelta(seconds=0.1))
    with pytest.raises(ConflictError):
        await test.flowdrop.callback(id, "too late")


async def test_an_extension_wakes_it_and_leaves_it_open(test, remote):
    run, id = await waiting(test.flowdrop, remote)
    assert await test.flowdrop.extend(id, datetime.now(UTC) + timedelta(days=1))
    assert await test.flowdrop.callback(id, "later")
    assert (await ends(run)).outputs == {"answer": "later"}


@pytest.mark.parametrize("is_open", [True, False])
async def test_a_spare_interrupt_of_a_lost_workflow_task_ends(test, remote, monkeypatch, is_open):
    run, id = await waiting(test.flowdrop, remote)
    sleeping = sleeping_interrupts.SleepingInterrupts(test.flowdrop.client)
    real = await sleeping.find(id)
    if not is_open:
        await test.flowdrop.callback(id, 1)
        await ends(run)
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 0.01)
    spare = replace(real.interrupt, waiting=replace(real.interrupt.waiting, id=f"{id}-spare"))
    await sleeping.start(InterruptStart(replace(real, interrupt=spare)), test.flowdrop.task_queue)
    await asyncio.wait_for(handle(test, spare.id).result(), 60)
    assert (await test.flowdrop.interrupt(id))["status"] == ("pending" if is_open else "resolved")


async def test_an_interrupt_that_asks_before_a_lost_task_is_repeated_stays_open(
    test, remote, monkeypatch
):
    """The second call's address is checked in an ordinary activity, so the repeat has its id."""
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 0.01)
    create, created, is_losing = OpenInterrupt.create_interrupt, [], True

    async def create_and_lose_the_task(self):
        if not (is_losing and self._interrupt.node == "b"):
            return await create(self)
        if not created:
            await create(self)
            created.append(self._interrupt.id)
        raise RuntimeError("lost on purpose")

    async def has_asked():
        events = (await handle(test, created[0]).fetch_history()).events if created else []
        return any(
            k.HasField("external_workflow_execution_signaled_event_attributes") for k in events
        )

    monkeypatch.setattr(OpenInterrupt, "create_interrupt", create_and_lose_the_task)
    a, b = (f'{{type: call_and_wait, url: "{remote.url}/{id}"}}' for id in "ab")
    run = await test.start(flow(f"nodes: {{a: {a}, b: {b}}}"))
    await eventually(has_asked)
    is_losing = False
    for id in "ab":
        await test.answer(run, id, 1)
    await ends(run)


async def test_it_has_its_runs_priority_and_its_nodes_label(test, remote, monkeypatch):
    client, urgent = test.flowdrop.client, Priority(priority_key=1, fairness_key="tenant")
    start = client.start_workflow

    def urgently(type, *arguments, **options):
        options |= {"priority": urgent} if type == RUN_WORKFLOW else {}
        return start(type, *arguments, **options)

    monkeypatch.setattr(client, "start_workflow", urgently)
    _, id = await waiting(test.flowdrop, remote)
    described = await handle(test, id).describe()
    priority = described.raw_info.priority
    assert (priority.priority_key, priority.fairness_key) == (1, "tenant")
    assert await described.static_summary() == "ask"


async def test_an_interrupt_that_wakes_during_a_slow_call_stays_open(test, remote, monkeypatch):
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 0.01)
    remote.hold("/ask")
    run = await test.start(asking(remote.url))
    call = await remote.call("/ask")
    assert await eventually(lambda: signals_of(test, run)) == ["cancel_if_spare"]
    call.reply(202)
    await test.answer(run, "ask", "still wanted")
    assert (await ends(run)).outputs == {"answer": "still wanted"}


async def test_a_run_that_ends_as_a_spare_interrupt_asks_still_cancels_it(test, monkeypatch):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")
    run = await own.start(flow("nodes: {a: text_input}"))
    launch = await run.launch()
    spare = Interrupt(CallWait(id=f"{run.id}-spare", expires_in=3000), "1", "a", time.time())
    info = RunInfo(run.id, "test", "", launch.max_bytes, "")
    monkeypatch.setattr(sleeping_interrupts, "SLEEP_SECONDS", 0.01)
    sleeping = sleeping_interrupts.SleepingInterrupts(own.client)
    await sleeping.start(InterruptStart(InterruptInput(spare, info)), test.flowdrop.task_queue)
    await eventually(lambda: signals_of(test, run))
    async with Worker(own.client, task_queue=own.task_queue):
        await ends(run)
    await asyncio.wait_for(handle(test, spare.id).result(), 60)
