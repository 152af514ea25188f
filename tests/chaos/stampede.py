"""A worker restarts under many waiting runs of a large graph, and all are answered at once."""

import asyncio
import time
from collections import Counter
from itertools import pairwise

from flowdrop_temporal import parse_workflow
from tests.chaos import audit
from tests.chaos.services import deployed
from tests.support.remote import Remote

NODES = 500


def large_workflow(url):
    """Its wait comes last, so a new worker has the whole graph's work to replay."""
    steps = [f"n{number}" for number in range(NODES - 1)]
    nodes = {id: {"type": "text_input", "defaultValue": id} for id in steps}
    nodes["ask"] = {"type": "call_and_wait", "url": url, "expires_in": 24 * 3600}
    edges = [f"{a} -> {b}" for a, b in pairwise(nodes)]
    return parse_workflow({"id": "large", "nodes": nodes, "edges": edges})


async def stampede(folder, runs):
    figures = Counter()
    async with Remote() as remote, deployed(folder, folder, remote, workers=1) as deployment:
        flowdrop, [worker] = deployment.flowdrop, deployment.workers
        flowdrop.public_url = "http://callbacks.test"
        plan, started = flowdrop.compile(large_workflow(remote.url)), []
        for count in range(runs):
            if count > 5:
                await remote.call("/", count - 5)
            started.append(await flowdrop.start(plan))
        await remote.call("/", runs)
        await worker.stop()

        room = asyncio.Semaphore(250)  # each waits some seconds for a verdict, in vain

        async def answer(id):
            async with room:
                await flowdrop.callback(id, 1)

        await asyncio.gather(*(answer(call.json["interrupt_id"]) for call in remote.calls))
        began = time.monotonic()
        await worker.start()
        statuses = [(await run.result()).status for run in started]
        figures["seconds to finish them all"] = round(time.monotonic() - began)
        figures.update(f"runs {status}" for status in statuses)
        faults = [f"a run ended as {status}" for status in statuses if status != "completed"]
        faults += await audit.faults_of_histories(flowdrop.client, figures)
    if tripped := worker.log.read_text().count("TMPRL1101"):
        faults.append(f"the worker's log names the deadlock detector {tripped} times")
    return figures, faults
