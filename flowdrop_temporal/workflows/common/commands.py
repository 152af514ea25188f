"""The commands by which a run starts work, kept within Temporal's limits."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, TimeoutType, WorkflowAlreadyStartedError

from flowdrop_temporal.core.ids import JobId
from flowdrop_temporal.core.limits import (
    MAX_INLINE_BYTES,
    STORED_ABOVE_BYTES,
    TEMPORALS_LIMIT_BYTES,
    too_large,
)
from flowdrop_temporal.core.stored import NewerReleaseError
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.tasks import Outcome, RunInfo, Task
from flowdrop_temporal.protocol.activities import JobReply, JobRequest
from flowdrop_temporal.protocol.listing import first_memo, search_attributes
from flowdrop_temporal.protocol.lists import LISTS_UNAVAILABLE
from flowdrop_temporal.protocol.names import CALL_ACTIVITY, JOB_ACTIVITY, MEMO_KEY, summary
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.history import History
from flowdrop_temporal.workflows.common.run_lists import RunLists
from flowdrop_temporal.workflows.common.signals import until

HEARTBEAT_TIMEOUT = timedelta(seconds=10)
LOST_WORKER_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=20)
"""An activity returns its node's failures, so Temporal retries only when a worker is lost."""

ONCE = RetryPolicy(maximum_attempts=1)

FIRST_PATIENCE, LONGEST_PATIENCE = timedelta(minutes=1), timedelta(hours=1)
"""How long a job waits for a worker on its node's own queue before it is sent again.

Between two such waits, the run can give up on the job and end.
"""

_UNREAD = (NewerReleaseError.__name__, "ValidationError", LISTS_UNAVAILABLE)
"""The error types of a worker that cannot read a job. The job's node has not run then."""

LONGEST_PAUSE = 300
"""The most seconds before a job that a worker could not read is sent again."""

TASK_BUDGET = 2_500_000
"""Bytes of payloads in one workflow task. At 4 MiB the server terminates the run."""


class Commands:
    """Starts activities and child workflows, and spreads large payloads over workflow tasks."""

    def __init__(
        self,
        run: RunInfo,
        is_ending: Callable[[], object] = lambda: False,
        when_orphaned: Callable[[], None] = lambda: None,
        lists: RunLists | None = None,
    ) -> None:
        self.run, self._is_ending, self._when_orphaned = run, is_ending, when_orphaned
        self.history = History()
        self.lists = lists or RunLists()
        self._task, self._spent = 0, 0
        self._lock = asyncio.Lock()
        # Each repeat of a job stores its request again, and no continue-as-new can come between.
        self.may_repeat: Callable[[], bool] = lambda: True
        self.grant_room: Callable[[JobId, int], bool] = lambda _id, _count: True

    async def execute(self, task: Task, ask_above: int | None = None) -> Outcome:
        """Run a task as an activity. Nothing ever cancels that activity (INT-5)."""
        node, job = task.node, JobRequest(self.run, task, ask_above)
        request = self.lists.request(job)
        if size(request) > self.run.max_bytes and self.run.shares_lists:
            request = min(request, self.lists.request_alone(job), key=size)
        if size(request) > self.run.max_bytes:
            message = too_large("its input", size(request), self.run.max_bytes)
            return Failed(message, "value_too_large")
        patience, pause = FIRST_PATIENCE, 1
        while True:
            try:
                raw = await self._schedule(task, request, patience)
                reply = self.lists.reply(raw, JobReply, task, self.run)
                if reply.is_orphan:
                    self._when_orphaned()
                return reply.outcome
            except ActivityError as error:
                kind = getattr(error.cause, "type", None)
                if kind == LISTS_UNAVAILABLE and (alone := self._alone_if_it_fits(job)):
                    request = alone
                elif kind in _UNREAD:
                    deadline, pause = workflow.time() + pause, min(2 * pause, LONGEST_PAUSE)
                    await until(self._is_ending, deadline=deadline, summary="Wait for an upgrade")
                elif kind is not TimeoutType.SCHEDULE_TO_START:
                    message = "its worker was lost, so it may or may not have had effect"
                    return Failed(f"{message}: {error.cause}", "worker_lost")
            if self._is_ending() or not self.may_repeat():
                queue = node.task_queue or workflow.info().task_queue
                return Failed(f"no worker took it from the queue {queue}", "no_worker")
            patience = min(2 * patience, LONGEST_PATIENCE)

    def _alone_if_it_fits(self, job: JobRequest) -> RawValue | None:
        """The request with its lists in it, for a worker that could not query the run for them."""
        count = size(request := self.lists.request_alone(job))
        fits = count <= self.run.max_bytes and self.grant_room(job.task.job_id, count)
        return request if fits else None

    async def _schedule(self, task: Task, request: RawValue, patience: timedelta) -> RawValue:
        await self.make_room(size(request))
        node = task.node
        reply: RawValue = await workflow.execute_activity(
            CALL_ACTIVITY if task.calling else JOB_ACTIVITY,
            request,
            result_type=RawValue,
            summary=summary(node.label),
            task_queue=node.task_queue,
            schedule_to_start_timeout=patience if node.task_queue else None,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            start_to_close_timeout=timedelta(seconds=node.timeout + 60),
            retry_policy=ONCE if node.at_most_once else LOST_WORKER_RETRIES,
        )
        return reply

    async def run_pure(self, activity: str, argument: RawValue, label: str) -> RawValue:
        """Run a burst or a batch, once. If that fails, the caller runs its first task alone."""
        await self.make_room(size(argument))
        reply: RawValue = await workflow.execute_activity(
            activity,
            argument,
            result_type=RawValue,
            summary=summary(label),
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            start_to_close_timeout=timedelta(minutes=10),  # it may have to wait for its turn
            retry_policy=ONCE,
        )
        return reply

    async def start(
        self, type: str, id: str, argument: RawValue, label: str, launch: Launch | None = None
    ) -> asyncio.Future[RawValue] | None:
        """Start a child workflow that outlives this execution. Return None if its id is taken.

        A run or a map is listed by the workflow, the version and the labels of its `launch`.
        """
        await self.make_room(size(argument))
        try:
            return await workflow.start_child_workflow(
                type,
                argument,
                id=id,
                result_type=RawValue,
                static_summary=summary(label),
                memo={MEMO_KEY: pack(first_memo(launch))} if launch else None,
                search_attributes=search_attributes(launch) if launch else None,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        except WorkflowAlreadyStartedError:  # this run started it before being reset
            return None

    def stored_size(self, count: int, *, is_foreign: bool = False) -> int:
        """The most that a payload of `count` bytes adds to the history.

        A payload `is_foreign` if the blob store cannot tell that it is ours, as with any signal.
        """
        if self.run.max_bytes > MAX_INLINE_BYTES:
            return min(count, TEMPORALS_LIMIT_BYTES if is_foreign else STORED_ABOVE_BYTES)
        return count

    async def make_room(self, count: int, *, is_foreign: bool = False) -> None:
        """Wait, if need be, for a workflow task that has room for a payload of `count` bytes."""
        needed = self.stored_size(count, is_foreign=is_foreign)
        async with self._lock:
            if self.spend(needed) > TASK_BUDGET:
                await workflow.sleep(0.001, summary="Make room in the workflow task")
                self.spend(needed)

    def spend(self, count: int) -> int:
        """Count bytes towards the current workflow task, and return its total."""
        task = self.history.now().length
        self._spent = count + (self._spent if task == self._task else 0)
        self._task = task
        return self._spent
