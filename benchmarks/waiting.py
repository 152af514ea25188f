"""Very many runs wait for their callbacks on one worker, and are then all answered."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from temporalio.client import Client

from benchmarks import ours
from benchmarks.stage import actions
from flowdrop_temporal import FlowDrop
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.testing import DevServer
from tests.support.processes import Cli
from tests.support.remote import Remote

AT_ONCE = 20
SETTLING, AT_REST = 20, 60  # seconds

LIGHT_SERVER = (
    "history.visibilityProcessorSchedulerWorkerCount=0",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
)
"""The server takes most of the machine, and it is the worker that is measured. So this server
keeps no lists of workflows, and does not wait for the disk.
"""


def many_waiting(count: int) -> str:
    [port] = free_ports(0)
    options = ("--metrics-port", str(port), "--sqlite-pragma", "cache_size=-2000000")
    options += ("--sqlite-pragma", "locking_mode=exclusive")
    with (
        TemporaryDirectory() as folder,
        DevServer(Path(folder), *LIGHT_SERVER, options=options) as server,
    ):
        return asyncio.run(_measure(server.address, f"http://127.0.0.1:{port}/metrics", count))


async def _measure(address: str, metrics_url: str, count: int) -> str:
    """The worker is the `worker` command, in a process of its own."""
    client = await Client.connect(address)
    flowdrop = FlowDrop(client, task_queue="waiting", public_url="http://callbacks.test")
    interrupts: dict[int, asyncio.Future[str]] = {}

    async def note(call) -> None:
        remote.calls.clear()
        if not (interrupt := interrupts[call.json["payload"]]).done():
            interrupt.set_result(call.json["interrupt_id"])

    async def start(number: int) -> None:
        interrupts[number] = asyncio.Future()
        await flowdrop.start(plan, {"number": number}, id=f"waiting-{number}")
        await interrupts[number]

    async def answer(number: int) -> None:
        await flowdrop.callback(interrupts[number].result(), number)
        assert (await flowdrop.run(f"waiting-{number}").result()).outputs == {"out0": number}

    async with Remote() as remote:
        remote.on("/", note)
        plan = flowdrop.compile(ours.call_and_wait(remote.url, {"number": "call.payload"}))
        cli = Cli(
            TEMPORAL_ADDRESS=address,
            FLOWDROP_TASK_QUEUE="waiting",
            FLOWDROP_TRUSTED_HOSTS=remote.host,
        )
        async with cli.start("worker") as running:
            worker = psutil.Process(running.process.pid)
            starting, first_peak = await _for_each(count, start, worker)
            await asyncio.sleep(SETTLING)
            spent, billed = sum(worker.cpu_times()[:2]), await actions(metrics_url)
            await asyncio.sleep(AT_REST)
            spent, billed = sum(worker.cpu_times()[:2]) - spent, await actions(metrics_url) - billed
            answering, second_peak = await _for_each(count, answer, worker)
    return (
        f"{count:,} runs waiting on callbacks: they started in {starting:.0f} s, and the worker"
        f" peaked at {first_peak:.0f} MB. In {AT_REST} s at rest it used {spent:.2f} s of CPU, and"
        f" the server counted {billed} actions. Each was then answered and gave its own answer, in"
        f" {answering:.0f} s and at most {second_peak:.0f} MB."
    )


async def _for_each(
    count: int, act: Callable[[int], Awaitable[None]], worker: psutil.Process
) -> tuple[float, float]:
    """The seconds that it takes to act on all runs, and the worker's most megabytes meanwhile."""
    began, numbers, peak = time.perf_counter(), iter(range(count)), 0

    async def one_after_another() -> None:
        nonlocal peak
        for number in numbers:
            await act(number)
            peak = max(peak, worker.memory_info().rss)

    await asyncio.gather(*(one_after_another() for _ in range(AT_ONCE)))
    return time.perf_counter() - began, peak / 1e6
