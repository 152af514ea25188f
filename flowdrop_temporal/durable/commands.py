"""The commands by which a run starts work, kept within Temporal's limits."""

import asyncio
import re
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, WorkflowAlreadyStartedError

from flowdrop_temporal.durable.messages import (
    CALL_ACTIVITY,
    JOB_ACTIVITY,
    MEMO_KEY,
    JobReply,
    JobRequest,
    Memo,
)
from flowdrop_temporal.durable.wire import pack, size, unpack
from flowdrop_temporal.graph.jobs import Failed, Outcome, RunInfo, Task
from flowdrop_temporal.limits import (
    MAX_INLINE_BYTES,
    STORED_ABOVE_BYTES,
    TEMPORALS_LIMIT_BYTES,
    too_large,
)

HEARTBEAT_TIMEOUT = timedelta(seconds=10)
LOST_WORKER_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30), maximum_attempts=20)
"""An activity returns its node's failures, so Temporal retries only when a worker is lost."""

TASK_BUDGET = 2_500_000
"""Bytes of payloads in one workflow task. At 4 MiB the server terminates the run."""


class Commands:
    def __init__(self, run: RunInfo) -> None:
        self.run = run
        self._task, self._spent = 0, 0
        self._turn = asyncio.Lock()

    async def execute(self, task: Task) -> Outcome:
        """Run a task as an activity. Nothing ever cancels it (INT-5)."""
        step, request = task.step, pack(JobRequest(self.run, task))
        if size(request) > self.run.max_bytes:
            message = too_large("its input", size(request), self.run.max_bytes)
            return Failed(message, "value_too_large")
        await self.make_room(request)
        try:
            reply = await workflow.execute_activity(
                CALL_ACTIVITY if task.calling else JOB_ACTIVITY,
                request,
                result_type=RawValue,
                summary=summary(step.label),
                task_queue=step.task_queue,
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                start_to_close_timeout=timedelta(seconds=step.timeout + 60),
                retry_policy=RetryPolicy(maximum_attempts=1)
                if step.at_most_once
                else LOST_WORKER_RETRIES,
            )
        except ActivityError as error:
            message = f"its worker was lost, so it may or may not have had effect: {error.cause}"
            return Failed(message, "worker_lost")
        return unpack(reply, JobReply).outcome

    async def start(
        self, type: str, id: str, argument: RawValue, label: str, memo: Memo | None = None
    ) -> asyncio.Future[RawValue] | None:
        """Start an interrupt or a sub-workflow. It outlives this execution, as the run may."""
        await self.make_room(argument)
        try:
            return await workflow.start_child_workflow(
                type,
                argument,
                id=id,
                result_type=RawValue,
                static_summary=summary(label),
                memo={MEMO_KEY: pack(memo)} if memo else None,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        except WorkflowAlreadyStartedError:  # by this run, before it was reset
            return None

    async def make_room(self, payload: RawValue, *, is_foreign: bool = False) -> None:
        """Wait, if need be, for a workflow task that has room for `payload`.

        It `is_foreign` if the blob store cannot tell that it is ours, as with any signal.
        """
        needed = size(payload)
        if self.run.max_bytes > MAX_INLINE_BYTES:
            needed = min(needed, TEMPORALS_LIMIT_BYTES if is_foreign else STORED_ABOVE_BYTES)
        async with self._turn:
            if self.spend(needed) > TASK_BUDGET:
                await workflow.sleep(0.001, summary="Make room in the workflow task")
                self.spend(needed)

    def spend(self, count: int) -> int:
        """Count bytes towards the current workflow task, and return its total."""
        task = workflow.info().get_current_history_length()
        self._spent = count + (self._spent if task == self._task else 0)
        self._task = task
        return self._spent


def summary(label: str) -> str:
    """Temporal's UI reads a summary as one short line of Markdown."""
    line = " ".join(label[:60].encode(errors="replace").decode().split())
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", line)
