"""The interrupt of a `temporal_workflow`, which runs one of the team's own workflows."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.usage import without_usage
from flowdrop_temporal.jobs.waits.base import TeamCall
from flowdrop_temporal.jobs.waits.team_workflow import BRIDGE_WORKFLOW, TeamWorkflowWait
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.workflows.common.signals import despite_cancel
from flowdrop_temporal.workflows.common.team_calls import outcome_of, retries, weigh
from flowdrop_temporal.workflows.interrupt import InterruptWorkflow


@workflow.defn(name=BRIDGE_WORKFLOW, sandboxed=False)
class BridgeWorkflow(InterruptWorkflow):
    """The parent of the team's workflow. The run cannot be that, since it may continue as new."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self.decide())

    async def wait(self) -> None:
        waiting = self.interrupt.waiting
        assert isinstance(waiting, TeamWorkflowWait) and waiting.context
        child = asyncio.create_task(self._child(waiting.context))
        await super().wait()
        child.cancel()  # this cancels the team's workflow, unless that has ended
        await workflow.wait([child])

    async def _child(self, call: TeamCall) -> None:
        weight = weigh(call["args"])
        outcome = weight if isinstance(weight, Failed) else await self._execute(call)
        if not self.result:
            self.resolve(Answer(self.interrupt.id, workflow.time(), without_usage(outcome)))

    async def _execute(self, call: TeamCall) -> Completed | Failed:
        running = workflow.execute_child_workflow(
            call["name"],
            args=call["args"],
            id=call["id"],
            result_type=RawValue,
            task_queue=call["task_queue"],
            execution_timeout=timedelta(seconds=call["timeout"]),
            retry_policy=retries(call),
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
        return await outcome_of(running, self.run_info.max_bytes)
