"""A parcel is a workflow that keeps one value for another, whose own history has no room for it.

The value is its argument. So the server stores it, and gives it back, without the parcel's worker.
"""

from contextlib import suppress

from temporalio import activity, workflow
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import FailureError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.durable.messages import (
    FETCH_ACTIVITY,
    PARCEL_PREFIX,
    PARCEL_WORKFLOW,
    Parcel,
)
from flowdrop_temporal.durable.signals import (
    CHECK_EVERY,
    Listener,
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)
from flowdrop_temporal.durable.wire import pack, unpack


@workflow.defn(name=PARCEL_WORKFLOW, sandboxed=False)
class ParcelWorkflow(Listener):
    """It ends when it is used, or its owner is gone. A start delay keeps it open for longer."""

    def __init__(self) -> None:
        self._is_used = False

    @signal()
    def used(self) -> None:
        self._is_used = True

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._wait(unpack(raw, Parcel).owner))
        return pack(None)

    async def _wait(self, owner: str) -> None:
        def is_over() -> bool:
            return self._is_used or is_cancelled()

        while not is_over() and await tell(owner, "ping"):
            await until(is_over, deadline=workflow.time() + CHECK_EVERY)


async def mark_used(name: str) -> None:
    """The parcel stays open for the rest of its start delay, which a signal does not cut short."""
    await tell(PARCEL_PREFIX + name, "used")


async def discard(name: str) -> None:
    """The parcel ends at once."""
    with suppress(FailureError):  # it has ended already
        await workflow.get_external_workflow_handle(PARCEL_PREFIX + name).cancel()


@activity.defn(name=FETCH_ACTIVITY)
async def fetch(raw: RawValue) -> RawValue:
    parcel = await read(activity.client(), unpack(raw, str))
    return pack(parcel.content if parcel else [])


async def read(client: Client, name: str) -> Parcel | None:
    """None if it is used, discarded or past the namespace's retention."""
    id = PARCEL_PREFIX + name
    try:
        events = (await client.get_workflow_handle(id).fetch_history()).events
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    if any(map(_uses_it_up, events)):
        return None
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=id)
    payloads = events[0].workflow_execution_started_event_attributes.input.payloads
    [raw] = await client.data_converter.with_context(context).decode(payloads, [RawValue])
    return unpack(raw, Parcel)


def _uses_it_up(event: HistoryEvent) -> bool:
    is_cancel = event.HasField("workflow_execution_cancel_requested_event_attributes")
    return is_cancel or event.workflow_execution_signaled_event_attributes.signal_name == "used"
