"""Reads the items of the maps that a map carries on, by replaying their histories."""

from dataclasses import replace

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.records import memo_of
from flowdrop_temporal.client.sources import Sources, retained, still_open, unreadable
from flowdrop_temporal.engine.carrying.records import digest
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.jobs.children import item_id
from flowdrop_temporal.protocol.carrying import EarlierItem
from flowdrop_temporal.protocol.children import MapState
from flowdrop_temporal.protocol.names import MAP_WORKFLOW
from flowdrop_temporal.workflows.map import MapWorkflow


async def earlier_items(executions: Executions, source: Source) -> list[EarlierItem]:
    """Each item that the source came to, or a map that it carried on. Raises `ConflictError`."""
    return await _items(executions, source, batched=set())


async def _items(executions: Executions, source: Source, batched: set[str]) -> list[EarlierItem]:
    """`batched` gathers the ids of the items that any of those maps may have done in a batch."""
    with retained(source.id):
        first, last = await _states(executions, source.id)
    items = await _items(executions, first.launch.source, batched) if first.launch.source else []
    # The items of a pure workflow may have had no runs of their own, and may always run again.
    is_pure = all(node.pure and not node.child for node in first.launch.plan.nodes)
    launches, reader = first.fan.launches[::-1], Sources(executions)
    for index, result in enumerate(last.results):
        if index == len(items):
            items.append(EarlierItem(""))
        if items[index].result is not None:  # it was kept, and so has no run in this map
            continue
        id = item_id(source.id, index)
        if is_pure:
            batched.add(id)
        if result is not None or not (is_pure or id in last.active) or await reader.exists(id):
            items[index] = EarlierItem(digest(launches[index]), result, Source(id))
    if source.asks_again:
        for index, item in enumerate(items):
            if (run := item.run) and run.id in batched and not await reader.exists(run.id):
                run = None
            items[index] = EarlierItem(item.digest, run=run and replace(run, asks_again=True))
    return items


async def _states(executions: Executions, id: str) -> tuple[MapState, MapState]:
    """The map's state at its start and at its end."""
    client = executions.client
    described = await rpc.describe(rpc.handle(client, id), (MAP_WORKFLOW,), "")
    if not (execution := Execution(described, await memo_of(described))).is_closed:
        raise still_open(id)
    first = rpc.handle(client, id, described.raw_info.first_run_id)
    at_start = await rpc.argument(client, first, MapState)
    if not execution.has_begun:
        return at_start, await rpc.argument(client, rpc.handle(client, id, execution.id), MapState)
    if not (replayed := await executions.replayed(execution, MapWorkflow)):
        raise unreadable(id)
    return at_start, replayed.state
