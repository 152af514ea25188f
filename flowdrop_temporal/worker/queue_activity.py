"""Tells a run its task queue. Its own `workflow.info()` names another queue in a replay."""

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.protocol.names import TASK_QUEUE_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack


@activity.defn(name=TASK_QUEUE_ACTIVITY)
async def own_task_queue() -> RawValue:
    return pack(activity.info().task_queue)
