"""Many runs on one concurrency key, all launched while no worker is up."""

import time
from itertools import pairwise

from temporalio.api.enums.v1 import WorkflowTaskFailedCause as Cause
from temporalio.client import Client

from benchmarks.stage import actions
from flowdrop_temporal import FlowDrop, parse_workflow
from flowdrop_temporal.protocol.names import LINE_WORKFLOW, RUN_WORKFLOW
from tests.support.processes import Cli

QUEUE = "queued"
ONE_AT_A_TIME = {"id": "queued", "concurrency": {"limit": 1}, "nodes": {"it": "text_input"}}


async def many_queued(address: str, metrics_url: str, count: int) -> str:
    client = await Client.connect(address)
    flowdrop = FlowDrop(client, task_queue=QUEUE)
    plan, billed = flowdrop.compile(parse_workflow(ONE_AT_A_TIME)), await actions(metrics_url)
    began = time.perf_counter()
    runs = [await flowdrop.start(plan) for _ in range(count)]
    launched = time.perf_counter()
    async with Cli(TEMPORAL_ADDRESS=address, FLOWDROP_TASK_QUEUE=QUEUE).start("worker"):
        results = [await run.result() for run in runs]
        seconds = time.perf_counter() - launched
    billed = await actions(metrics_url) - billed
    assert {each.status for each in results} == {"completed"}

    listed = client.list_workflows(f"TaskQueue = '{QUEUE}' AND WorkflowType = '{RUN_WORKFLOW}'")
    started = {each.id: each.start_time.timestamp() async for each in listed}
    ends = [started[each.execution_id] + each.metadata["execution_time"] for each in results]
    assert all(a < b for a, b in pairwise(ends)), "a run overtook an earlier one"
    half = count // 2
    first, second = (1000 * (part[-1] - part[0]) / len(part) for part in (ends[:half], ends[half:]))

    lines = client.list_workflows(f"TaskQueue = '{QUEUE}' AND WorkflowType = '{LINE_WORKFLOW}'")
    lengths, failed = [], 0
    async for history in lines.map_histories():
        lengths.append(len(history.events))
        causes = [each.workflow_task_failed_event_attributes.cause for each in history.events]
        failed += causes.count(Cause.WORKFLOW_TASK_FAILED_CAUSE_WORKFLOW_WORKER_UNHANDLED_FAILURE)
    return (
        f"{count:,} runs on one key, launched in {launched - began:.0f} s with no worker up, ended"
        f" in order {seconds:.0f} s after a worker began: {first:.0f} ms each in the first half,"
        f" and {second:.0f} ms in the second. Each cost {billed / count:.1f} actions, and"
        f" {sum(lengths) / count:.1f} events of the line, whose longest execution had"
        f" {max(lengths):,} events. Failed tasks of the line: {failed}."
    )
