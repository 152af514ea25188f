"""Runs many items of a `map` in one activity, if its sub-workflow is pure.

Each item gets an engine of its own, so it gives what its run would. A batch ends before an item
that fails, waits or is too long. The map starts a run for that one, where it can be read.
"""

import time
from dataclasses import replace

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.report import result, to_parent
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.jobs.children import ChildReport, item_id
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.protocol.children import BatchRequest
from flowdrop_temporal.worker.burst_runner import BURST_BYTES
from flowdrop_temporal.workflows.run.shared_plans import shared


class ItemBatch:
    """The `PureWork` of one batch."""

    def __init__(self, request: BatchRequest) -> None:
        self._request, self._topology = request, shared(request.launch.plan)
        self.reports: list[ChildReport] = []
        self.is_stuck = False  # the item after those that are reported needs a run of its own
        self._bytes = 0
        self._begin_item()

    def first(self) -> Task | None:
        return self._next_task()

    def after(self, task: Task, outcome: Outcome, count: int, *, is_last: bool) -> Task | None:
        self._engine.finish(task.job_id, outcome)
        self._engine.journal.clear()
        self._item_bytes += count
        is_open = task.job_id in self._engine.state.jobs  # it waits, calls or is retried
        # Only a run checks the size of a job's inputs.
        self.is_stuck = is_open or self._item_bytes > min(BURST_BYTES, self.run.max_bytes)
        return None if self.is_stuck else self._next_task()

    def _next_task(self) -> Task | None:
        while not (task := self._engine.next_task()):
            if not self._report_item() or len(self.reports) == len(self._request.items):
                return None
            self._begin_item()
        return task

    def _begin_item(self) -> None:
        request, launch, run = self._request, self._request.launch, self._request.run
        inputs, message = request.items[len(self.reports)]
        index = request.first_index + len(self.reports)
        self.run = replace(
            run,
            run_id=item_id(run.run_id, index),
            key=key_under(run.key, str(index)),
            launch_key=run.launch_key and key_under(run.launch_key, str(index)),
        )
        state = State(launch.version, time.time(), inputs, message, changes=launch.changes)
        self._engine, self._item_bytes = Engine(self._topology, state, time.time), 0

    def _report_item(self) -> bool:
        """Add the report of the item, which has no task left. Return False if it is not added."""
        self._engine.settle()
        ended = result(self.run.run_id, self._topology.plan, self._engine.state)
        report = to_parent(ended, self.run.max_bytes) if ended.status == "completed" else None
        if not report or report.status != "completed":
            self.is_stuck = True
            return False
        report = replace(report, usage=self._engine.state.usage)
        self._bytes += len(dumps(report))
        if is_added := self._bytes <= BURST_BYTES:
            self.reports.append(report)
        return is_added
