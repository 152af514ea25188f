"""What is counted rather than raced: many runs at rest, and the reach of a cancel."""

import asyncio
import time

import psutil
from temporalio.client import Client

from benchmarks import ours
from benchmarks.stage import Stage, actions
from flowdrop_temporal import FlowDrop
from tests.support.processes import Cli
from tests.support.remote import Remote
from tests.support.runs import bursts_after_the_signal, reaches

AHEAD = 30  # runs that have been started, but have not yet called out
AT_REST = 60  # seconds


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


async def many_waiting(address: str, metrics_url: str, count: int) -> str:
    """The worker is the `worker` command, in a process of its own."""
    client = await Client.connect(address)
    flowdrop = FlowDrop(client, task_queue="waiting", public_url="http://callbacks.test")
    async with Remote() as remote:
        cli = Cli(
            TEMPORAL_ADDRESS=address,
            FLOWDROP_TASK_QUEUE="waiting",
            FLOWDROP_TRUSTED_HOSTS=remote.host,
        )
        async with cli.start("worker") as running:
            worker, peak = psutil.Process(running.process.pid), 0
            plan = flowdrop.compile(ours.call_and_wait(remote.url))
            for started in range(count):
                if started > AHEAD:
                    await remote.call("/", started - AHEAD)
                await flowdrop.start(plan)
                peak = max(peak, worker.memory_info().rss)
            await remote.call("/", count)

            await asyncio.sleep(10)
            spent, billed = sum(worker.cpu_times()[:2]), await actions(metrics_url)
            await asyncio.sleep(AT_REST)
            spent, billed = sum(worker.cpu_times()[:2]) - spent, await actions(metrics_url) - billed
            peak = max(peak, worker.memory_info().rss)

            for call in remote.calls[:: max(1, count // 20)]:
                assert await flowdrop.callback(call.json["interrupt_id"], 1)
    return (
        f"{count:,} runs waiting on callbacks: the worker peaked at {peak / 1e6:.0f} MB. In"
        f" {AT_REST} s at rest it used {spent:.2f} s of CPU, and the server counted"
        f" {billed} actions."
    )
