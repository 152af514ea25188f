"""A workflow's `concurrency`, and the node `rate_limit`."""

import asyncio
import json
import uuid
from datetime import datetime

from temporalio.client import Client
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop, FlowDropPlugin, node
from flowdrop_temporal.protocol.lines import line_of, place_of
from flowdrop_temporal.workflows.line import order
from tests.support.flows import flow
from tests.support.lines import fill_line, is_guarded
from tests.support.runs import ends, eventually, leaves_nothing_open, reaches, types

ACCOUNT = """
    concurrency: {key: customer, limit: %d}
    inputs: {customer: note.value}
    nodes: {note: step, ask: confirmation}
    edges: [note -> ask]
"""


def account(limit=1):
    return flow(ACCOUNT % limit, "account")


def ledger():
    """A node that notes when each of its jobs begins and ends."""
    lines = []

    @node
    async def work(name: str) -> None:
        lines.append(f"+{name}")
        await asyncio.sleep(0.02)
        lines.append(f"-{name}")

    return lines, work


def one_by_one(names):
    return [sign + name for name in names for sign in "+-"]


WORK = flow("{concurrency: {limit: 1}, inputs: {name: it.name}, nodes: {it: work}}", "work")


async def test_runs_of_one_key_wait_and_can_be_cancelled_or_paused(test):
    flowdrop, plan = test.flowdrop, test.compile(account())
    values = [4242, "4242", 4242.0, 4242, "another"]
    first, cancelled, paused, last, other = [
        await flowdrop.start(plan, {"customer": each}) for each in values
    ]
    await asyncio.gather(test.waiting(first, "ask"), test.waiting(other, "ask"))

    async def listed():
        found = await flowdrop.limits("account", value="4242")
        return [each for each in found if each.task_queue == flowdrop.task_queue and each.holders]

    [key] = await eventually(listed)
    assert (key.key, key.value, key.holders, key.waiting) == ("customer", "4242", [first.id], 3)
    assert key.next == [cancelled.id, paused.id, last.id]
    assert (await last.summary()).status == "pending"
    assert (await last.result_so_far()).status == "queued"
    async for each in flowdrop.client.list_workflows(f"TaskQueue = '{flowdrop.task_queue}'"):
        assert b"another" not in each.raw_info.SerializeToString()

    await cancelled.cancel()
    await ends(cancelled, "cancelled")
    assert await types(cancelled, "job.started") == []
    await paused.pause()
    await test.answer(first, "ask", True)
    await test.waiting(last, "ask")
    await paused.resume()
    assert (await paused.summary()).status == "pending"

    raised = await test.start(account(limit=2), {"customer": 4242})
    await test.waiting(paused, "ask")
    assert (await raised.summary()).status == "pending"
    for run in last, paused, raised, other:
        await test.answer(run, "ask", True)
    await leaves_nothing_open(flowdrop)


async def test_runs_launched_with_no_worker_keep_their_order_past_the_signal_limit(cramped_server):
    lines, work = ledger()
    client = await Client.connect(cramped_server.address, plugins=[FlowDropPlugin([work])])
    flowdrop, names = FlowDrop(client, task_queue=str(uuid.uuid4())), [*map(str, range(8))]
    runs = [await flowdrop.start(WORK, {"name": name}) for name in names[:5]]
    await fill_line(client, line_of(place_of(await runs[0].launch()), flowdrop.task_queue), 25)
    runs += [await flowdrop.start(WORK, {"name": name}) for name in names[5:]]
    assert (await flowdrop.limit_of(runs[-1].id)).holders == []
    async with Worker(client, task_queue=flowdrop.task_queue):
        await leaves_nothing_open(flowdrop)
    assert lines == one_by_one(names)


async def test_a_place_outlasts_continue_as_new_and_is_freed_by_a_terminate(
    working, restless_server
):
    asking = flow(
        """
        concurrency: {limit: 1}
        nodes: {a: confirmation, b: confirmation, c: confirmation}
        edges: [a.True -> b, b.True -> c]
        """
    )
    async with working(restless_server) as test:
        client = test.flowdrop.client
        holder, waiter = [await test.start(asking) for _ in range(2)]
        await eventually(lambda: is_guarded(client, holder))
        await test.answer(holder, "a", True)
        await test.answer(holder, "b", True)
        await test.waiting(holder, "c")
        handle = client.get_workflow_handle(holder.id)
        described = await handle.describe()
        assert described.run_id != described.raw_info.first_run_id
        await eventually(lambda: is_guarded(client, holder))
        assert (await waiter.summary()).status == "pending"
        await handle.terminate()
        await test.waiting(waiter, "a")
        await waiter.cancel()


async def test_a_terminated_line_comes_back_with_its_holder_and_its_waiting_runs(test):
    client = test.flowdrop.client
    holder, second, third = [await test.start(account()) for _ in range(3)]
    await test.waiting(holder, "ask")
    id = line_of(place_of(await holder.launch()), test.flowdrop.task_queue)
    line = client.get_workflow_handle(id)

    async def is_watched():
        return (await line.describe()).raw_description.pending_children

    async def is_back():
        return not (await line.describe()).close_time

    await eventually(is_watched)
    await line.terminate()
    await eventually(is_back)
    runs = [holder, second, third, await test.start(account())]
    for index, run in enumerate(runs):
        await test.waiting(run, "ask")
        assert {(await k.summary()).status for k in runs[index + 1 :]} <= {"pending"}
        await test.answer(run, "ask", True)
    await leaves_nothing_open(test.flowdrop)


async def test_a_run_behind_pages_of_ended_runs_gets_its_place(test, monkeypatch):
    monkeypatch.setattr(order, "PAGE", 2)
    holder = await test.start(account())
    line = line_of(place_of(await holder.launch()), test.flowdrop.task_queue)
    await fill_line(test.flowdrop.client, line, 9)
    last = await test.start(account())
    for run in holder, last:
        await test.answer(run, "ask", True)
    await leaves_nothing_open(test.flowdrop)


async def test_a_maps_items_go_in_order_under_a_parent_that_holds_a_place(working):
    lines, work = ledger()
    items = json.dumps([{"name": name} for name in "abcde"])
    parent = f"""
        concurrency: {{limit: 1}}
        nodes: {{each: {{type: map, workflow_id: work, items: {items}}}}}
    """
    async with working(nodes=[work], workflows=[WORK]) as test:
        await ends(await test.start(flow(parent)))
    assert lines == one_by_one("abcde")


async def test_a_pure_item_of_a_map_needs_a_place_too(working):
    pure = flow("{concurrency: {limit: 1}, nodes: {it: text_input}}", "pure")
    async with working(workflows=[pure]) as test:
        holder = await test.start(
            flow("{concurrency: {limit: 1}, nodes: {ask: confirmation}}", "pure")
        )
        run = await test.start(flow("nodes: {each: {type: map, workflow_id: pure, items: [{}]}}"))

        async def item_waits():
            return (await test.flowdrop.limit_of(holder.id)).waiting

        await test.waiting(holder, "ask")
        await eventually(item_waits)
        await test.answer(holder, "ask", True)
        await ends(run)


async def test_a_turn_that_waits_for_its_session_lets_others_go_first(test):
    session = str(uuid.uuid4())
    earlier = await test.start(flow("nodes: {ask: confirmation}"), session=session)
    turn, other = await test.start(account(), session=session), await test.start(account())
    for run in other, earlier, turn:
        await test.answer(run, "ask", True)
    await turn.result()
    await test.flowdrop.sessions.delete(session)


async def test_a_commands_run_shares_the_places_of_the_configured_queue(test, cli, tmp_path):
    waiting = "{id: shared, concurrency: {limit: 1}, nodes: {ask: confirmation}}"
    (tmp_path / "shared.yml").write_text(waiting)
    await test.waiting(holder := await test.start(tmp_path / "shared.yml"), "ask")
    cli.env["FLOWDROP_TASK_QUEUE"] = test.flowdrop.task_queue
    async with cli.start("run", "shared.yml", "--answer", "true") as command:
        await command.says(f"It waits for a place of the whole workflow, held by {holder.id}.")
        assert "1 of 1" in (await cli("limits", "--workflow", "shared")).out
        await test.answer(holder, "ask", True)
        assert (await command.done()).status == 0


async def test_a_rate_limit_holds_for_each_identifier(test):
    plan = test.compile(
        flow(
            """
            inputs: {who: slow.identifier}
            nodes: {slow: {type: rate_limit, limit: 2, window: 1.5}}
            """
        )
    )
    runs = [await test.flowdrop.start(plan, {"who": who}) for who in (7, "7", 7, "7", 7, "other")]
    results = [(await run.result()).results["slow"] for run in runs]
    events = [await reaches(run, "interrupt.resolved") for run in runs[:5]]
    times = sorted(datetime.fromisoformat(each.time).timestamp() for each in events)
    assert all(b - a >= 1.5 for a, b in zip(times, times[2:], strict=False))
    assert not results[5]["throttled"]
    await leaves_nothing_open(test.flowdrop)


async def test_a_throttled_run_sees_a_cancel_and_a_paused_one_does_not_pass(test):
    plan = test.compile(flow("nodes: {slow: {type: rate_limit, limit: 1, window: 4}}"))
    first = await test.flowdrop.start(plan)
    assert not (await first.result()).results["slow"]["throttled"]
    cancelled, paused = [await test.flowdrop.start(plan) for _ in range(2)]
    await asyncio.gather(reaches(cancelled, "job.started"), reaches(paused, "job.started"))
    await asyncio.gather(cancelled.cancel(), paused.pause())
    await ends(cancelled, "cancelled")
    last = await test.flowdrop.start(plan)
    assert (await last.result()).results["slow"]["throttled"]
    assert await types(paused, "interrupt.resolved") == []
    await paused.cancel()


async def test_a_throttled_run_shows_its_wait_as_a_rate_limit(test):
    flowdrop, slow = test.flowdrop, flow("nodes: {it: {type: rate_limit, limit: 1, window: 300}}")
    await ends(await test.start(slow))
    run = await test.start(slow)
    shown = await eventually(lambda: flowdrop.pending_interrupt(run.id))
    assert (shown["type"], shown["context"]["window"]) == ("rate_limit", 300)
    assert (await flowdrop.interrupt(shown["id"]))["type"] == "rate_limit"
    await run.cancel()


async def test_a_repeated_launch_books_the_place_that_the_first_did_not(test, monkeypatch):
    flowdrop = FlowDrop(test.flowdrop.client, task_queue=str(uuid.uuid4()))
    workflow, id = flow("{concurrency: {limit: 1}, nodes: {a: step}}"), str(uuid.uuid4())
    with monkeypatch.context() as dying:
        dying.setattr("flowdrop_temporal.client.lines.MOST_BOOKED", -1)
        await flowdrop.start(workflow, id=id)
    launch = await (await flowdrop.start(workflow, id=id)).launch()
    line = flowdrop.client.get_workflow_handle(line_of(place_of(launch), flowdrop.task_queue))
    assert id.encode() in (await line.fetch_history()).events[1].SerializeToString()
    await flowdrop.client.get_workflow_handle(id).terminate()
    await line.terminate()
