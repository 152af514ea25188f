"""Events that come in, to `wait_for_event`."""

import asyncio
import time
import uuid
from contextlib import suppress
from datetime import timedelta

import pytest
from temporalio.service import RPCError
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, FlowDrop, InputError, UnavailableError
from flowdrop_temporal.client import parcels
from flowdrop_temporal.protocol.events import Delivery, InlineMailboxState, mailbox_id, parcel_name
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.protocol.names import (
    INLINE_MAILBOX_WORKFLOW,
    INTERRUPT_PREFIX,
    PARCEL_PREFIX,
)
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.workflows import event_wait, mailbox
from tests.support.events import deliver_as_format_1
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, open_workflows, reaches


@pytest.fixture
def key():
    return f"order/{uuid.uuid4()}"


def waiting_for(key, timeout=3600):
    return flow(f"""
        outputs: {{value: wait.value}}
        nodes:
          wait: {{type: wait_for_event, key: {key}, timeout: {timeout}}}
          go_on: step
          escalate: step
        edges: [wait.received -> go_on, wait.timed_out -> escalate]
    """)


async def test_an_event_reaches_the_job_that_waits_for_its_key(test, steps, key):
    run = await test.start(waiting_for(key))
    id = (await test.waiting(run, "wait"))["id"]
    for other_way in (test.flowdrop.answer, test.flowdrop.callback):
        with pytest.raises(ConflictError):
            await other_way(id, "no")
    await test.flowdrop.deliver(key, {"ok": True})
    assert ((await ends(run)).outputs, steps.ran) == ({"value": {"ok": True}}, ["go_on"])
    await leaves_nothing_open(test.flowdrop)


async def test_events_that_come_first_are_kept_in_order_and_used_once(test, key):
    for id in ("first", "first", "second"):
        await test.flowdrop.deliver(key, id, id=id)
    for expected in ("first", "second"):
        assert (await ends(await test.start(waiting_for(key)))).outputs == {"value": expected}

    async def only_the_ids_are_remembered():
        return await open_workflows(test.flowdrop) == ["FlowDropParcel"] * 2

    await eventually(only_the_ids_are_remembered)


async def test_many_waiters_and_events_pair_off(test, key):
    starts = [test.start(waiting_for(key)) for _ in range(8)]
    deliveries = [test.flowdrop.deliver(key, number) for number in range(8)]
    runs = (await asyncio.gather(*starts, *deliveries))[:8]
    assert sorted([(await run.result()).outputs["value"] for run in runs]) == list(range(8))


async def test_an_event_is_kept_no_longer_than_stated(working, steps, key):
    async with working(event_ttl=0.1) as test:
        await test.flowdrop.deliver(key, "stale")
        await eventually(lambda: _mailbox_has_closed(test.flowdrop))
        assert (await ends(await test.start(waiting_for(key, 0.2)))).outputs == {}
        assert steps.ran == ["escalate"]
        await leaves_nothing_open(test.flowdrop)


async def _mailbox_has_closed(flowdrop):
    query = f"TaskQueue = '{flowdrop.task_queue}' AND ExecutionStatus = 'Completed'"
    return (await flowdrop.client.count_workflows(query)).count == 2  # with the parcel


async def test_an_event_counts_though_all_workers_are_down_past_the_deadline(test, key):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")

    async def has_a_mailbox():
        return "FlowDropEventMailbox" in await open_workflows(own)

    async def timer_has_fired():
        described = await own.client.get_workflow_handle(run.id).describe()
        return described.raw_description.HasField("pending_workflow_task")

    async with Worker(own.client, task_queue=own.task_queue, max_cached_workflows=0):
        run = await own.start(waiting_for(key, 4))
        await reaches(run, "run.interrupted")
        await eventually(has_a_mailbox)
    await own.deliver(key, "in time")
    await eventually(timer_has_fired)
    async with Worker(own.client, task_queue=own.task_queue):
        assert (await ends(run)).outputs == {"value": "in time"}


@pytest.mark.parametrize("rerun_waits_first", [True, False])
async def test_a_terminated_run_takes_no_event_from_its_rerun(test, key, rerun_waits_first):
    async def has(count, type):
        return (await open_workflows(test.flowdrop)).count(type) == count

    dead = await test.start(waiting_for(key))
    await eventually(lambda: has(1, "FlowDropEventMailbox"))
    await test.flowdrop.client.get_workflow_handle(dead.id).terminate()
    if not rerun_waits_first:
        await test.flowdrop.deliver(key, "paid")
        await eventually(lambda: has(0, "FlowDropEventWait"))
    run = await test.flowdrop.rerun(dead.id)
    if rerun_waits_first:
        await test.answer(run, "wait", "paid")
    assert (await ends(run)).outputs == {"value": "paid"}


def unattended(test):
    """A client on a task queue that has no worker yet."""
    return FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")


def worker_for(flowdrop):
    return Worker(flowdrop.client, task_queue=flowdrop.task_queue)


def one_wait(key):
    return flow(
        f"{{outputs: {{v: it.value}}, nodes: {{it: {{type: wait_for_event, key: {key}}}}}}}"
    )


async def taken(test, key, count=1):
    """What so many runs get, one after the other."""
    return [(await ends(await test.start(one_wait(key)))).outputs["v"] for _ in range(count)]


async def queued(test, key):
    """A run whose waiter has joined the mailbox."""
    run = await test.start(one_wait(key))
    waiter = INTERRUPT_PREFIX + (await test.waiting(run, "it"))["id"]
    await eventually(lambda: has_in_history(test, mailbox_id(key), waiter))
    return run, waiter


async def has_in_history(test, id, text):
    with suppress(RPCError):
        events = (await test.flowdrop.client.get_workflow_handle(id).fetch_history()).events
        return any(text.encode() in each.SerializeToString() for each in events)


@pytest.mark.parametrize("has_blob_store", [False, True])
@pytest.mark.large
async def test_more_than_a_history_holds_is_kept_with_no_worker(
    working, cramped_server, key, tmp_path, has_blob_store
):
    async with working(
        cramped_server, blob_store=str(tmp_path) if has_blob_store else None
    ) as test:
        own = unattended(test)
        await own.deliver(key, ["first"])
        await asyncio.gather(*(own.deliver(key, [n, "x" * 300_000]) for n in range(11)))
        await own.deliver(key, ["last"])
        async with worker_for(own):
            first, *together, last = await taken(test, key, 13)
            await leaves_nothing_open(own)
    assert (first, last) == (["first"], ["last"])
    assert sorted(together) == [[n, "x" * 300_000] for n in range(11)]


async def test_past_the_signal_limit_an_event_is_refused_and_can_be_sent_again(
    working, cramped_server, key
):
    async with working(cramped_server) as test:
        own = unattended(test)
        with pytest.raises(UnavailableError, match="no worker has seen") as refusal:
            for last in range(100):
                await own.deliver(key, last, id=last)
        assert refusal.value.code == "TOO_MANY_EVENTS"
        async with worker_for(own):
            assert await taken(test, key) == [0]
            await own.deliver(key, last, id=last)
            runs = [await test.start(one_wait(key)) for _ in range(last)]
            got = [(await run.result()).outputs["v"] for run in runs]
    assert sorted(got) == list(range(1, last + 1))


async def test_a_full_mailbox_refuses_until_an_event_is_taken(test, key, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_KEPT_EVENTS", 2)
    handle = test.flowdrop.client.get_workflow_handle(mailbox_id(key))

    async def says(is_full):
        return await (await handle.describe()).memo_value("flowdrop", None) is is_full

    for number in (1, 2):
        await test.flowdrop.deliver(key, number)
    await eventually(lambda: says(True))
    with pytest.raises(UnavailableError, match="no job has taken"):
        await test.flowdrop.deliver(key, "refused")
    assert await taken(test, key) == [1]
    await eventually(lambda: says(False))
    await test.flowdrop.deliver(key, 3)
    assert await taken(test, key, 2) == [2, 3]
    await leaves_nothing_open(test.flowdrop)


async def test_a_repeat_is_dropped_after_the_first_was_used_and_at_the_same_moment(test, key):
    await asyncio.gather(*(test.flowdrop.deliver(key, "once", id="a") for _ in range(8)))
    assert await taken(test, key) == ["once"]
    await test.flowdrop.client.get_workflow_handle(mailbox_id(key)).result()
    await test.flowdrop.deliver(key, "again", id="a")
    await deliver_as_format_1(test.flowdrop, key, "and again", "a")
    await test.flowdrop.deliver(key, "next", id="b")
    await test.flowdrop.deliver(f"{key}-other", "its own", id="a")
    assert await taken(test, key) + await taken(test, f"{key}-other") == ["next", "its own"]


async def test_an_id_is_free_again_after_its_time_even_with_no_worker(working, key):
    async with working(event_ttl=0.01) as brief, working() as test:
        own = unattended(test)
        await FlowDrop(brief.flowdrop.client, task_queue=own.task_queue).deliver(key, "old", id="a")
        expired = time.time() + 0.5
        await eventually(lambda: time.time() > expired)
        await own.deliver(key, "new", id="a")
        async with worker_for(own):
            assert await taken(test, key) == ["new"]


async def test_an_event_that_no_worker_could_read_is_refused(test, key):
    with pytest.raises(InputError, match="`by`"):
        await test.flowdrop.deliver(key, "paid", by=7)


async def test_terminated_waiters_leave_the_order_as_it_is(test, key):
    (dead, _), (_, dead_waiter), (first, _), (second, _) = [
        await queued(test, key) for _ in range(4)
    ]
    for id in (dead.id, dead_waiter):
        await test.flowdrop.client.get_workflow_handle(id).terminate()
    for number in (1, 2):
        await test.flowdrop.deliver(key, number)
    assert [(await ends(run)).outputs["v"] for run in (first, second)] == [1, 2]
    await leaves_nothing_open(test.flowdrop)


async def test_a_waiter_that_gave_up_on_its_mailbox_gives_a_late_event_back(test, key):
    run, waiter = await queued(test, key)
    handle = test.flowdrop.client.get_workflow_handle(waiter)
    await handle.signal("release")
    await handle.signal("receive", pack(Delivery(Answer("a", 0, "late"), time.time() + 3600)))
    await run.cancel()
    await handle.result()
    assert await taken(test, key) == ["late"]


async def test_waiters_that_a_mailbox_cannot_carry_join_again(
    working, cramped_server, key, monkeypatch
):
    monkeypatch.setattr(mailbox, "MAX_INLINE_BYTES", 100)
    monkeypatch.setattr(mailbox, "BATCH", 2)
    monkeypatch.setattr(event_wait, "COME_BACK_AFTER", 0.5)
    async with working(cramped_server) as test:
        runs, waiters = zip(*[await queued(test, key) for _ in range(4)], strict=True)
        for _ in range(12):
            await test.flowdrop.client.get_workflow_handle(mailbox_id(key)).signal("ping")
        await eventually(lambda: has_in_history(test, waiters[-1], "come_back"))
        for number in range(4):
            await test.flowdrop.deliver(key, number)
        assert sorted([(await ends(run)).outputs["v"] for run in runs]) == [0, 1, 2, 3]


async def test_an_inline_mailbox_hands_on_more_than_its_history_could_send(
    working, cramped_server, key
):
    async with working(cramped_server) as test:
        own, values = unattended(test), [[n, "x" * 300_000] for n in range(8)]
        for number in range(6):
            await deliver_as_format_1(own, key, values[number], str(number))
        await own.deliver(key, values[6])
        async with worker_for(own):
            assert await taken(test, key) == values[:1]
            await own.deliver(key, "a repeat", id="0")
            await deliver_as_format_1(own, key, values[7], "7")
            assert await taken(test, key, 7) == values[1:]


async def test_what_an_inline_mailbox_gave_out_is_still_a_repeat(test, key):
    kept = Delivery(Answer("kept", time.time(), 1), time.time() + 3600)
    id, client = mailbox_id(key), test.flowdrop.client
    state = pack(InlineMailboxState([kept], seen=["given out", "kept"]))
    await client.start_workflow(
        INLINE_MAILBOX_WORKFLOW, state, id=id, task_queue=test.flowdrop.task_queue
    )
    await eventually(lambda: has_in_history(test, id, "FlowDropEventMailbox"))
    await test.flowdrop.deliver(key, "a repeat", id="given out")
    await test.flowdrop.deliver(key, 2)
    assert await taken(test, key, 2) == [1, 2]


async def test_an_event_counts_though_workers_are_busy_past_the_deadline(
    test, steps, key, monkeypatch
):
    monkeypatch.setattr(event_wait, "BACKSTOP", 4)
    own = unattended(test)

    async def backstop_has_passed():
        return any(
            each.HasField("timer_fired_event_attributes")
            for each in (await waiter.fetch_history()).events
        )

    async with Worker(own.client, task_queue=own.task_queue, max_concurrent_activities=1):
        run = await own.start(one_wait(key))
        [wait] = await eventually(lambda: run.interrupts(pending=True))
        waiter = own.client.get_workflow_handle(INTERRUPT_PREFIX + wait["id"])
        await eventually(lambda: has_in_history(test, mailbox_id(key), waiter.id))
        steps.hold("slow")
        await own.start(flow("nodes: {slow: step}"))
        await steps.begun("slow")
        try:
            await own.deliver(key, "in time")
            await waiter.signal("expire", pack(1e12))
            await eventually(backstop_has_passed)
        finally:
            steps.release("slow")
        assert (await ends(run)).outputs == {"v": "in time"}


async def test_a_parcel_ends_though_no_worker_polls_its_queue(working, key, monkeypatch):
    monkeypatch.setattr(parcels, "GRACE", timedelta(seconds=1))
    async with working(event_ttl=1) as test:
        run, _ = await queued(test, key)
        await (own := unattended(test)).deliver(key, "paid", id="a")
        assert (await ends(run)).outputs == {"v": "paid"}
        id = PARCEL_PREFIX + parcel_name(mailbox_id(key), "a")

        async def has_ended():
            return (await own.client.get_workflow_handle(id).describe()).close_time

        await eventually(has_ended)
