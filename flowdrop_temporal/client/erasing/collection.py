"""`gc`: deletes the blobs that nothing names any more."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from temporalio.api.enums.v1 import ArchivalState
from temporalio.client import Client

from flowdrop_temporal.client.erasing.mentions import Mentions
from flowdrop_temporal.client.erasing.store import (
    Blob,
    described_namespace,
    refuse_a_namesake,
    store_of,
    using_the_store,
)
from flowdrop_temporal.core.errors import ConflictError, InputError


@dataclass(frozen=True)
class Collection:
    """What `gc` has deleted or, in a dry run, would delete. The other numbers count what stays."""

    deleted: int = 0
    bytes: int = 0
    in_use: int = 0
    too_young: int = 0
    of_others: int = 0  # another namespace or the team's own code may use them
    histories_read: int = 0
    dry_run: bool = False
    digests: list[str] = field(default_factory=list)  # of the first 1,000 that are deleted


async def collect(client: Client, *, min_age: float, dry_run: bool) -> Collection:
    if not min_age >= 0:
        raise InputError("The least age of a blob to delete is a number of seconds, from 0 up.")
    if not (store := store_of(client)):
        raise ConflictError("There is no FLOWDROP_BLOB_STORE to collect.", code="NO_BLOB_STORE")
    namespace = await described_namespace(client)
    if namespace.config.history_archival_state == ArchivalState.ARCHIVAL_STATE_ENABLED:
        message = "The namespace archives its histories, and those go on naming their blobs."
        raise ConflictError(message, code="HISTORIES_ARE_ARCHIVED")
    with using_the_store():
        refuse_a_namesake(await asyncio.to_thread(store.users, client.namespace), namespace)
        # The store is listed first. What is stored later is not in the list, or fails `remove`.
        before = time.time() - min_age
        blobs = await asyncio.to_thread(store.blobs, client.namespace)
        mentions, knows_all = Mentions(client, store, blobs), False

        def fate(blob: Blob) -> str:
            if blob.digest in mentions.named or blob.execution in mentions.open_executions:
                return "in_use"
            if blob.kind == "foreign":
                return "of_others"
            if blob.written >= before:
                return "too_young"
            return "deleted" if blob.kind == "own" or knows_all else "unsure"

        if any(fate(each) in ("deleted", "unsure") for each in blobs):
            await mentions.search(client.namespace)
        if any(fate(each) == "unsure" for each in blobs):
            knows_all = await mentions.search_the_other_namespaces()
        counts, unused = Counter(map(fate, blobs)), [k for k in blobs if fate(k) == "deleted"]
        gone = unused if dry_run else await asyncio.to_thread(store.remove, unused)
    return Collection(
        deleted=len(gone),
        bytes=sum(each.size for each in gone),
        in_use=counts["in_use"],
        too_young=counts["too_young"] + len(unused) - len(gone),
        of_others=counts["of_others"] + counts["unsure"],
        histories_read=mentions.histories,
        dry_run=dry_run,
        digests=[each.digest for each in gone[:1000]],
    )
