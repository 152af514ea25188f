"""The fast path: one activity runs a stretch of pure jobs, as a round trip costs more than they do.

A workflow task holds one short burst as a local activity. More pure work goes on in ordinary
activities, and between any two bursts INT-5 holds as it does between jobs.
"""

import dataclasses

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError, TimeoutType

from flowdrop_temporal.engine import preview
from flowdrop_temporal.engine.catching_up import Ran
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Restart
from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.protocol.activities import BurstReply, BurstRequest
from flowdrop_temporal.protocol.names import BURST_ACTIVITY
from flowdrop_temporal.protocol.payloads import size
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.run.local_activities import LocalActivities
from flowdrop_temporal.workflows.run.shared_plans import without_children

LOCAL_SECONDS = 0.045
ORDINARY_SECONDS = 0.25
MAX_REQUEST_BYTES = 1_000_000


class Bursts:
    """Runs pure tasks in bursts, and chooses between a local activity and an ordinary one."""

    def __init__(self, engine: Engine, commands: Commands, local: LocalActivities) -> None:
        self._engine, self._commands, self._local = engine, commands, local
        self._in_flight = 0
        self.may_take_over = Change.TAKING_OVER in engine.state.changes

    async def run(self, task: Task) -> Ran:
        """The outcomes of `task`, and of the pure tasks that a copy of the engine went on to."""
        self._in_flight += 1
        ran = await self._run(task)
        self._in_flight -= 1
        return ran

    async def _run(self, task: Task) -> Ran:
        # The check of a call's address is followed by a wait, and never by more pure work.
        is_check = task.node.pure_around_call and not task.answered
        is_local = self._local.claim("check of an address" if is_check else "burst")
        request = BurstRequest(self._commands.run, task)
        # If another burst ends first, the tasks that this one previewed have to run a second time.
        is_preview_useless = is_check or (not is_local and self._in_flight > 1)
        if not is_preview_useless and preview.has_pure_work_after(self._engine, task):
            request = dataclasses.replace(
                request,
                seconds=LOCAL_SECONDS if is_local else ORDINARY_SECONDS,
                plan=without_children(self._engine.topology.plan),
                state=preview.light_copy(self._engine),
                # Until its loops have grown long, a run keeps the result of each job.
                takes_over=self.may_take_over and self._engine.state.earlier is None,
            )
        began = workflow.time()
        if size(argument := self._commands.lists.request(request)) <= MAX_REQUEST_BYTES:
            try:
                raw = await (self._locally if is_local else self._remotely)(task, argument)
                reply = self._commands.lists.reply(raw, BurstReply, task, request.run)
                return Ran(reply.outcomes, reply.reached)
            except FailureError as error:
                # The worker was lost or the job is slow. Run alone, the job has its own retries and
                # timeout.
                if getattr(error.cause, "type", None) is TimeoutType.HEARTBEAT:
                    self._engine.restarted(Restart(task.job_id, began, workflow.time()))
        return Ran([await self._commands.execute(task)])

    async def _locally(self, task: Task, argument: RawValue) -> RawValue:
        return await self._local.run(BURST_ACTIVITY, argument, task.node.label)

    async def _remotely(self, task: Task, argument: RawValue) -> RawValue:
        return await self._commands.run_pure(BURST_ACTIVITY, argument, f"{task.node.label}, and on")
