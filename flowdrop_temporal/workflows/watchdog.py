"""Stops the sub-workflows of a run that was terminated, which that run can no longer do itself.

Temporal can cancel a child when its parent closes, but a continue-as-new counts as closing. So
only a watchdog is started that way. A cancelled watchdog checks how its parent closed.
"""

import asyncio
from collections.abc import Callable, Iterable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.protocol.children import WatchdogInput
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    ORPHANS_ACTIVITY,
    WATCHDOG_PREFIX,
    WATCHDOG_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.signals import (
    SignalReceiver,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)

_Handle = workflow.ChildWorkflowHandle[object, RawValue]


class Watchdog:
    """The parent's handle on the watchdog of its current execution."""

    def __init__(self) -> None:
        self._starting: asyncio.Task[_Handle] | None = None

    def start(self, open_children: Callable[[], Iterable[str]]) -> None:
        """Start the watchdog, unless this execution has one.

        It is told the open children, as Temporal does not list those from before a continue-as-new.
        """
        if not self._starting:
            info = workflow.info()
            argument = WatchdogInput(info.workflow_id, info.run_id, list(open_children()))
            self._starting = asyncio.create_task(self._start(argument))

    async def dismiss(self) -> None:
        """End the watchdog, since the parent is ending by itself and leaves no orphans."""
        if self._starting and await tell((handle := await self._starting).id, "dismiss"):
            # The wait is bounded, because a run that was reset never hears of the watchdog's end.
            await until(handle.done, deadline=workflow.time() + 60)

    async def _start(self, argument: WatchdogInput) -> _Handle:
        return await workflow.start_child_workflow(
            WATCHDOG_WORKFLOW,
            pack(argument),
            id=f"{WATCHDOG_PREFIX}{workflow.uuid4()}",
            result_type=RawValue,
            static_summary="Stops the children if this is terminated",
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )


@workflow.defn(name=WATCHDOG_WORKFLOW, sandboxed=False)
class WatchdogWorkflow(SignalReceiver):
    """Waits for its parent to close, and then stops the children that are orphans."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._argument, self._is_dismissed = unpack(raw, WatchdogInput), False

    @signal()
    def dismiss(self) -> None:
        self._is_dismissed = True

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._watch())
        return pack(None)

    async def _watch(self) -> None:
        await until(lambda: self._is_dismissed or is_cancelled())
        if self._is_dismissed:
            return
        found = await workflow.execute_activity(
            ORPHANS_ACTIVITY,
            pack(self._argument),
            result_type=RawValue,
            start_to_close_timeout=timedelta(minutes=1),
        )
        await asyncio.gather(
            *(
                tell(id, "cancel" if id.startswith(INTERRUPT_PREFIX) else "parent_terminated")
                for id in unpack(found, list[str])
            )
        )
