"""The activities that read a source for the run or the map that carries it on, a page at a time."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Generic, TypeVar

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.earlier_maps import earlier_items
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.sources import STILL_OPEN, Sources
from flowdrop_temporal.core.errors import ConflictError
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.engine.carrying.ledger import Ledger
from flowdrop_temporal.engine.carrying.records import Page, Record
from flowdrop_temporal.jobs.carrying import Keeping
from flowdrop_temporal.protocol.carrying import EarlierItem, ItemsPage, RecallItems, RecallJobs
from flowdrop_temporal.protocol.names import RECALL_ITEMS_ACTIVITY, RECALL_JOBS_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.worker.job_activities import with_heartbeats

T = TypeVar("T")

PAGE_BYTES = 200_000  # too small to become a blob
PAGE_JOBS = 400  # a run keeps these within one workflow task
PAGE_ITEMS = 2000
BYTES_AROUND_AN_OUTCOME = 10_000

MOST_CACHED, IDLE_SECONDS = 500, 300
"""A worker holds this many sources between pages. It drops an idle one when it next reads any."""


@dataclass(frozen=True)
class _Kept:
    """What one run may keep."""

    ledger: Ledger
    has_other_inputs: bool
    max_bytes: int


class _Cache(Generic[T]):
    """No size limits this, or two long runs would each have their source read for every page."""

    def __init__(self) -> None:
        self._values: dict[object, tuple[float, T]] = {}  # the one used longest ago comes first

    async def get(self, key: object, read: Callable[[], Awaitable[T]]) -> T:
        value = self._values.pop(key)[1] if key in self._values else await read()
        self._values[key] = (now := time.monotonic()), value
        for old, (used, _) in list(self._values.items()):
            if len(self._values) > MOST_CACHED or now - used > IDLE_SECONDS:
                del self._values[old]
        return value


class RecallActivities:
    def __init__(self) -> None:
        self._executions_of = lru_cache(1)(Executions)
        self._runs, self._maps = _Cache[_Kept](), _Cache[list[EarlierItem]]()

    @activity.defn(name=RECALL_JOBS_ACTIVITY)
    async def jobs(self, raw: RawValue) -> RawValue:
        try:
            return pack(await with_heartbeats(self._jobs(unpack(raw, RecallJobs))))
        except ConflictError as error:
            return pack(None if error.code == STILL_OPEN else Page(refusal=str(error)))

    @activity.defn(name=RECALL_ITEMS_ACTIVITY)
    async def items(self, raw: RawValue) -> RawValue:
        try:
            return pack(await with_heartbeats(self._items(unpack(raw, RecallItems))))
        except ConflictError as error:
            return pack(None if error.code == STILL_OPEN else ItemsPage(refusal=str(error)))

    async def _jobs(self, request: RecallJobs) -> Page:
        kept = await self._runs.get((request.run_key, request.version), self._read_own_sources)
        ledger, sources = kept.ledger, Sources(self._executions_of(activity.client()))
        if request.place is None:
            keeping = Keeping(ledger.counts(), kept.has_other_inputs)
            return Page(keeping=keeping, memory=ledger.memory, refusal=ledger.memory_fault)
        records: list[Record] = []
        room = PAGE_BYTES
        for entry in ledger.entries_from(request.place, PAGE_JOBS):
            record = ledger.record(entry, await sources.job_of(entry))
            if record.given and size(pack(record)) > kept.max_bytes:
                record.given = None  # the graph gives them again, unless a race decided them
            if (count := size(pack(record))) > kept.max_bytes + BYTES_AROUND_AN_OUTCOME:
                fault = too_large(f"what {record.node} keeps", count, kept.max_bytes)
                record = Record(record.place, record.node, record.kind, refusal=fault)
            if (room := room - count) < 0 and records:
                break
            records.append(record)
        return Page(records)

    async def _read_own_sources(self) -> _Kept:
        info, executions = activity.info(), self._executions_of(activity.client())
        assert info.workflow_id
        launch = await executions.launch(
            await executions.find(info.workflow_id, info.workflow_run_id)
        )
        sources = Sources(executions)
        chain = await sources.chain(info.workflow_id, launch, info.task_queue)
        has_other_inputs = any(each.changes_inputs for each in chain)
        return _Kept(await sources.ledger(chain), has_other_inputs, launch.max_bytes)

    async def _items(self, request: RecallItems) -> ItemsPage:
        executions = self._executions_of(activity.client())
        every = await self._maps.get(
            request.source, lambda: earlier_items(executions, request.source)
        )
        items: list[EarlierItem] = []
        room = PAGE_BYTES
        for item in islice(every, request.start, request.start + PAGE_ITEMS):
            item = item if item.result is None else replace(item, run=None)
            if (room := room - size(pack(item))) < 0 and items:
                break
            items.append(item)
        return ItemsPage(items, len(every))
