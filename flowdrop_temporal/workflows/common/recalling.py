"""Asks a worker for the work of a source, as workflow code cannot read another's history."""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError

from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.commands import HEARTBEAT_TIMEOUT
from flowdrop_temporal.workflows.common.signals import until

T = TypeVar("T")

RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=20)

WAITS = 400
LONGEST_PAUSE = 3600
"""An open source is waited for about two weeks, which adds some 4,000 events to the history."""


async def recalled(
    activity: str, request: object, kind: type[T], is_ending: Callable[[], object]
) -> T | str:
    """The activity's reply once the source has ended, or the reason why there is none."""
    waited = 0.0
    for _ in range(WAITS):
        try:
            raw: RawValue = await workflow.execute_activity(
                activity,
                pack(request),
                result_type=RawValue,
                summary="Read the earlier run",
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                start_to_close_timeout=timedelta(hours=6),
                retry_policy=RETRIES,
            )
        except ActivityError as error:
            return f"the earlier run could not be read: {error.cause}"[:1000]
        if raw.payload.data != b"null":
            return unpack(raw, kind)
        waited += (pause := min(0.5 + waited / 4, LONGEST_PAUSE))
        await until(is_ending, deadline=workflow.time() + pause, summary="Wait for the earlier run")
        if is_ending():
            break
    return "the earlier run has not ended"
