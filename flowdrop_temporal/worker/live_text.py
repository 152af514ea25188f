"""Publishes a model's text as it comes, in the details of its activity's heartbeats.

The server keeps only the newest details, and shows them to whoever describes the run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from temporalio import activity
from temporalio.api.common.v1 import Payloads
from temporalio.converter import ActivitySerializationContext

from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.nodes.models.question import Progress
from flowdrop_temporal.protocol.live_text import WINDOW_CHARS, LiveText
from flowdrop_temporal.protocol.payloads import pack

_details: dict[bytes, Payloads] = {}  # by the activity's task token


def heartbeat_details() -> Payloads | None:
    """What a heartbeat of the current activity must carry, since one without details wipes them."""
    return _details.get(activity.info().task_token)


@contextmanager
def published(
    task: Task, interval: float, heartbeat: Callable[[], Awaitable[None]]
) -> Iterator[Progress]:
    """Meanwhile, send a heartbeat every `interval` seconds in which the progress has new text."""
    progress = Progress()
    if not (task.node.streams and interval):
        yield progress
        return
    publishing = asyncio.create_task(_publish(task, progress, interval, heartbeat))
    try:
        yield progress
    finally:
        publishing.cancel()
        _details.pop(activity.info().task_token, None)


async def _publish(
    task: Task, progress: Progress, interval: float, heartbeat: Callable[[], Awaitable[None]]
) -> None:
    info, sent = activity.info(), 0
    # The SDK decodes the details in this context when it retries the activity.
    context = ActivitySerializationContext(
        namespace=info.namespace,
        workflow_id=info.workflow_id,
        workflow_type=info.workflow_type,
        activity_type=info.activity_type,
        activity_id=info.activity_id,
        activity_task_queue=info.task_queue,
        is_local=False,
    )
    converter = activity.client().data_converter.with_context(context)
    attempt = f"{task.attempt}.{info.attempt}"
    while True:
        await asyncio.sleep(interval)
        if len(progress.pieces) > sent:
            sent, text = len(progress.pieces), progress.text()
            offset = max(0, len(text) - WINDOW_CHARS)
            live = LiveText(task.node.id, task.job_id, attempt, offset, text[offset:])
            _details[info.task_token] = await converter.encode_wrapper([pack(live)])
            await heartbeat()
