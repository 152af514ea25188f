"""Events that come in, to `wait_for_event`, and those that go out, as webhooks."""

import asyncio
import base64
import uuid

import pytest
from standardwebhooks import Webhook
from temporalio.worker import Worker

from flowdrop_temporal import ConflictError, FlowDrop
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, open_workflows, reaches

SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()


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
    await leaves_nothing_open(test.flowdrop)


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
    return (await flowdrop.client.count_workflows(query)).count


async def test_an_event_counts_though_all_workers_are_down_past_the_deadline(test, key):
    own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")

    async def has_a_mailbox():
        return "FlowDropMailbox" in await open_workflows(own)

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


async def test_webhooks_are_signed_and_in_order_and_a_failed_one_is_sent_again(working, remote):
    remote.hold("/hook")
    async with working(webhook_url=f"{remote.url}/hook", webhook_secret=SECRET) as test:
        run = await test.start(flow("nodes: {ask: confirmation}"))
        await reaches(run, "run.interrupted")
        await run.cancel("no longer needed")
        await ends(run, "cancelled")  # while the listener has yet to answer at all

        for nth, status in enumerate((500, 200, 200, 200, 200), 1):
            (await remote.call("/hook", nth)).reply(status)
        await leaves_nothing_open(test.flowdrop)

    events = [Webhook(SECRET).verify(call.body, call.headers) for call in remote.calls]
    assert [event["type"] for event in events] == [
        *("run.started", "run.started", "run.interrupted", "run.cancelled", "run.completed")
    ]
    assert (events[-2]["run_id"], events[-2]["data"]["reason"]) == (run.id, "no longer needed")
    assert len({call.headers["webhook-id"] for call in remote.calls}) == 4


@pytest.mark.parametrize("rerun_waits_first", [True, False])
async def test_a_terminated_run_takes_no_event_from_its_rerun(test, key, rerun_waits_first):
    async def has(count, type):
        return (await open_workflows(test.flowdrop)).count(type) == count

    dead = await test.start(waiting_for(key))
    await eventually(lambda: has(1, "FlowDropMailbox"))
    await test.flowdrop.client.get_workflow_handle(dead.id).terminate()
    if not rerun_waits_first:
        await test.flowdrop.deliver(key, "paid")
        await eventually(lambda: has(0, "FlowDropEventWait"))
    run = await test.flowdrop.rerun(dead.id)
    if rerun_waits_first:
        await test.answer(run, "wait", "paid")
    assert (await ends(run)).outputs == {"value": "paid"}
