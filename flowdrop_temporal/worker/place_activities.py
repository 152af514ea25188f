"""What a run needs of a worker to get in line for a place."""

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.lines import join
from flowdrop_temporal.protocol.lines import Joining
from flowdrop_temporal.protocol.names import JOIN_ACTIVITY, TASK_QUEUE_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack


@activity.defn(name=TASK_QUEUE_ACTIVITY)
async def own_task_queue() -> RawValue:
    """A run's own `workflow.info()` names another queue in a replay."""
    return pack(activity.info().task_queue)


@activity.defn(name=JOIN_ACTIVITY)
async def join_line(raw: RawValue) -> RawValue:
    await join(activity.client(), unpack(raw, Joining))
    return pack(None)
