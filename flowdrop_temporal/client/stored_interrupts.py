"""Reads interrupts from their own Temporal workflows, which needs neither the run nor a worker."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc, votes
from flowdrop_temporal.client.signal_once import signalling_once
from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.core.errors import FlowDropError, NotFoundError
from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.engine.report import PublishedInterrupt, published
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.votes import Tally, Voter
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW
from flowdrop_temporal.protocol.interrupts import Extension, InterruptInput, InterruptResult
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    INTERRUPT_WORKFLOWS,
    MEMO_KEY,
    RUN_WORKFLOW,
    VOTES_MEMO_KEY,
)
from flowdrop_temporal.protocol.payloads import unpack_known


@dataclass(frozen=True)
class StoredInterrupt:
    """An interrupt as the server has it."""

    argument: InterruptInput
    is_pending: bool
    tally: Tally | None = None  # of a prompt that has a panel
    confirmed_votes: int = 0  # how many of those votes the run has been told of
    verdict: Verdict | None = None

    def published(self) -> PublishedInterrupt:
        run, verdict = self.argument.run, self.verdict
        decisions = self.tally.decisions() if self.tally and not verdict else []
        interrupt = replace(self.argument.interrupt, verdict=verdict, decisions=decisions)
        return published(interrupt, run.run_id, run.workflow_id)

    def refusal(self, at: float, voter: Voter | None = None) -> FlowDropError | None:
        """Why an answer at this time, and from this person, would not count."""
        if self.verdict:
            return votes.already(self.verdict)
        if self.argument.interrupt.is_overdue(at):
            return votes.not_pending("expired")
        if voter and self.tally and (why := self.tally.refusal(voter, at)):
            return votes.refused(why, self.tally)
        return None

    def asks(self, voter: Voter) -> bool:
        """Whether the person is one of those whom it asks, now or once it escalates."""
        return not self.tally or self.tally.panel.includes(voter, is_escalated=True)


class StoredInterrupts:
    """Reads and signals the workflows of interrupts."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def load(self, id: str) -> StoredInterrupt:
        if (stored := await self.without_verdict(id)).is_pending:
            return stored
        result = await self.result(id)
        return replace(stored, verdict=result.verdict if result else _cancelled(id))

    async def signal(
        self, id: str, name: str, *message: object, once: bool = False, sender: str = ""
    ) -> None:
        """With `once`, the server stores only the first signal of this name and `sender`."""
        client = signalling_once(self._client, sender) if once else self._client
        handle = rpc.handle(client, INTERRUPT_PREFIX + id)
        with suppress(NotFoundError), rpc.translated("closed meanwhile, as its result will show"):
            await handle.signal(name, args=message, rpc_timeout=rpc.TIMEOUT)

    async def result(self, id: str) -> InterruptResult | None:
        """The result of the interrupt's workflow, or None if no worker finishes it soon."""
        try:
            async with asyncio.timeout(rpc.WORKER_PATIENCE.total_seconds()):
                with rpc.translated():
                    return unpack_known(await rpc.result(self.handle(id)), InterruptResult)
        except TimeoutError:
            return None
        except WorkflowFailureError:  # the interrupt's workflow was terminated
            return InterruptResult(_cancelled(id))

    def handle(self, id: str, execution: str | None = None) -> rpc.Handle:
        return rpc.handle(self._client, INTERRUPT_PREFIX + id, execution)

    async def without_verdict(self, id: str) -> StoredInterrupt:
        """This never waits for a worker."""
        missing = f"There is no interrupt {id!r}."
        description = await rpc.describe(self.handle(id), INTERRUPT_WORKFLOWS, missing)
        while description.status == WorkflowExecutionStatus.CONTINUED_AS_NEW:  # just now
            description = await rpc.describe(self.handle(id), INTERRUPT_WORKFLOWS, missing)
        execution = self.handle(id, description.run_id)
        argument = await rpc.argument(self._client, execution, InterruptInput)
        if raw := await description.memo_value(MEMO_KEY, None, type_hint=RawValue):
            argument.interrupt.extend(unpack_known(raw, Extension).until)
        is_pending = not description.close_time
        if is_pending and not await self._is_open(argument.run.run_id):
            # The run has closed, so the interrupt is about to close too, or was left open by a
            # terminate.
            await self.signal(id, "cancel", once=True)
            if description.workflow_type == CALLBACK_WORKFLOW:
                await SleepingInterrupts(self._client).wake(id)
            is_pending = False
        if description.workflow_type != APPROVAL_WORKFLOW:
            return StoredInterrupt(argument, is_pending)
        tally = await votes.stored_tally(self._client, execution, argument)
        raw = await description.memo_value(VOTES_MEMO_KEY, None, type_hint=RawValue)
        return StoredInterrupt(argument, is_pending, tally, unpack_known(raw, int) if raw else 0)

    async def _is_open(self, run_id: RunId) -> bool:
        try:
            run = await rpc.describe(rpc.handle(self._client, run_id), (RUN_WORKFLOW,), "gone")
        except NotFoundError:
            return False
        return run.close_time is None


def _cancelled(id: str) -> Verdict:
    return Verdict(InterruptId(id), "cancelled", time.time())
