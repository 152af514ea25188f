"""Stops the sub-workflows of a run that was terminated, which that run can no longer do itself.

Temporal can cancel a child when its parent closes, but a continue-as-new counts as closing. So
only a watchdog is started that way. When it is cancelled, it looks at how its parent closed.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.durable.messages import (
    INTERRUPT_PREFIX,
    MAP_WORKFLOW,
    ORPHANS_ACTIVITY,
    RUN_WORKFLOW,
    WATCHDOG_PREFIX,
    WATCHDOG_WORKFLOW,
    Family,
)
from flowdrop_temporal.durable.signals import (
    Listener,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)
from flowdrop_temporal.durable.wire import pack, unpack

_Handle = workflow.ChildWorkflowHandle[object, RawValue]

_CUT_OFF = (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.TIMED_OUT)
_RPC_TIMEOUT = timedelta(seconds=5)


class Watchdog:
    """The parent's handle on the watchdog of its current execution."""

    def __init__(self) -> None:
        self._starting: asyncio.Task[_Handle] | None = None

    def start(self, open_children: Callable[[], Iterable[str]]) -> None:
        """Once. Temporal no longer lists the children from before a continue-as-new."""
        if not self._starting:
            info = workflow.info()
            family = Family(info.workflow_id, info.run_id, list(open_children()))
            self._starting = asyncio.create_task(self._start(family))

    async def dismiss(self) -> None:
        """The parent is ending by itself, and leaves nothing for a worker to do."""
        if self._starting and await tell((handle := await self._starting).id, "dismiss"):
            await until(handle.done, deadline=workflow.time() + 60)  # a reset run hears of no end

    async def _start(self, family: Family) -> _Handle:
        return await workflow.start_child_workflow(
            WATCHDOG_WORKFLOW,
            pack(family),
            id=f"{WATCHDOG_PREFIX}{workflow.uuid4()}",
            result_type=RawValue,
            static_summary="Stops the children if this is terminated",
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )


@workflow.defn(name=WATCHDOG_WORKFLOW, sandboxed=False)
class WatchdogWorkflow(Listener):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._family, self._is_dismissed = unpack(raw, Family), False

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
            pack(self._family),
            result_type=RawValue,
            start_to_close_timeout=timedelta(minutes=1),
        )
        await asyncio.gather(
            *(
                tell(id, "cancel" if id.startswith(INTERRUPT_PREFIX) else "parent_terminated")
                for id in unpack(found, list[str])
            )
        )


@activity.defn(name=ORPHANS_ACTIVITY)
async def find_orphans(raw: RawValue) -> RawValue:
    """The ids of the parent's open interrupts and sub-workflows, if it was terminated."""
    family, client = unpack(raw, Family), activity.client()
    if not await _was_cut_off(client, family.parent):
        return pack([])
    closed = await client.get_workflow_handle(family.parent, run_id=family.execution).describe()
    own = (
        child.workflow_id
        for child in closed.raw_description.pending_children
        if child.workflow_type_name in (RUN_WORKFLOW, MAP_WORKFLOW)
        or child.workflow_id.startswith(INTERRUPT_PREFIX)
    )
    return pack(sorted({*family.earlier_children, *own}))


async def is_orphan(ancestors: list[str]) -> bool:
    """For a job to ask before it starts, since its run may hear from the watchdog too late."""
    with suppress(RPCError):  # a job must not fail for this: the watchdog still stops its run
        return any(await asyncio.gather(*(_was_cut_off(activity.client(), id) for id in ancestors)))
    return False


async def _was_cut_off(client: Client, workflow_id: str) -> bool:
    try:
        described = await client.get_workflow_handle(workflow_id).describe(rpc_timeout=_RPC_TIMEOUT)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:  # it is past the namespace's retention
            return False
        raise
    return described.status in _CUT_OFF
