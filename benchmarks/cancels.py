"""How far a busy run gets after a cancel."""

import asyncio
import time

from benchmarks import ours
from benchmarks.stage import Stage
from tests.support.runs import bursts_after_the_signal, reaches


async def cancel_a_busy_loop(stage: Stage) -> str:
    plan, counts, delays = stage.flowdrop.compile(ours.loop(100_000)), [], []
    for attempt in range(20):
        run = await stage.flowdrop.start(plan)
        await reaches(run, "job.completed", node_id="body")
        await asyncio.sleep(attempt * 0.03)  # at different points of a burst
        began = time.perf_counter()
        await run.cancel()
        assert (await run.result()).status == "cancelled"
        delays.append(time.perf_counter() - began)
        counts.append(await bursts_after_the_signal(stage.flowdrop.client, run.id))
    return (
        f"Cancel during a busy pure loop, 20 times: the most bursts that ended after the signal was"
        f" {max(counts)}, and the result came within {max(delays):.2f} s.\n"
    )
