"""`python -m benchmarks.finding [--runs N]`: how the time to find a run grows with their number."""

import argparse
import asyncio
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from temporalio.client import Client

from flowdrop_temporal import FlowDrop, parse_workflow
from flowdrop_temporal.client.run_list import MAX_SEARCHED
from flowdrop_temporal.testing import DevServer

FEW, AT_ONCE, TURNS = 200, 20, 11
LISTS = {
    "One label": {"labels": {"order": 0}},
    "A workflow's first page": {"workflow_id": "order"},
    "`search`": {"search": "order:0"},
}


async def milliseconds(flowdrop: FlowDrop, filters: dict) -> str:
    """The median, for a page of 50 with its total."""
    times = []
    for _ in range(TURNS):
        began = time.perf_counter()
        await flowdrop.runs(max_searched=MAX_SEARCHED, **filters).page(0, 50)
        times.append(time.perf_counter() - began)
    return f"{statistics.median(times) * 1000:.0f} ms"


async def measure(address: str, many: int) -> str:
    """No worker is needed, as a run is listed from its start."""
    flowdrop, rows = FlowDrop(await Client.connect(address)), []
    plan = flowdrop.compile(parse_workflow({"id": "order", "nodes": {"only": "text_input"}}))
    for since, count in ((0, FEW), (FEW, many)):
        for first in range(since, count, AT_ONCE):
            orders = range(first, min(first + AT_ONCE, count))
            await asyncio.gather(*(flowdrop.start(plan, labels={"order": n}) for n in orders))
        await asyncio.sleep(2)  # a list lags by a moment
        assert await flowdrop.count_runs() == count
        assert (await flowdrop.runs(labels={"order": 0}).page(0, 50))[1] == 1
        rows.append([f"{count:,}", *[await milliseconds(flowdrop, k) for k in LISTS.values()]])
    lines = [["Runs", *LISTS], ["---"] * (len(LISTS) + 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.finding")
    parser.add_argument("--runs", type=int, default=20_000)
    with TemporaryDirectory() as folder, DevServer(Path(folder)) as server:
        print(asyncio.run(measure(server.address, parser.parse_args().runs)))


if __name__ == "__main__":
    main()
