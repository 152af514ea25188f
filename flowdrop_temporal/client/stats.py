"""How often each node of a workflow has run and failed lately, and how long it took."""

import math
import statistics
import time
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.run_filter import Query, RunFilter
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.client.run_list import MAX_SEARCHED, RunList
from flowdrop_temporal.core.errors import InputError, NotFoundError, NoWorkerError

RUNS, MAX_RUNS = 50, 500

MAX_JOBS, MAX_SECONDS = 200_000, 10
"""One request reads no more than this. What it has read is kept, so the next one gets further."""

_ENDED = "ExecutionStatus IN ('Completed', 'Failed', 'Canceled', 'Terminated', 'TimedOut')"


@dataclass(frozen=True)
class NodeStats:
    """The jobs of one node that completed or failed. Their seconds include waits and retries."""

    jobs: int
    failures: int  # also those that an error edge took
    retries: int
    median_seconds: float
    p95_seconds: float


@dataclass(frozen=True)
class WorkflowStats:
    """The figures of each node that had a job, over the latest runs that have ended."""

    workflow_id: str
    runs: int = 0  # how many were read
    truncated: bool = False  # a limit on the work was reached, or a run could not be read
    nodes: dict[str, NodeStats] = field(default_factory=dict)


class Sample(NamedTuple):
    node_id: str
    seconds: float
    has_failed: bool
    retries: int


class _Ended(RunFilter):
    """Of the runs that match, those that have ended."""

    async def queries(self, index: RunIndex) -> list[Query]:
        every = await super().queries(index)
        return [replace(each, conditions=[*each.conditions, _ENDED]) for each in every]


def node_stats(samples: Collection[Sample]) -> NodeStats:
    seconds = sorted(each.seconds for each in samples)
    return NodeStats(
        jobs=len(samples),
        failures=sum(each.has_failed for each in samples),
        retries=sum(each.retries for each in samples),
        median_seconds=round(statistics.median(seconds), 6),
        p95_seconds=seconds[math.ceil(len(seconds) * 95 / 100) - 1],
    )


class Stats:
    """Reads ended runs by replay, which needs no worker, and keeps the samples of each."""

    def __init__(self, index: RunIndex) -> None:
        self._index = index
        self._samples: OrderedDict[str, list[Sample]] = OrderedDict()  # by the last execution

    async def of(self, workflow_id: str, runs: int = RUNS) -> WorkflowStats:
        if not 1 <= runs <= MAX_RUNS:
            raise InputError(f"The statistics are of 1 to {MAX_RUNS} runs.")
        deadline, by_node = time.monotonic() + MAX_SECONDS, dict[str, list[Sample]]()
        read, jobs, is_cut = set[str](), 0, False
        latest = RunList(self._index, _Ended(workflow_id), MAX_SEARCHED)
        async for run in latest:
            if jobs >= MAX_JOBS or time.monotonic() > deadline:
                is_cut = True
                break
            if run.id in read:  # it was reset
                continue
            try:
                samples, is_whole = await self._samples_of(run.id, deadline)
            except NotFoundError:
                continue
            except NoWorkerError:
                samples, is_whole = [], False
            is_cut |= not is_whole
            if is_whole or (samples and not read):
                read.add(run.id)
                jobs += len(samples)
                for sample in samples:
                    by_node.setdefault(sample.node_id, []).append(sample)
            if len(read) == runs:
                break
        else:
            is_cut |= latest.is_cut_short
        nodes = {id: node_stats(samples) for id, samples in by_node.items()}
        return WorkflowStats(workflow_id, len(read), is_cut, nodes)

    async def _samples_of(self, run_id: str, deadline: float) -> tuple[list[Sample], bool]:
        """A run's samples, and whether they are all of them."""
        # These replays are its own, so that they displace none that is in use.
        executions = Executions(self._index.client)
        if not (last := await executions.find(run_id)).is_closed:  # or it was erased meanwhile
            raise NotFoundError("It was reset, and is open again.")
        if last.id in self._samples:
            self._samples.move_to_end(last.id)
            return self._samples[last.id], True
        samples = []
        async for job in Run(executions, run_id).jobs(with_data=False):
            if job.status in ("completed", "failed") and not job.metadata.get("kept"):
                seconds = (job.execution_time_us or 0) / 1e6
                samples.append(
                    Sample(job.node_id, seconds, job.status == "failed", job.retry_count)
                )
            if len(samples) >= MAX_JOBS or time.monotonic() > deadline:
                return samples, False
        self._samples[last.id] = samples
        while sum(1 + len(each) for each in self._samples.values()) > 2 * MAX_JOBS:
            self._samples.popitem(last=False)
        return samples, True
