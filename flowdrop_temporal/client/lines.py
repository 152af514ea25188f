"""Puts a new run in line for a place, so that its turn is fixed even while no worker is up."""

import asyncio
import logging
import uuid
from contextlib import suppress
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue
from temporalio.service import RPCError

from flowdrop_temporal.client import rpc
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.memory.ledgers import unless_gone
from flowdrop_temporal.protocol.lines import (
    AHEAD_OF_RUNS,
    Joining,
    LineState,
    first_ticket,
    line_of,
    place_of,
)
from flowdrop_temporal.protocol.names import LINE_PREFIX, LINE_WORKFLOW, OWN_QUEUE
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.protocol.runs import Launch

RATE_LIMIT = "flowdrop_interrupt:rate_limit"

MOST_BOOKED = 500
"""A worker takes all signals that wait for a line in one workflow task, which has 2 s.

Later runs join by themselves, and the line sorts them in before it lets any begin.
"""

logger = logging.getLogger(__name__)


async def book(client: Client, run_id: str, launch: Launch, task_queue: str) -> None:
    """The run joins its line by itself too, so a failure here loses no launch."""
    if not (place := place_of(launch)):
        return
    line = line_of(place, task_queue)
    try:
        described, length = await asyncio.gather(
            rpc.handle(client, run_id).describe(rpc_timeout=rpc.TIMEOUT),
            _history_length(client, line),
        )
        if described.close_time or length > MOST_BOOKED:
            return
        since = described.start_time.timestamp()
        ticket = first_ticket(launch, place, run_id, since)
        await join(client, Joining(line, place.task_queue or task_queue, ticket))
    except RPCError as error:
        logger.debug("The run %r will join its line by itself: %s", run_id, error)


async def join(client: Client, joining: Joining) -> None:
    ticket = pack(joining.ticket)
    await signal_line(client, joining.line, joining.task_queue, joining.window, "join", ticket)


async def signal_line(
    client: Client, line: str, task_queue: str, window: float | None, name: str, message: RawValue
) -> None:
    """Signal the line, and start it if it is not open."""
    await client.start_workflow(
        LINE_WORKFLOW,
        pack(LineState(window)),
        id=line,
        task_queue=task_queue,
        start_signal=name,
        start_signal_args=[message],
        priority=AHEAD_OF_RUNS,
        rpc_timeout=rpc.TIMEOUT,
    )


async def _history_length(client: Client, line: str) -> int:
    with unless_gone():
        described = await rpc.handle(client, line).describe(rpc_timeout=rpc.TIMEOUT)
        return 0 if described.close_time else described.history_length
    return 0


def has_limits(plan: Plan) -> bool:
    return any(
        each.concurrency or any(node.executor == RATE_LIMIT for node in each.nodes)
        for each in (plan, *plan.children.values())
    )


def commands_queue(configured: str) -> str:
    """The task queue on which commands keep their lines together, if they have no other worker."""
    return f"{OWN_QUEUE}limits-{configured}"


async def limits_queue(client: Client, plan: Plan, own: str, configured: str) -> str | None:
    """Where a run's lines are kept, if it has any.

    A command's own queue ends with it. So its runs share the limits of the configured queue's.
    """
    if not has_limits(plan):
        return None
    if own == configured:
        return own
    with rpc.translated():
        return configured if await _has_worker(client, configured) else commands_queue(configured)


async def _has_worker(client: Client, task_queue: str) -> bool:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    described = await client.workflow_service.describe_task_queue(request, timeout=rpc.TIMEOUT)
    if described.pollers:  # Temporal lists a worker for minutes after its end, so try an empty line
        with suppress(WorkflowFailureError):
            await client.execute_workflow(
                LINE_WORKFLOW,
                pack(LineState()),
                id=f"{LINE_PREFIX}trial-{uuid.uuid4()}",
                task_queue=task_queue,
                execution_timeout=timedelta(seconds=15),
                priority=AHEAD_OF_RUNS,
            )
            return True
    return False
