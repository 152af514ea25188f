"""Sending, receiving and waiting, in workflow code."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from flowdrop_temporal.core.stored import NewerReleaseError
from flowdrop_temporal.protocol.payloads import format_of, unpack, unpack_known

T = TypeVar("T")

CHECK_EVERY = 24 * 3600
"""Seconds between two pings of a workflow whose end Temporal would not report to this one."""

LONGEST_PAUSE = 3600
"""The most seconds between two tries to reach a workflow that cannot take a signal yet."""

SIGNALS_AT_ONCE = 2000
"""The most signals in flight. With more, Temporal fails the workflow task and all its retries."""


def signal(kind: type[Any] | None = None) -> Callable[[T], T]:
    """Marks a `SignalReceiver` method as the handler of the signal of the same name."""

    def mark(method: Any) -> Any:
        method.message_kind = kind
        return method

    return mark


class SignalReceiver:
    """The base of our workflows, which ignores malformed signals.

    Anyone can send any signal, and with Temporal's own dispatch a wrong number of arguments would
    fail the workflow task for ever. So one handler takes all signals, and drops the malformed ones.
    An unreadable signal from a newer release is not dropped: it fails the task, for a newer worker
    to take.
    """

    @cached_property
    def turn_to_send(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(SIGNALS_AT_ONCE)

    @workflow.signal(dynamic=True)
    def dispatch(self, name: str, arguments: Sequence[RawValue]) -> None:
        handler: Any = getattr(type(self), name, None)
        is_newer = any(format_of(each) > 1 for each in arguments)
        try:
            read = unpack if is_newer else unpack_known
            kinds = [handler.message_kind] if handler.message_kind else []
            messages = [read(*each) for each in zip(arguments, kinds, strict=True)]
        except (AttributeError, ValueError, RecursionError):
            if is_newer:
                raise NewerReleaseError(f"the signal {name[:100]!a}") from None
            workflow.logger.warning("Ignored an unknown or malformed signal")
        else:
            handler(self, *messages)

    @signal()
    def ping(self) -> None:
        """Do nothing. Sending this signal fails if the workflow is gone, which tells the sender."""


async def tell(
    workflow_id: str, name: str, *message: RawValue, unless: Callable[[], object] = lambda: False
) -> bool:
    """Signal a workflow's current execution. Return False if the workflow has ended.

    An execution takes 10,000 signals. Past that, this tries again until the workflow has continued
    as new, or gives up once `unless` is true.
    """
    pause, handle = 1, workflow.get_external_workflow_handle(workflow_id)
    while True:
        try:
            async with workflow.instance().turn_to_send:
                await handle.signal(name, args=message)
        except FailureError as error:
            is_at_limit = getattr(error, "type", None) == "SignalCountLimitExceeded"
            if not (is_at_limit and workflow.patched("wait-out-the-signal-limit")):
                return False
        else:
            return True
        await until(unless, deadline=workflow.time() + pause, summary="Too many signals")
        if unless():
            return False
        pause = min(2 * pause, LONGEST_PAUSE)


def when_ended(child: asyncio.Future[RawValue], then: Callable[[], None]) -> None:
    """Call `then` when the child has ended.

    Evicting this workflow ends the handle too, but must not call `then`, because the state of a
    replay is read after its eviction.
    """

    def done(_: object) -> None:
        if not child.cancelled() and isinstance(child.exception(), FailureError | None):
            then()

    child.add_done_callback(done)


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
    """Whether Temporal's own cancel was requested, even before `CancelledError` is raised."""
    return workflow.cancellation_reason() is not None


async def despite_cancel(work: Awaitable[T]) -> T:
    """Await `work` to its end, even after a cancel. `work` checks `is_cancelled` itself."""
    task = asyncio.ensure_future(work)
    while True:
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if task.cancelled() or not is_cancelled():
                raise
