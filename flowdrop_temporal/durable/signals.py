"""Sending, receiving and waiting, in workflow code."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from flowdrop_temporal.durable.wire import unpack

T = TypeVar("T")

CHECK_EVERY = 24 * 3600
"""Seconds between looks at a workflow whose end Temporal would not tell us of."""


def received(raw: RawValue, kind: type[T]) -> T | None:
    """A signal's message. Anyone can send a signal, so a malformed one must not fail the task."""
    try:
        return unpack(raw, kind)
    except (ValueError, RecursionError):
        workflow.logger.warning("Ignored a malformed %s signal", kind.__name__)
        return None


async def tell(workflow_id: str, signal: str, *message: RawValue) -> bool:
    """Signal a workflow's current execution. False if it has ended."""
    try:
        await workflow.get_external_workflow_handle(workflow_id).signal(signal, args=message)
    except FailureError:
        return False
    return True


async def until(
    condition: Callable[[], object], *, deadline: float | None = None, summary: str | None = None
) -> None:
    """Wait for `condition`, but not past `deadline`, on a durable timer."""
    timeout = None if deadline is None else deadline - workflow.time()
    if condition() or (timeout is not None and timeout <= 0):
        return
    with suppress(TimeoutError):
        await workflow.wait_condition(
            lambda: bool(condition()), timeout=timeout, timeout_summary=summary
        )


def is_cancelled() -> bool:
    """Whether Temporal's own cancel was requested. Known a loop turn before `CancelledError`."""
    return workflow.cancellation_reason() is not None


async def despite_cancel(work: Awaitable[T]) -> T:
    """Await `work` to its end. It looks at `is_cancelled` when it is ready to."""
    task = asyncio.ensure_future(work)
    while True:
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if task.cancelled() or not is_cancelled():
                raise
