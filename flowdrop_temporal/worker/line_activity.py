"""Brings back a line that was terminated, so that no place is given twice and no run is lost."""

from temporalio import activity
from temporalio.client import WorkflowExecutionStatus
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.lines import signal_line
from flowdrop_temporal.memory.ledgers import unless_gone
from flowdrop_temporal.protocol.lines import LineGuard, LineState
from flowdrop_temporal.protocol.names import RESTORE_LINE_ACTIVITY
from flowdrop_temporal.protocol.payloads import unpack


@activity.defn(name=RESTORE_LINE_ACTIVITY)
async def restore_line(raw: RawValue) -> None:
    """A terminated workflow still answers queries. A new run may have started the line again."""
    client, guard = activity.client(), unpack(raw, LineGuard)
    closed = rpc.handle(client, guard.line, guard.execution)
    with unless_gone():
        described = await closed.describe(rpc_timeout=rpc.TIMEOUT)
        if described.status != WorkflowExecutionStatus.TERMINATED:
            return
        lost = await closed.query("state", result_type=RawValue)
        window = unpack(lost, LineState).window
        await signal_line(client, guard.line, described.task_queue, window, "restore", lost)
