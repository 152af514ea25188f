"""The activities by which a mailbox, or a run's webhooks, put values into parcels and read them."""

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.parcels import (
    described_if_open,
    event_in,
    keep_in_parcel,
    read_parcel,
)
from flowdrop_temporal.client.records import memo_of
from flowdrop_temporal.core.ids import is_among
from flowdrop_temporal.protocol.events import Delivery, MatchReply, MatchRequest, Parcel
from flowdrop_temporal.protocol.names import (
    FETCH_ACTIVITY,
    MATCH_ACTIVITY,
    STORE_ACTIVITY,
)
from flowdrop_temporal.protocol.payloads import pack, unpack


@activity.defn(name=STORE_ACTIVITY)
async def store(raw: RawValue) -> None:
    client, info = activity.client(), activity.info()
    assert info.workflow_id
    for name, delivery in unpack(raw, dict[str, Delivery]).items():
        parcel = Parcel(info.workflow_id, delivery, is_remembered=True)
        await keep_in_parcel(client, name, parcel, info.task_queue)


@activity.defn(name=MATCH_ACTIVITY)
async def match(raw: RawValue) -> RawValue:
    """Read a parcel for a waiter, unless the waiter or its run has closed.

    A terminated run's waiter would give the event back, but only after later events had overtaken
    it.
    """
    client, pair = activity.client(), unpack(raw, MatchRequest)
    waiter = await described_if_open(client, pair.waiter)
    run = await described_if_open(client, waiter.parent_id) if waiter and waiter.parent_id else None
    if not (waiter and run):
        return pack(MatchReply(is_waiting=False))
    parcel = await read_parcel(client, pair.parcel)
    if parcel and event_in(parcel).kept_until < waiter.start_time.timestamp():
        parcel = None
    if parcel and (patterns := event_in(parcel).workflows) is not None:
        workflow_id = (await memo_of(run)).workflow_id
        if not is_among(workflow_id, patterns):
            return pack(MatchReply(is_waiting=True, mismatch=(patterns, workflow_id)))
    return pack(MatchReply(is_waiting=True, parcel=parcel))


@activity.defn(name=FETCH_ACTIVITY)
async def fetch(raw: RawValue) -> RawValue:
    parcel = await read_parcel(activity.client(), unpack(raw, str))
    return pack(parcel.content if parcel else [])
