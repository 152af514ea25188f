"""Putting an event into its parcel and taking it out, for clients and a mailbox's activities."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.durable import parcels
from flowdrop_temporal.durable.messages import (
    MATCH_ACTIVITY,
    PARCEL_PREFIX,
    PARCEL_WORKFLOW,
    STORE_ACTIVITY,
    Delivery,
    Match,
    Notice,
    Pair,
    Parcel,
)
from flowdrop_temporal.durable.wire import pack, unpack

RPC_TIMEOUT = timedelta(seconds=10)


@activity.defn(name=STORE_ACTIVITY)
async def store(raw: RawValue) -> None:
    client, info = activity.client(), activity.info()
    assert info.workflow_id
    for name, delivery in unpack(raw, dict[str, Delivery]).items():
        parcel = Parcel(info.workflow_id, delivery, is_remembered=True)
        await keep(client, name, parcel, info.task_queue)


@activity.defn(name=MATCH_ACTIVITY)
async def match(raw: RawValue) -> RawValue:
    """The waiter of a terminated run would give its event back, but after later ones had gone."""
    client, pair = activity.client(), unpack(raw, Pair)
    waiter = await described_if_open(client, pair.waiter)
    if not (waiter and waiter.parent_id and await described_if_open(client, waiter.parent_id)):
        return pack(Match(is_waiting=False))
    parcel = await parcels.read(client, pair.parcel)
    if parcel and _event(parcel).kept_until < waiter.start_time.timestamp():
        parcel = None
    return pack(Match(is_waiting=True, parcel=parcel))


async def keep(client: Client, name: str, parcel: Parcel, task_queue: str) -> Notice | None:
    """Start an event's parcel, unless it is a repeat. None if the first of its name is used.

    A repeat of an unused one gets a notice too, as the first sender may have stopped halfway.
    """
    id, event = PARCEL_PREFIX + name, _event(parcel)
    while True:
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                PARCEL_WORKFLOW,
                pack(parcel),
                id=id,
                task_queue=task_queue,
                start_delay=timedelta(seconds=max(event.kept_until - time.time(), 0)),
                rpc_timeout=RPC_TIMEOUT,
            )
            return Notice(name, event.kept_until)
        if first := await described_if_open(client, id):
            expiry = (first.execution_time or first.start_time).timestamp()
            if event.answer.at <= expiry:
                return Notice(name, expiry) if first.history_length == 1 else None
            with unless_ended():  # it has expired, but no worker has closed it
                await client.get_workflow_handle(id, run_id=first.run_id).terminate()


def _event(parcel: Parcel) -> Delivery:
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
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or error.message.startswith("Namespace "):
            raise
