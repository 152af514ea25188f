"""Deletes a family of workflows with their blobs.

Nothing records an erase, so a repeat has to find what is left from the run itself. Whatever leads
to something is therefore deleted after it: a blob before its workflow, a child before its parent,
and an earlier execution before a later one.
"""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby

from temporalio.client import Client

from flowdrop_temporal.client.erasing import histories
from flowdrop_temporal.client.erasing.family import RUNS, Family, Kept, Member
from flowdrop_temporal.client.erasing.mentions import Mentions
from flowdrop_temporal.client.erasing.store import (
    Blob,
    BlobStore,
    described_namespace,
    refuse_a_namesake,
    store_of,
    using_the_store,
)
from flowdrop_temporal.protocol.names import INTERRUPT_WORKFLOWS

PAUSES = (0.02, 0.05, 0.1)
"""Seconds between the looks at what Temporal has yet to delete."""

CLOCK_SKEW, IN_FLIGHT = 5, 300  # seconds


@dataclass(frozen=True)
class ErasedWorkflow:
    """One of Temporal's workflows that was erased, and how many executions it had."""

    id: str
    type: str
    executions: int


@dataclass(frozen=True)
class Erasure:
    """What an erase has removed or, in a dry run, would remove."""

    id: str
    workflows: list[ErasedWorkflow] = field(default_factory=list)
    blobs: list[str] = field(default_factory=list)  # their digests
    kept: list[Kept] = field(default_factory=list)
    # The workflows that no id leads to any more, but that Temporal has yet to delete.
    pending: int = 0
    dry_run: bool = False


async def erase(
    client: Client, id: str, family: Family, *, spared: Collection[str] = (), dry_run: bool = False
) -> Erasure:
    """`spared` are the digests of blobs that something outside the family needs."""
    members = sorted(family.members.values(), key=lambda k: (not k.is_named_in_data, -k.depth))
    first = [each for each in members if each.is_named_in_data]
    blobs: dict[str, list[Blob]] = {}
    store, kept, gone, pending = store_of(client), list(family.kept), list[Blob](), 0
    if store:
        with using_the_store():
            blobs = await _blobs_of(client, store, members, set(spared))
    named = {digest for each in members for digest in each.named}
    if left := named - {blob.digest for each in blobs.values() for blob in each}:
        why = "Something else may name this blob, or it is gone. `gc` deletes it when nothing does."
        why = why if store else "This blob is in a store that is not FLOWDROP_BLOB_STORE."
        kept += [Kept(digest, why) for digest in sorted(left)]
    for part in (first, members[len(first) :]):
        theirs = [blob for each in part for blob in blobs.get(each.id, ())]
        with using_the_store():
            gone += (
                await asyncio.to_thread(store.remove, theirs) if store and not dry_run else theirs
            )
        for _, generation in groupby(() if dry_run else part, key=lambda each: each.depth):
            await histories.for_each(generation, lambda each: _delete(client, each))
    if not dry_run:
        pending = await _hide_the_rest(client, [each for each in members if each.readings])
    return Erasure(
        id,
        [ErasedWorkflow(k.id, k.type, len(k.readings)) for k in reversed(members) if k.readings],
        sorted({each.digest for each in gone}),
        kept,
        pending,
        dry_run,
    )


async def _blobs_of(
    client: Client, store: BlobStore, members: list[Member], spared: set[str]
) -> dict[str, list[Blob]]:
    """The blobs that go, by the id of the workflow with which they go."""

    async def own(member: Member) -> tuple[str, list[Blob]]:
        found = await asyncio.to_thread(store.blobs_of, client.namespace, member.type, member.id)
        named = member.named
        ours = [each for each in found if member.is_whole or each.digest in named]
        return member.id, [each for each in ours if each.digest not in spared]

    blobs = dict(await histories.for_each(members, own))
    owned = {blob.digest for each in blobs.values() for blob in each}
    named = {digest for each in members for digest in each.named}
    if shared := await asyncio.to_thread(store.shared, named - owned - spared):
        blobs[members[-1].id] += await _only_theirs(client, store, members, shared)
    if any(blobs.values()):
        users = await asyncio.to_thread(store.users, client.namespace)
        refuse_a_namesake(users, await described_namespace(client))
    return blobs


async def _only_theirs(
    client: Client, store: BlobStore, members: list[Member], shared: list[Blob]
) -> list[Blob]:
    """Nothing says who else has a shared blob, so this reads every history, as `gc` does."""
    readings = [reading for each in members for reading in each.readings]
    every = await asyncio.to_thread(store.blobs, client.namespace)
    mentions = Mentions(client, store, every, ignored={each.execution for each in readings})
    await mentions.search(client.namespace)
    if not await mentions.search_the_other_namespaces():
        return []
    # One that has just been stored again, after the family's end, is about to be another's.
    end = max(time.time() - IN_FLIGHT, *(each.last_event + CLOCK_SKEW for each in readings))
    start = min(each.started for each in readings) - CLOCK_SKEW
    unused = [k for k in every if k.kind == "shared" and k.digest not in mentions.named]
    # No history names the input of a local activity, but that input names its run.
    named, keys = {each.digest for each in shared}, {each.first.encode() for each in readings}
    return [
        each
        for each in unused
        if each.written <= end
        and (
            each.digest in named
            or (each.written >= start and await mentions.holds(each, keys, members[-1].id))
        )
    ]


async def _delete(client: Client, member: Member) -> None:
    for reading in member.readings:
        await histories.delete(client, member.id, reading.execution)


async def _hide_the_rest(client: Client, members: list[Member]) -> int:
    """See that no id leads to what Temporal has yet to delete, and return how much that is."""

    async def if_there(member: Member) -> Member | None:
        execution = member.readings[-1].execution
        return member if await histories.described(client, member.id, execution) else None

    for pause in PAUSES:
        await asyncio.sleep(pause)
        if not (members := list(filter(None, await histories.for_each(members, if_there)))):
            return 0
    readable = [each.id for each in members if each.type in (*RUNS, *INTERRUPT_WORKFLOWS)]
    await histories.for_each(readable, lambda id: histories.cover(client, id))
    return len(members)
