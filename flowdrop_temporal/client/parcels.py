"""Stores and reads parcels: small workflows that each hold one value as their argument."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.protocol.events import Delivery, EventNotice, Parcel
from flowdrop_temporal.protocol.names import (
    PARCEL_PREFIX,
    PARCEL_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, unpack

RPC_TIMEOUT = timedelta(seconds=10)

GRACE = timedelta(days=30)
"""How long after its event expires the server closes a parcel whose task queue has no worker."""


async def keep_in_parcel(
    client: Client, name: str, parcel: Parcel, task_queue: str
) -> EventNotice | None:
    """Start an event's parcel, and return the notice for its mailbox.

    A repeated event starts no parcel. It returns None if a job has taken the first one. Otherwise
    it returns the first one's notice, as that sender may have stopped before notifying the mailbox.
    """
    id, event = PARCEL_PREFIX + name, event_in(parcel)
    while True:
        time_left = timedelta(seconds=max(event.kept_until - time.time(), 0))
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                PARCEL_WORKFLOW,
                pack(parcel),
                id=id,
                task_queue=task_queue,
                start_delay=time_left,
                execution_timeout=time_left + GRACE,
                rpc_timeout=RPC_TIMEOUT,
            )
            return EventNotice(name, event.kept_until)
        if first := await described_if_open(client, id):
            expiry = (first.execution_time or first.start_time).timestamp()
            if event.answer.at <= expiry:
                return EventNotice(name, expiry) if first.history_length == 1 else None
            with unless_ended():  # the first parcel has expired, but no worker has closed it
                await client.get_workflow_handle(id, run_id=first.run_id).terminate()


def event_in(parcel: Parcel) -> Delivery:
    assert isinstance(parcel.content, Delivery)
    return parcel.content


async def described_if_open(client: Client, id: str) -> WorkflowExecutionDescription | None:
    with unless_ended():
        found = await client.get_workflow_handle(id).describe(rpc_timeout=RPC_TIMEOUT)
        if not found.close_time or found.status == WorkflowExecutionStatus.CONTINUED_AS_NEW:
            return found
    return None


@contextmanager
def unless_ended() -> Iterator[None]:
    """Suppress Temporal's error for a workflow that has closed or does not exist."""
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or error.message.startswith("Namespace "):
            raise


async def read_parcel(client: Client, name: str) -> Parcel | None:
    """The parcel, or None if it is used, discarded or past the namespace's retention."""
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
