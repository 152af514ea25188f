"""Asks Temporal whether a run was terminated, for its watchdog and for its children's jobs."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.client.sleeping_interrupts import started_asleep
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.protocol.children import WatchdogInput
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    MAP_WORKFLOW,
    ORPHANS_ACTIVITY,
    RUN_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, unpack

_CUT_OFF = (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.TIMED_OUT)
_RPC_TIMEOUT = timedelta(seconds=5)


@activity.defn(name=ORPHANS_ACTIVITY)
async def find_orphans(raw: RawValue) -> RawValue:
    """The ids of the interrupts and sub-workflows that a terminated parent may have left open."""
    family, client = unpack(raw, WatchdogInput), activity.client()
    if not await _was_cut_off(client, family.parent):
        return pack([])
    parent = client.get_workflow_handle(family.parent, run_id=family.execution)
    calls = [id async for event in parent.fetch_history_events() if (id := started_asleep(event))]
    closed = await parent.describe()
    own = (
        child.workflow_id
        for child in closed.raw_description.pending_children
        if child.workflow_type_name in (RUN_WORKFLOW, MAP_WORKFLOW)
        or child.workflow_id.startswith(INTERRUPT_PREFIX)
    )
    return pack(sorted({*family.earlier_children, *own, *calls}))


async def is_orphan(ancestors: list[RunId]) -> bool:
    """Whether a run above this one was terminated.

    A job asks before it starts, since its run may hear from the watchdog too late.
    """
    with suppress(RPCError):  # the job may run, as the watchdog will still stop its run
        return any(await asyncio.gather(*(_was_cut_off(activity.client(), id) for id in ancestors)))
    return False


async def _was_cut_off(client: Client, workflow_id: str) -> bool:
    try:
        described = await client.get_workflow_handle(workflow_id).describe(rpc_timeout=_RPC_TIMEOUT)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:  # the run is past the namespace's retention
            return False
        raise
    return described.status in _CUT_OFF
