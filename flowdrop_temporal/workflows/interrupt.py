"""An interrupt that can be answered is a small workflow, whose id is made from its UUID.

A callback knows nothing but that UUID. The workflow gives it a consistent lookup, one place that
decides every race between answers, expiry and cancellation, and a place that keeps an answer while
all workers are down. Prompts have a workflow type of their own, so the inbox can list them alone.
"""

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.jobs.verdicts import InterruptStatus, Verdict
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.jobs.waits.prompt import PROMPT_WORKFLOW
from flowdrop_temporal.protocol.interrupts import (
    RUN_HAS_VERDICT,
    RUN_IS_GONE,
    Answer,
    Extension,
    InterruptInput,
    InterruptResult,
)
from flowdrop_temporal.protocol.names import MEMO_KEY
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.common.history_room import SMALL_BYTES, ReportingWorkflow
from flowdrop_temporal.workflows.common.signals import (
    despite_cancel,
    is_cancelled,
    signal,
    tell,
    until,
)

BACKSTOP = 60
"""Seconds past its deadline at which an interrupt expires by itself, if its run has not said so."""


class InterruptWorkflow(ReportingWorkflow):
    """The base of the interrupts' workflows: it reaches one verdict, and sends that to the run."""

    def __init__(self, raw: RawValue) -> None:
        argument = unpack(raw, InterruptInput)
        self.interrupt, self.run_info = argument.interrupt, argument.run
        self._is_paced = argument.is_paced
        self.result: InterruptResult | None = None
        self.extension: Extension | None = None  # an extension that the run has not been told of

    @signal(Answer)
    def answer(self, answer: Answer) -> None:
        """The first answer that was received in time wins, however late a worker sees it."""
        if not self.result and not self.interrupt.is_overdue(answer.at):
            self.resolve(answer)

    @signal(float)
    def expire(self, deadline: float) -> None:
        """Expire when the run's timer has fired, unless `deadline` has been extended since."""
        if deadline >= (self.interrupt.expires_at or 0):
            self.close("expired")

    @signal()
    def cancel(self) -> None:
        self.is_unwanted = True
        self.close("cancelled")

    @signal(Extension)
    def extend(self, asked: Extension) -> None:
        deadline = self.interrupt.expires_at
        if deadline and asked.at <= deadline < asked.until and not self.result:
            self.interrupt.extend(asked.until)
            self.extension = asked

    @property
    def backstop(self) -> float | None:
        return self.interrupt.expires_at and self.interrupt.expires_at + BACKSTOP

    async def wait(self) -> None:
        """Wait until the interrupt has a result, and pass extensions on to the run meanwhile."""
        while not self.result:
            await until(
                lambda: self.result or self.extension or is_cancelled(), deadline=self.backstop
            )
            if self.extension and not self.result:
                await self.pass_on_extension()
            else:
                self.close("cancelled" if is_cancelled() else "expired")

    async def pass_on_extension(self) -> None:
        extension, self.extension = pack(self.extension), None
        workflow.upsert_memo({MEMO_KEY: extension})  # clients read the deadline from the memo
        await tell(self.run_info.run_id, "extended", extension)

    async def decide(self) -> RawValue:
        """Wait for the verdict, send it to the run, and return this workflow's result."""
        await self.wait()
        assert self.result
        run_id, verdict = self.run_info.run_id, pack(self.result.verdict)
        has_room = await self._has_room(verdict)
        # A sender learns from this result that its answer won, so the run must have the answer
        # first.
        if has_room and await self.report_to(run_id, "verdict", verdict):
            return pack(self.result)
        await self.orphaned()
        cancelled = Verdict(self.interrupt.id, "cancelled", workflow.time())
        if not has_room:
            await self.report_to(run_id, "verdict", pack(cancelled))
        return pack(InterruptResult(cancelled))

    async def _has_room(self, verdict: RawValue) -> bool:
        """Whether the run has room for the verdict twice: as a signal, and as a child's result."""
        if self._is_paced and size(verdict) > SMALL_BYTES and workflow.patched("ask-for-room"):
            return await self.has_room_in(self.run_info.run_id, verdict, copies=2)
        return True

    async def orphaned(self) -> None:
        """Called if the verdict cannot reach the run, which was terminated or is ending."""

    def resolve(self, answer: Answer) -> None:
        self.result = InterruptResult(answer.verdict_on(self.interrupt.id), winner=answer.id)

    def close(self, status: InterruptStatus) -> None:
        self.result = self.result or InterruptResult(
            Verdict(self.interrupt.id, status, workflow.time())
        )


@workflow.defn(name=CALLBACK_WORKFLOW, sandboxed=False)
class CallbackWorkflow(InterruptWorkflow):
    """The interrupt of a call-and-wait. It sleeps at first: see `client.sleeping_interrupts`."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)
        self._is_known_to_run = workflow.info().parent is not None

    @signal()
    def called(self) -> None:
        self._is_known_to_run = True

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self._wake())

    async def _wake(self) -> RawValue:
        early, run_id = self.result, self.run_info.run_id
        # If the workflow task that started this was lost, its repeat may have started another
        # interrupt. A worker of 0.1.0 does not ask, hence the patch.
        may_be_spare = not (early or self._is_known_to_run) and workflow.patched("ask-if-spare")
        if may_be_spare and not await tell(run_id, "cancel_if_spare", pack(self.interrupt.id)):
            self.close("cancelled")
        if not (early and early.winner and size(pack(early.verdict)) <= SMALL_BYTES):
            return await self.decide()
        if workflow.cancellation_reason() == RUN_HAS_VERDICT:
            return pack(early)
        decided = await self.decide()
        # The run may have ended because it has had this answer from its sender.
        return decided if workflow.cancellation_reason() == RUN_IS_GONE else pack(early)


@workflow.defn(name=PROMPT_WORKFLOW, sandboxed=False)
class PromptWorkflow(InterruptWorkflow):
    """The interrupt of a question for a person."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self.decide())
