"""Children that Temporal cancels when their parent closes, and so learn of a terminate."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.protocol.lines import Guard, LineGuard
from flowdrop_temporal.protocol.names import (
    GUARD_WORKFLOW,
    LINE_GUARD_WORKFLOW,
    RESTORE_LINE_ACTIVITY,
)
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.commands import LOST_WORKER_RETRIES
from flowdrop_temporal.workflows.common.signals import (
    SignalReceiver,
    despite_cancel,
    is_cancelled,
    tell,
    until,
)


@workflow.defn(name=GUARD_WORKFLOW, sandboxed=False)
class GuardWorkflow(SignalReceiver):
    """Tells a line when its parent, an execution of a run that holds a place, has closed."""

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._watch(raw, unpack(raw, Guard).line))
        return pack(None)

    async def _watch(self, guard: RawValue, line: str) -> None:
        if await tell(line, "guarded", guard):
            await until(is_cancelled)
            await tell(line, "unguarded", guard)


@workflow.defn(name=LINE_GUARD_WORKFLOW, sandboxed=False)
class LineGuardWorkflow(SignalReceiver):
    """Brings its parent, an execution of a line, back if that is terminated."""

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await despite_cancel(self._watch(unpack(raw, LineGuard)))
        return pack(None)

    async def _watch(self, guard: LineGuard) -> None:
        await until(is_cancelled)
        await workflow.execute_activity(
            RESTORE_LINE_ACTIVITY,
            pack(guard),
            start_to_close_timeout=timedelta(minutes=1),
            retry_policy=LOST_WORKER_RETRIES,
        )
