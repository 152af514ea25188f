"""A worker's side of the lists that runs share with it. `workflows.common.run_lists` says why.

If the run is cached in this process, an activity reads its table directly. A local activity has to,
as a run answers no query during one. Otherwise the worker keeps a copy, and asks for what is new.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import accumulate, chain
from typing import TypeVar
from weakref import WeakValueDictionary

from temporalio import activity
from temporalio.client import WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from flowdrop_temporal.core.list_table import ListTable
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs.outcomes import Calling
from flowdrop_temporal.jobs.shared_lists import LEAST_BYTES, Contents, Cutter, put_back
from flowdrop_temporal.protocol.activities import BurstReply, BurstRequest, JobReply, JobRequest
from flowdrop_temporal.protocol.lists import LISTS_QUERY, LISTS_UNAVAILABLE, ListsPage
from flowdrop_temporal.protocol.payloads import pack, size, unpack

Request = TypeVar("Request", JobRequest, BurstRequest)

CACHE_BYTES = 100_000_000
"""The most memory for copies of tables. The copy that was used longest ago goes first."""

PATIENCE_BEFORE, PATIENCE_AFTER = 30, 10
"""Seconds to wait for a run's table, before a job and after it. Without the table, the lists are
sent whole. Both fit in the minute that an activity has beyond its node's timeout.
"""

QUERY_ATTEMPTS = 3

_lent: WeakValueDictionary[str, ListTable] = WeakValueDictionary()  # by the execution's id


def lend(execution: str, table: ListTable) -> None:
    _lent[execution] = table


class ListTables:
    """Puts the lists back into a worker's requests, and cuts them out of its replies."""

    def __init__(self) -> None:
        self._copies: OrderedDict[str, ListTable] = OrderedDict()  # by the execution's id

    async def request(self, raw: RawValue, kind: type[Request]) -> Request:
        request = unpack(raw, kind)
        if not (request.lists and request.lists.places):
            return request
        if (table := await self._draft_at(request.lists.mark, PATIENCE_BEFORE)) is None:
            raise ApplicationError(
                "the run did not answer the query for this job's lists",
                type=LISTS_UNAVAILABLE,
                non_retryable=True,
                category=ApplicationErrorCategory.BENIGN,
            )
        return unpack(raw, kind, put_back(request.lists, table))

    async def reply(
        self, reply: JobReply | BurstReply, request: JobRequest | BurstRequest
    ) -> RawValue:
        """Write a reply without the items that the run has, and with no stretch of items twice."""
        limit, mark = request.run.max_bytes, request.lists.mark if request.lists else ""
        last = reply.outcome if isinstance(reply, JobReply) else reply.outcomes[-1]
        # What a job passes to its calls and keeps in its notes is about to be sent out again.
        wants_all = isinstance(last, Calling)
        if mark and _has_large_list(reply):
            table = await self._draft_at(mark, PATIENCE_AFTER) or ListTable()
            raw = _without_lists(reply, table, limit, wants_all=wants_all)
            most = limit
        else:
            raw = pack(reply)
            most = 2 * LEAST_BYTES if wants_all and not mark else limit
        if request.run.shares_lists and size(raw) > most:
            return _without_lists(reply, ListTable(), limit, wants_all=True)
        return raw

    async def _draft_at(self, mark: str, patience: float) -> ListTable | None:
        """A table that begins with the run's as of `mark`, or None if that cannot be had."""
        if not mark:
            return ListTable()
        info = activity.info()
        assert info.workflow_run_id
        if (table := _lent.get(info.workflow_run_id)) and table.has_reached(mark):
            return table.draft_at(mark)
        if info.is_local:
            return None
        table = self._copies.setdefault(info.workflow_run_id, ListTable())
        self._copies.move_to_end(info.workflow_run_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not table.has_reached(mark) and await _copy_more(table, patience):
                    pass
        self._forget_old_copies()
        if table.has_reached(mark):
            return table.draft_at(mark)
        self._copies.pop(info.workflow_run_id, None)
        return None

    def _forget_old_copies(self) -> None:
        memory = sum(table.memory for table in self._copies.values())
        while memory > CACHE_BYTES or len(self._copies) > 1000:
            memory -= self._copies.popitem(last=False)[1].memory


async def _copy_more(table: ListTable, patience: float) -> bool:
    """Add the run's next lists to the copy. Return False if there are none to be had."""
    info = activity.info()
    assert info.workflow_id
    run = activity.client().get_workflow_handle(info.workflow_id, run_id=info.workflow_run_id)
    for _ in range(QUERY_ATTEMPTS):
        with suppress(RPCError, WorkflowQueryFailedError, WorkflowQueryRejectedError):
            raw = await run.query(
                LISTS_QUERY,
                pack(table.mark),
                result_type=RawValue,
                rpc_timeout=timedelta(seconds=patience),
            )
            # Another job may have copied some of these meanwhile. They are not added twice.
            for definition in (definitions := unpack(raw, ListsPage).definitions):
                table.add(definition)
            return bool(definitions)
    return False


def _has_large_list(reply: JobReply | BurstReply) -> bool:
    """Whether the reply has a list that could be shared, so that the table is worth a query."""
    found: list[list[Json]] = []

    def note(items: list[Json]) -> bool:
        found.append(items)
        return False

    Cutter(ListTable(), 0, note).cut(reply)
    sizes = (accumulate(len(dumps(item)) for item in items) for items in found)
    return any(count >= LEAST_BYTES for count in chain.from_iterable(sizes))


def _without_lists(
    reply: JobReply | BurstReply, table: ListTable, limit: int, *, wants_all: bool
) -> RawValue:
    contents = Contents()
    cutter = Cutter(table, limit, lambda k: wants_all or contents.overlaps(table, k), contents)
    return pack(replace(cutter.cut(reply), lists=cutter.lists()))
