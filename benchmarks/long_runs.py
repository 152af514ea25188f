"""Runs that continue as new many times. How near does any execution come to Temporal's limits?"""

import asyncio
import time
from datetime import UTC, datetime

import psutil

from benchmarks import ours
from benchmarks.stage import Stage
from flowdrop_temporal import FlowDrop

ROUNDS, ITEMS = 100_000, 5000


async def long_loop(stage: Stage) -> str:
    run = await stage.flowdrop.start(ours.loop(ROUNDS))
    result, memory = asyncio.ensure_future(run.result()), []
    while not (await asyncio.wait([result], timeout=0.2))[0]:
        memory.append(psutil.Process().memory_info().rss / 1e6)
    assert result.result().outputs == {"out0": list(range(2, ROUNDS + 2))}

    executions = await executions_of(stage.flowdrop, f"WorkflowId = '{run.id}'")
    seconds = (executions[-1].close_time - executions[0].start_time).total_seconds()
    thirds = (max(memory[k * len(memory) // 3 : (k + 1) * len(memory) // 3]) for k in range(3))
    return (
        f"`foreach` over {ROUNDS:,} items: {seconds:.0f} s, {nearest(executions)} In each third of"
        f" that time, the process had at most {', '.join(f'{k:.0f}' for k in thirds)} MB.\n"
    )


async def long_map(stage: Stage) -> str:
    parent, child = ours.mapping(ITEMS)
    stage.flowdrop.workflows[child.id] = child
    since, began = datetime.now(UTC), time.perf_counter()
    result = await (await stage.flowdrop.start(parent)).result()
    seconds = time.perf_counter() - began
    assert result.outputs == {"out0": [{"result": n} for n in range(2, ITEMS + 2)]}
    executions = await executions_of(stage.flowdrop, f"StartTime > '{since.isoformat()}'")
    events = sum(each.history_length for each in executions)
    return (
        f"`map` over {ITEMS:,} items: {seconds:.1f} s and {events:,} history events in all,"
        f" {nearest(executions)}\n"
    )


async def executions_of(flowdrop: FlowDrop, query: str) -> list:
    await asyncio.sleep(2)  # visibility lags
    listed = [each async for each in flowdrop.client.list_workflows(query)]
    return sorted(listed, key=lambda each: each.start_time)


def nearest(executions: list) -> str:
    events = max(each.history_length for each in executions)
    size = max(each.raw_info.history_size_bytes for each in executions)
    return f"in {len(executions)} executions of at most {events:,} events and {size / 1e6:.1f} MB."
