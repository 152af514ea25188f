"""The runs that have ended, in the order of their ends, for a program that polls (OCX-8, OCX-9).

Temporal lists a run a moment after its end, and so may list it after one that ended later. A time
alone would then step over it. So a cursor is a time that is well past, with a digest of each run
that has been reported since.
"""

import base64
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from temporalio.client import WorkflowExecution

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.records import RunStatus, RunSummary, memo_of
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.client.run_list import MAX_SEARCHED
from flowdrop_temporal.core.errors import InputError, NotFoundError
from flowdrop_temporal.core.values import Json, dumps

MAX_LAG = timedelta(minutes=1)
"""How late Temporal may list a run, and how far our clock may be ahead of its."""

MAX_DIGESTS = 200
"""Keeps a cursor short enough for an address. Further runs wait until `MAX_LAG` has passed."""

PAGE_RUNS, MAX_PAGE_RUNS, MAX_PAGE_BYTES = 25, 100, 16_000_000
WINDOW = 200  # how many runs are read and sorted at a time

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LATEST = datetime(2200, 1, 1, tzinfo=UTC)  # Temporal counts nanoseconds in 64 bits
_CURSOR = re.compile(rf"([0-9]{{1,16}})\.((?:[\w-]{{8}}){{0,{MAX_DIGESTS}}})", re.ASCII)
_HAS_ENDED = "ExecutionStatus IN ('Completed', 'Canceled', 'Failed', 'Terminated', 'TimedOut')"


@dataclass(frozen=True)
class FinishedRun:
    """A run's outcome. `pipeline_id` repeats `id`, as the specification names it."""

    id: str
    pipeline_id: str
    workflow_id: str
    status: RunStatus
    labels: dict[str, str]
    finished: str | None
    outputs: dict[str, Json]
    replies: list[Json]
    error: Json


@dataclass(frozen=True)
class FinishedPage:
    """Oldest first. Give `cursor` to the next poll, which can be at once if there is more."""

    runs: list[FinishedRun]
    cursor: str
    has_more: bool


@dataclass(frozen=True)
class _Cursor:
    start: datetime  # every run that ended before it has been reported
    reported: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str) -> Self:
        if parts := _CURSOR.fullmatch(text):
            return cls(_EPOCH + int(parts[1]) * _TICK, frozenset(re.findall(".{8}", parts[2])))
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            return cls(min(max(moment, _EPOCH), _LATEST))
        raise InputError("`cursor` is that of the last poll, or a time like 2031-01-31T12:00:00Z.")

    def __str__(self) -> str:
        return f"{(self.start - _EPOCH) // _TICK}.{''.join(sorted(self.reported))}"


class Poll:
    """One poll. Sub-workflows and compensations are left out, as no caller launched them."""

    def __init__(self, index: RunIndex, which: RunFilter) -> None:
        self._index, self._which, self._client = index, which, index.client
        self._executions = Executions(index.client)
        self._queries: list[str] = []
        self._now = datetime.now(UTC)

    async def page(self, cursor: str | None, limit: int) -> FinishedPage:
        """The runs after the cursor or, with none, the latest `limit`."""
        given, limit = _Cursor.of(cursor) if cursor else None, min(max(limit, 1), MAX_PAGE_RUNS)
        with rpc.translated():
            parts = await self._which.queries(self._index)
            self._queries = [f"{each} AND {_HAS_ENDED}" for each in parts]
            return await self._after(given or _Cursor(await self._start_of_latest(limit)), limit)

    async def _after(self, cursor: _Cursor, limit: int) -> FinishedPage:
        settled = max(self._now - MAX_LAG, cursor.start)
        runs: list[FinishedRun] = []
        unmet = set(cursor.reported)  # the digests of runs that this poll has yet to come to
        recent: set[str] = set()
        size, last = 0, cursor.start
        async for each in self._between(cursor.start, self._now + timedelta(days=1)):
            ended, digest = _end_of(each), _digest_of(each)
            if digest in unmet:
                unmet.remove(digest)
            elif not (summary := await self._match(each)):
                continue
            else:
                is_full = (len(runs) >= limit or size > MAX_PAGE_BYTES) and ended > last
                if is_full or (ended >= settled and len(unmet) + len(recent) >= MAX_DIGESTS):
                    stop = _Cursor(min(ended, settled), frozenset(unmet | recent))
                    return FinishedPage(runs, str(stop), has_more=is_full)
                with suppress(NotFoundError):  # it has just been erased, or passed its retention
                    runs.append(await self._outcome(summary))
                    size, last = size + len(dumps(runs[-1])), ended
            if ended >= settled:
                recent.add(digest)
        return FinishedPage(runs, str(_Cursor(settled, frozenset(recent))), has_more=False)

    async def _start_of_latest(self, count: int) -> datetime:
        ends: list[datetime] = []
        for query in self._queries:
            enough = len(ends) + count
            async for each in self._listed(query, MAX_SEARCHED):
                if await self._match(each):
                    ends.append(_end_of(each))
                if len(ends) == enough:
                    break
        return sorted(ends)[-count] if len(ends) >= count else min([*ends, self._now - MAX_LAG])

    async def _between(self, start: datetime, end: datetime) -> AsyncIterator[WorkflowExecution]:
        """Temporal lists only the newest first, so a span with too many runs is halved."""
        if start >= end:
            return
        span = f"CloseTime >= '{_in_utc(start)}' AND CloseTime < '{_in_utc(end)}'"
        queries = [f"{each} AND {span}" for each in self._queries]
        counts = [await self._client.count_workflows(k, rpc_timeout=rpc.TIMEOUT) for k in queries]
        if (count := sum(each.count for each in counts)) > WINDOW and end - start > _TICK:
            middle = start + (end - start) // 2
            for half in ((start, middle), (middle, end)):
                async for each in self._between(*half):
                    yield each
        elif count:
            found = [each for query in queries async for each in self._listed(query)]
            for each in sorted(found, key=lambda each: (_end_of(each), each.id)):
                yield each

    def _listed(self, query: str, limit: int | None = None) -> AsyncIterator[WorkflowExecution]:
        return self._client.list_workflows(
            query, limit=limit, page_size=WINDOW, rpc_timeout=rpc.TIMEOUT
        )

    async def _match(self, execution: WorkflowExecution) -> RunSummary | None:
        with rpc.unless_undecodable():
            run = RunSummary.of(execution, memo := await memo_of(execution))
            if not execution.parent_id and self._which.matches(run, execution, memo):
                return run
        return None

    async def _outcome(self, run: RunSummary) -> FinishedRun:
        result = await Run(self._executions, run.id).result()
        return FinishedRun(
            id=run.id,
            pipeline_id=run.id,
            workflow_id=run.workflow_id,
            status=run.status,
            labels=run.labels,
            finished=run.finished,
            outputs=result.outputs,
            replies=result.replies,
            error=result.metadata.get("error"),
        )


def _end_of(execution: WorkflowExecution) -> datetime:
    assert execution.close_time
    return execution.close_time


def _digest_of(execution: WorkflowExecution) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(execution.run_id.encode()).digest()[:6]).decode()


def _in_utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()
