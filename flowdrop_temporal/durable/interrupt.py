"""An interrupt that can be answered is a small workflow, whose id is made from its UUID.

A callback knows nothing but that UUID. This gives it a consistent lookup, one arbiter for every
race between answers, expiry and cancellation, and a place that keeps an answer while all workers
are down. Calls and prompts have different workflow types, so the inbox lists prompts alone.
"""

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.durable.messages import (
    CALLBACK_WORKFLOW,
    PROMPT_WORKFLOW,
    Answer,
    Ruling,
    Ticket,
)
from flowdrop_temporal.durable.signals import despite_cancel, is_cancelled, received, tell, until
from flowdrop_temporal.durable.wire import pack, unpack
from flowdrop_temporal.graph.jobs import InterruptStatus, Verdict

BACKSTOP = 60
"""Seconds past its deadline at which an interrupt expires by itself, if its run has not said so."""


class Arbiter:
    def __init__(self, ticket: RawValue) -> None:
        self._ticket = unpack(ticket, Ticket)
        self._ruling: Ruling | None = None

    @workflow.signal
    def answer(self, raw: RawValue) -> None:
        """The first answer that was received in time wins, however late a worker sees it."""
        interrupt, answer = self._ticket.interrupt, received(raw, Answer)
        if answer and not self._ruling and not interrupt.is_overdue(answer.at):
            verdict = Verdict(interrupt.id, "resolved", answer.at, answer.value, answer.by)
            self._ruling = Ruling(verdict, winner=answer.id)

    @workflow.signal
    def expire(self) -> None:
        self._close("expired")

    @workflow.signal
    def cancel(self) -> None:
        self._close("cancelled")

    @workflow.signal
    def ping(self) -> None:
        """Does nothing, but fails for the sender if this workflow is gone."""

    async def _decide(self) -> RawValue:
        interrupt = self._ticket.interrupt
        backstop = interrupt.expires_at and interrupt.expires_at + BACKSTOP
        await until(lambda: self._ruling or is_cancelled(), deadline=backstop)
        ruling = self._close("cancelled" if is_cancelled() else "expired")

        # The winner learns from our result that it won, so the run must have the answer first.
        if not await tell(self._ticket.run.run_id, "verdict", pack(ruling.verdict)):
            ruling = Ruling(Verdict(interrupt.id, "cancelled", workflow.time()))
        return pack(ruling)

    def _close(self, status: InterruptStatus) -> Ruling:
        if not self._ruling:
            self._ruling = Ruling(Verdict(self._ticket.interrupt.id, status, workflow.time()))
        return self._ruling


@workflow.defn(name=CALLBACK_WORKFLOW, sandboxed=False)
class CallbackWorkflow(Arbiter):
    @workflow.init
    def __init__(self, ticket: RawValue) -> None:
        super().__init__(ticket)

    @workflow.run
    async def run(self, ticket: RawValue) -> RawValue:
        return await despite_cancel(self._decide())


@workflow.defn(name=PROMPT_WORKFLOW, sandboxed=False)
class PromptWorkflow(Arbiter):
    @workflow.init
    def __init__(self, ticket: RawValue) -> None:
        super().__init__(ticket)

    @workflow.run
    async def run(self, ticket: RawValue) -> RawValue:
        return await despite_cancel(self._decide())
