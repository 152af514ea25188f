"""Which runs a list is to have, and the queries by which Temporal narrows them down.

Each run that Temporal gives is compared with the filter again, by its memo. So a query may match
too many runs, which costs time, but never too few.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from temporalio.client import WorkflowExecution

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.records import RunStatus, RunSummary
from flowdrop_temporal.client.run_index import ATTRIBUTE, IS_RUN, RunIndex, one_of
from flowdrop_temporal.protocol import listing
from flowdrop_temporal.protocol.names import IS_OPEN
from flowdrop_temporal.protocol.runs import Memo

_BY_STATUS: dict[RunStatus | None, str] = {
    None: "ExecutionStatus != 'ContinuedAsNew'",
    "pending": "ExecutionStatus = 'Running'",
    "running": "ExecutionStatus = 'Running'",
    "paused": IS_OPEN,
    "completed": "ExecutionStatus = 'Completed'",
    "cancelled": "ExecutionStatus IN ('Completed', 'Canceled')",
    "failed": "ExecutionStatus IN ('Failed', 'Terminated', 'TimedOut')",
}
_EARLIEST, _LATEST = datetime(1971, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Query:
    """One part of a list. No run is in two parts."""

    conditions: Sequence[str]
    is_exact: bool = False  # all its runs match the filter, so Temporal can count them
    is_search: bool = False  # few of its runs may match, however many there are

    def __str__(self) -> str:
        return " AND ".join(self.conditions)


@dataclass(frozen=True)
class RunFilter:
    """A run matches if it meets all that is set. `FlowDrop.runs` describes the fields."""

    workflow_id: str | None = None
    status: RunStatus | None = None
    only_open: bool = False
    held: bool = False
    parent: str | None = None
    labels: Sequence[tuple[str, str]] = ()
    version: str | None = None
    started_after: datetime | None = None
    started_before: datetime | None = None
    search: str | None = None
    is_allowed: Callable[[str], bool] | None = None  # by the id of its workflow

    def matches(self, run: RunSummary, execution: WorkflowExecution, memo: Memo) -> bool:
        started = memo.started or execution.start_time.timestamp()
        return (
            self.workflow_id in (None, run.workflow_id)
            and (not self.is_allowed or self.is_allowed(run.workflow_id))
            and self.status in (None, run.status)
            and (run.is_held or not self.held)
            and self.parent in (None, execution.parent_id)
            and all(run.labels.get(name) == value for name, value in self.labels)
            and self.version in (None, run.version)
            and (not self.started_after or started >= self.started_after.timestamp())
            and (not self.started_before or started < self.started_before.timestamp())
            and (not self.search or _has_text(run, self.search.casefold()))
        )

    async def queries(self, index: RunIndex) -> list[Query]:
        """The queries that together give every run that matches."""
        always = [IS_RUN, _BY_STATUS[self.status], *[IS_OPEN] * (self.only_open or self.held)]
        is_search = bool(self.search)
        if self.parent is not None and _needs_no_escape(self.parent):
            always.append(f"ParentWorkflowId = '{self.parent}'")
        elif self.parent is not None:
            is_search = True
        if self.started_after:  # no execution starts before its run does
            always.append(_started(">=", self.started_after))
        is_told_by_memo = self.held or self.status in ("pending", "running", "paused")
        whole = Query(always, not (is_search or is_told_by_memo), is_search)
        if not self._needs_the_index():
            return [whole]
        if (coverage := await index.coverage()) == "none":
            return self._unindexed(always)
        older = self._unindexed([*always, f"{ATTRIBUTE} IS NULL"]) if coverage == "some" else []
        return await self._indexed(whole, index) + older

    def _needs_the_index(self) -> bool:
        by_keyword = (self.workflow_id, self.version, self.is_allowed)
        by_time = self.started_after or self.started_before
        is_narrowed = self.labels or by_time or any(each is not None for each in by_keyword)
        return bool(is_narrowed) or self.status in ("completed", "cancelled")

    def _unindexed(self, always: list[str]) -> list[Query]:
        """Later runs are a query of their own, lest a search spend all its reading on them."""
        if not self.started_before:
            return [Query(always, is_search=True)]
        times = (_started(sign, self.started_before) for sign in ("<", ">="))
        return [Query([*always, each], is_search=True) for each in times]

    async def _indexed(self, whole: Query, index: RunIndex) -> list[Query]:
        keywords = [listing.label_keyword(name, value) for name, value in self.labels]
        keywords += [] if self.version is None else [listing.version_keyword(self.version)]
        keywords += [] if self.workflow_id is None else [listing.workflow_keyword(self.workflow_id)]
        always = [*whole.conditions, *(f"{ATTRIBUTE} = '{each}'" for each in keywords)]
        always += [] if keywords else [f"{ATTRIBUTE} IS NOT NULL"]
        is_exact, is_search = whole.is_exact, whole.is_search
        if self.status == "cancelled":  # only a run from before the index can be Completed too
            always.append("ExecutionStatus = 'Canceled'")
        if self.is_allowed:
            ids = await index.workflow_ids() if self.workflow_id is None else [self.workflow_id]
            if ids is None:
                is_exact, is_search = False, True
            elif allowed := [listing.workflow_keyword(id) for id in ids if self.is_allowed(id)]:
                always.append(f"{ATTRIBUTE} IN {one_of(allowed)}")
            else:
                return []
        if not (self.started_after or self.started_before):
            return [Query(always, is_exact, is_search)]
        before = [_started("<", self.started_before)] if self.started_before else []
        return [
            Query([*always, *before, f"{ATTRIBUTE} != '{listing.CONTINUED}'"], is_exact, is_search),
            Query([*always, f"{ATTRIBUTE} = '{listing.CONTINUED}'"], False, is_search),
        ]


def _has_text(run: RunSummary, text: str) -> bool:
    labels = (f"{name}:{value}" for name, value in run.labels.items())
    return any(text in each.casefold() for each in (run.id, *labels))


def _needs_no_escape(id: str) -> bool:
    """Temporal's stores differ in how they read an escape."""
    return rpc.is_valid_id(id) and not set(id) & set("'\"\\")


def _started(sign: str, moment: datetime) -> str:
    """Temporal counts nanoseconds in 64 bits, so a far-off time is brought within its range."""
    within = min(max(moment if moment.tzinfo else moment.astimezone(), _EARLIEST), _LATEST)
    return f"StartTime {sign} '{within.astimezone(UTC).isoformat()}'"
