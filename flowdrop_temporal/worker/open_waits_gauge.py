"""Updates the gauge of open waits from the server's count, since no worker sees them all."""

import asyncio
import json
from contextlib import suppress

from temporalio.client import Client
from temporalio.service import RPCError

from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.jobs.waits.event import EVENT_WAIT_WORKFLOW
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW, PROMPT_WORKFLOW
from flowdrop_temporal.protocol.names import IS_OPEN
from flowdrop_temporal.telemetry import metrics

EVERY = 30
_KINDS = {
    "callback": CALLBACK_WORKFLOW,
    "prompt": PROMPT_WORKFLOW,
    "approval": APPROVAL_WORKFLOW,
    "event": EVENT_WAIT_WORKFLOW,
}


async def count_open_waits(client: Client, task_queue: str) -> None:
    """Set the gauge every `EVERY` seconds, as long as metrics are collected."""
    while True:
        for kind, type in _KINDS.items() if metrics.are_collected() else ():
            query = f"WorkflowType = '{type}' AND {IS_OPEN}"
            with suppress(RPCError):
                found = await client.count_workflows(
                    f"{query} AND TaskQueue = {json.dumps(task_queue, ensure_ascii=False)}"
                )
                metrics.open_waits.set(found.count, {"kind": kind, "task_queue": task_queue})
        await asyncio.sleep(EVERY)
