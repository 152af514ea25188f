"""A run's own events, posted to a listener."""

import base64
import time
from datetime import timedelta
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook
from temporalio.service import RPCError
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop
from flowdrop_temporal.protocol.names import WEBHOOKS_PREFIX
from flowdrop_temporal.workflows import webhooks
from tests.support.flows import flow
from tests.support.runs import ends, eventually, leaves_nothing_open, open_workflows, reaches

SECRET = "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode()


@pytest.fixture
def listened_to(working, remote):
    return lambda *server: working(*server, webhook_url=f"{remote.url}/hook", webhook_secret=SECRET)


async def test_webhooks_are_signed_and_in_order_and_a_failed_one_is_sent_again(listened_to, remote):
    remote.hold("/hook")
    async with listened_to() as test:
        run = await test.start(flow("nodes: {ask: confirmation}"))
        await reaches(run, "run.interrupted")
        await run.cancel("no longer needed")
        await ends(run, "cancelled")  # while the listener has yet to answer at all

        for nth, status in enumerate((500, *[200] * 6), 1):
            (await remote.call("/hook", nth)).reply(status)
        await leaves_nothing_open(test.flowdrop)

    events = [Webhook(SECRET).verify(call.body, call.headers) for call in remote.calls]
    assert [event["type"] for event in events] == [
        *("run.started", "run.started", "interrupt.created", "run.interrupted"),
        *("interrupt.cancelled", "run.cancelled", "run.completed"),
    ]
    assert (events[-2]["run_id"], events[-2]["data"]["reason"]) == (run.id, "no longer needed")
    assert len({call.headers["webhook-id"] for call in remote.calls}) == 6
    assert all(event["timestamp"] == event["time"] for event in events)


async def test_none_is_lost_however_many_pile_up(listened_to, remote, cramped_server, monkeypatch):
    """More than the signal limit of this server, and than several parcels hold."""
    monkeypatch.setattr(webhooks, "PARCEL_BYTES", 3000)
    monkeypatch.setattr(webhooks, "LONGEST_BACKOFF", 1)
    taken = []

    async def refuse(call):
        call.reply(503)

    async def take(call):
        taken.append(Webhook(SECRET).verify(call.body, call.headers))

    remote.on("/hook", refuse)
    async with listened_to(cramped_server) as test:
        run = await test.start(flow("nodes: {ask: confirmation}"))
        await reaches(run, "run.interrupted")
        for _ in range(17):
            await run.pause("r" * 1000)
            await run.resume()
        await test.answer(run, "ask", True)
        await ends(run)
        assert "FlowDropParcel" in await open_workflows(test.flowdrop)

        remote.on("/hook", take)
        await eventually(lambda: taken and taken[-1]["type"] == "run.completed")
        await leaves_nothing_open(test.flowdrop)
        made = [(each.seq, each.type) async for each in run.events() if "job." not in each.type]
    assert [(each["seq"], each["type"]) for each in taken] == made


@pytest.mark.parametrize("is_a_date", [False, True])
async def test_retry_after_is_obeyed(listened_to, remote, is_a_date):
    async def later(call):
        asked = formatdate(time.time() + 1800, usegmt=True) if is_a_date else "1800"
        call.reply(429, headers={"Retry-After": asked})

    async def pauses():
        listed = test.flowdrop.client.list_workflows(
            f"TaskQueue = '{test.flowdrop.task_queue}' AND WorkflowType = 'FlowDropWebhooks'"
        )
        events = [event async for each in listed.map_histories() for event in each.events]
        timers = [e.timer_started_event_attributes.start_to_fire_timeout.seconds for e in events]
        return [each for each in timers if 0 < each < 80_000]

    remote.on("/hook", later)
    async with listened_to() as test:
        await ends(await test.start(flow("nodes: {only: step}")))
        [pause] = await eventually(pauses)
    assert (1700 < pause <= 1800, len(remote.calls)) == (True, 1)


async def test_410_ends_a_runs_webhooks_but_not_the_run(listened_to, remote):
    async def gone(call):
        call.reply(410)

    remote.on("/hook", gone)
    async with listened_to() as test:
        run = await test.start(flow("nodes: {ask: confirmation}"))
        await remote.call("/hook")
        await test.answer(run, "ask", True)
        await ends(run)
        await leaves_nothing_open(test.flowdrop)
    assert len(remote.calls) == 1


async def test_an_event_that_is_never_taken_makes_way_for_the_next(
    listened_to, remote, monkeypatch
):
    monkeypatch.setattr(webhooks, "GIVE_UP_AFTER", timedelta(seconds=1))

    async def all_but_the_start(call):
        call.reply(400 if call.json["type"] == "run.started" else 200)

    remote.on("/hook", all_but_the_start)
    async with listened_to() as test:
        await ends(await test.start(flow("nodes: {only: step}")))
        await remote.call("/hook", 3)
    assert [call.json["type"] for call in remote.calls] == [*["run.started"] * 2, "run.completed"]


async def test_a_run_that_has_to_continue_as_new_at_once_is_still_heard_of(
    listened_to, remote, restless_server
):
    async with listened_to(restless_server) as test:
        own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")
        run = await own.start(flow("nodes: {only: step}"))
        for _ in range(35):
            await own.client.get_workflow_handle(run.id).signal("ping")
        async with Worker(own.client, task_queue=own.task_queue):
            await run.result()
            await leaves_nothing_open(own)
    assert [call.json["type"] for call in remote.calls] == ["run.started", "run.completed"]


async def test_an_attempt_keeps_its_place_in_a_long_backlog_of_activities(listened_to):
    async with listened_to() as test:
        own = FlowDrop(test.flowdrop.client, task_queue=f"{test.flowdrop.task_queue}-own")
        query = f"TaskQueue = '{own.task_queue}' AND WorkflowType = 'FlowDropWebhooks'"

        async def attempts():
            return [
                event.activity_task_scheduled_event_attributes
                async for each in own.client.list_workflows(query)
                async for event in own.client.get_workflow_handle(each.id).fetch_history_events()
                if event.HasField("activity_task_scheduled_event_attributes")
            ]

        async with Worker(own.client, task_queue=own.task_queue, no_remote_activities=True):
            await own.start(flow("nodes: {ask: confirmation}"))
            [attempt] = await eventually(attempts)
    assert attempt.schedule_to_start_timeout.ToTimedelta() == timedelta(days=3)


async def test_no_signal_is_refused_by_a_memo_that_waits_behind_a_webhook(
    listened_to, remote, cramped_server
):
    remote.hold("/hook")
    async with listened_to(cramped_server) as test:
        run = await test.start(flow("nodes: {ask: confirmation}"))
        await reaches(run, "run.interrupted")
        held, client = await remote.call("/hook"), test.flowdrop.client
        key = (await client.get_workflow_handle(run.id).describe()).raw_info.first_run_id
        with pytest.raises(RPCError, match="limit"):
            while True:
                await client.get_workflow_handle(WEBHOOKS_PREFIX + key).signal("ping")

        for _ in range(2):  # the run cannot hand `run.paused` over, and so its memo stays as it is
            await run.pause()
            await run.resume()

        remote.on("/hook", None)
        held.reply()
        await test.answer(run, "ask", True)
        await ends(run)


async def test_every_prompt_is_posted_with_its_link_and_each_id_can_be_read(
    working, remote, restless_server
):
    """Also those of a sub-workflow, and votes that come just before a continue-as-new."""
    children = [
        flow("nodes: {ok: {type: approval, required: 9}}", "asking"),
        flow("nodes: {quiet: text_input}", "silent"),
    ]
    nodes = "nap: {type: delay, value: 1, unit: days}, one: confirmation, two: confirmation"
    settings = {"webhook_url": f"{remote.url}/hook", "webhook_secret": SECRET}
    async with working(restless_server, workflows=children, **settings) as test:
        run = await test.start(
            flow(f"nodes: {{{nodes}, sub: 'workflow:asking', other: 'workflow:silent'}}")
        )
        child = await test.child(run, "sub")
        for number in range(9):
            await test.answer(child, "ok", True, by=f"voter {number}")
        await ends(child)
        assert (await child.launch()).state
        await run.cancel()
        await ends(run, "cancelled")
        await leaves_nothing_open(test.flowdrop)

        posted = [call.json for call in remote.calls]
        assert {each["run_id"] for each in posted} == {run.id, child.id}
        assert [each["type"] for each in posted if each["run_id"] == child.id] == [
            *("interrupt.created", *["interrupt.voted"] * 9, "interrupt.resolved")
        ]
        created = [each["data"] for each in posted if each["type"] == "interrupt.created"]
        assert sorted(each["node_id"] for each in created) == ["ok", "one", "two"]
        for each in created:
            assert each["url"] == f"http://callbacks.test/console/#/inbox/{each['interrupt_id']}"

        stop = next(each["data"] for each in posted if each["type"] == "run.interrupted")
        ids = {each["node_id"]: each["interrupt_id"] for each in stop["waits"]}
        assert (ids["nap"], ids["sub"], stop["interrupt_id"]) == (None, None, ids["one"])
        assert (await test.flowdrop.interrupt(ids["two"]))["nodeId"] == "two"
