"""`python -m benchmarks.carrying [ROUNDS]`: a long loop fails at its end, and is carried on."""

import asyncio
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from flowdrop_temporal import NodeError, node, parse_workflow
from flowdrop_temporal.testing import DevServer, harness


@node(pure=True)
def triple(number: int) -> int:
    return 3 * number


@node
def total(numbers: list[int], is_mended: bool = False) -> int:
    if not is_mended:
        raise NodeError("it has a typo")
    return sum(numbers)


def workflow(rounds: int, *, is_mended: bool):
    nodes = {"items": {"type": "range", "end": rounds}, "each": "foreach", "body": "triple"}
    nodes["total"] = {"type": "total", "is_mended": is_mended}
    edges = [
        "items.items -> each.items",
        "each.current_item -> body.number",
        "body.result -> each.loop_back",
        "each.collected_results -> total.numbers",
    ]
    outputs = {"total": "total.result"}
    return parse_workflow({"id": "long", "nodes": nodes, "edges": edges, "outputs": outputs})


async def measure(address: str, rounds: int) -> None:
    async with harness(address, nodes=[triple, total]) as test:
        flowdrop, began = test.flowdrop, time.perf_counter()
        first = await flowdrop.start(workflow(rounds, is_mended=False))
        assert (await first.result()).status == "failed"
        failed = time.perf_counter()
        mended = workflow(rounds, is_mended=True)
        second = await flowdrop.rerun(first.id, from_failure=True, latest=mended)
        accepted = time.perf_counter()
        assert (await second.result()).outputs == {"total": 3 * rounds * (rounds + 1) // 2}
        ended = time.perf_counter()
        await asyncio.sleep(2)  # visibility lags
        parts = [k async for k in flowdrop.client.list_workflows(f"WorkflowId = '{second.id}'")]
    print(
        f"{rounds:,} rounds failed after {failed - began:.0f} s. The request to carry on took"
        f" {accepted - failed:.1f} s, and the new run {ended - accepted:.0f} s, in {len(parts)}"
        f" executions of at most {max(k.history_length for k in parts):,} events and"
        f" {max(k.raw_info.history_size_bytes for k in parts) / 1e6:.1f} MB. The process had at"
        f" most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB."
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, DevServer(Path(scratch)) as server:
        asyncio.run(measure(server.address, int(sys.argv[1]) if sys.argv[1:] else 100_000))
