"""Looking at real runs."""

import asyncio
import inspect

PATIENCE = 90


async def eventually(probe):
    """The probe's first truthy value. A long wait asks less often, as asking slows the server."""
    pause = 0.02
    async with asyncio.timeout(PATIENCE):
        while True:
            value = probe()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(pause := min(pause * 1.2, 0.25))


async def reaches(run, type, **data):
    """Wait for an event."""
    async with asyncio.timeout(PATIENCE):
        async for event in run.events():
            if event.type == type and data.items() <= event.data.items():
                return event
    raise AssertionError(f"no {type} {data} before the end: {await run.result()}")


async def types(run, prefix=""):
    return [e.type async for e in run.events(follow=False) if e.type.startswith(prefix)]


async def ends(run, status="completed"):
    """The result, after checking what holds of every run that is over."""
    async with asyncio.timeout(PATIENCE):
        result = await run.result()
    assert result.status == status, result
    events = [event async for event in run.events()]
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [event.type for event in events].index("run.completed") == len(events) - 1
    assert await run.interrupts(pending=True) == []
    return result


async def open_workflows(flowdrop):
    query = f"TaskQueue = '{flowdrop.task_queue}' AND ExecutionStatus = 'Running'"
    return [each.workflow_type async for each in flowdrop.client.list_workflows(query)]


async def leaves_nothing_open(flowdrop):
    async def is_empty():
        return not await open_workflows(flowdrop)

    await eventually(is_empty)


async def histories(flowdrop):
    """Of every execution on this test's task queue, once all are closed."""
    await leaves_nothing_open(flowdrop)
    listed = flowdrop.client.list_workflows(f"TaskQueue = '{flowdrop.task_queue}'")
    return [history async for history in listed.map_histories()]


async def bursts_after_the_signal(client, run_id):
    history = await client.get_workflow_handle(run_id).fetch_history()
    kinds = [event.WhichOneof("attributes") for event in history.events]
    after = kinds[kinds.index("workflow_execution_signaled_event_attributes") :]
    bursts = ("marker_recorded_event_attributes", "activity_task_completed_event_attributes")
    return sum(kind in bursts for kind in after)
