"""Answers and extends interrupts. A worker is needed only to confirm that."""

import asyncio
import dataclasses
import time
import uuid
from contextlib import AbstractContextManager

from temporalio.client import Client

from flowdrop_temporal.client import rpc, votes
from flowdrop_temporal.client.launches import message_limit
from flowdrop_temporal.client.mailboxes import Mailboxes
from flowdrop_temporal.client.sleeping_interrupts import SleepingInterrupts
from flowdrop_temporal.client.stored_interrupts import StoredInterrupt, StoredInterrupts
from flowdrop_temporal.core.errors import ConflictError, InputError, TooLargeError
from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.limits import MAX_WAIT, too_large
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.core.values import Json, NotJsonError, check
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.jobs.votes import Vote, Voter
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.protocol.events import Delivery, mailbox_id
from flowdrop_temporal.protocol.interrupts import (
    RUN_HAS_VERDICT,
    RUN_IS_GONE,
    Answer,
    Extension,
    InterruptInput,
)
from flowdrop_temporal.protocol.names import INTERRUPT_WORKFLOWS
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.telemetry import traces

ROOM_FOR_THE_JOB = 20_000
"""Bytes that an answer must leave free, as it goes to its node in one message with the job."""

LONGEST_BUFFERING = 10
"""Seconds for which the server may keep a signal out of a history: the timeout of a workflow task.

Until a vote is in the history, nobody can tell whether another has come before it.
"""

NO_EXTENSION_ABOVE_EVENTS = 40_000
"""An extension adds about 12 events to a history, and Temporal terminates one at 51,200."""


class Interrupts:
    """Acts on each interrupt through its own Temporal workflow, without querying the run."""

    def __init__(self, client: Client) -> None:
        self._client, self._mailboxes = client, Mailboxes(client)
        self._stored, self._sleeping = StoredInterrupts(client), SleepingInterrupts(client)

    async def answer(
        self, id: InterruptId, value: Json, voter: Voter, via: str, comment: str | None
    ) -> bool:
        """Answer a prompt, or vote on one that has a panel."""
        vote = Vote(str(uuid.uuid4()), time.time(), value, voter, via, comment)
        answer = Answer(vote.id, vote.at, value, voter.name)
        if comment:
            answer = dataclasses.replace(answer, decision=vote.decision())
        await self._check(stored := await self._stored.load(id), answer, voter)
        with _span(stored):
            return await (self._vote(stored, vote) if stored.tally else self._answer(id, answer))

    async def callback(self, id: InterruptId, value: Json, by: str | None) -> bool:
        answer = Answer(str(uuid.uuid4()), time.time(), value, by)
        asleep = await self._sleeping.find(id)
        stored = StoredInterrupt(asleep, is_pending=True) if asleep else await self._stored.load(id)
        await self._check(stored, answer, voter=None)
        with _span(stored):
            return await self._answer(id, answer, asleep)

    async def _check(self, stored: StoredInterrupt, answer: Answer, voter: Voter | None) -> None:
        """Refuse an answer that cannot count. A callback has no `voter`."""
        argument, waiting = stored.argument, stored.argument.interrupt.waiting
        if waiting.answered_by != ("person" if voter else "callback"):  # INT-19
            whom = "a person" if voter else "a callback"
            raise ConflictError(
                f"The interrupt does not wait for {whom}.", code="WRONG_INTERRUPT_TYPE"
            )
        if refusal := stored.refusal(answer.at, voter):
            raise refusal
        reserved = argument.reserved + (size(pack(stored.tally)) if stored.tally else 0)
        _check_answer(answer, min(argument.run.max_bytes, message_limit(self._client)), reserved)
        schema = waiting.shown().schema
        if schema and (wrong := await asyncio.to_thread(violations, schema, answer.value)):
            faults = "; ".join(violation.message for violation in wrong[:5])
            problems = [violation.problem() for violation in wrong[:5]]
            raise InputError(f"The answer {faults}.", code="INVALID_ANSWER", problems=problems)

    async def _answer(
        self, id: InterruptId, answer: Answer, asleep: InterruptInput | None = None
    ) -> bool:
        # The first answer in time wins, so the server need store no other.
        await self._stored.signal(id, "answer", pack(answer := _traced(answer)), once=True)
        known = await self._sleeping.hand_over(asleep, answer) if asleep else ""
        if not (result := await self._stored.result(id)):
            if known == RUN_IS_GONE:
                raise votes.not_pending("cancelled")
            return False
        if result.winner != answer.id and known != RUN_HAS_VERDICT:
            raise votes.already(result.verdict)
        return True

    async def _vote(self, stored: StoredInterrupt, vote: Vote) -> bool:
        """Store the vote, and wait until the run has it. Return False if no worker does that."""
        assert stored.tally
        id, panel = stored.argument.interrupt.id, stored.tally.panel
        voter = votes.as_stored(vote.voter, panel)
        message = pack(dataclasses.replace(vote, voter=voter, traceparent=traces.traceparent()))
        # Only a person's first vote counts, so the server need store no other.
        sender = voter.identity if panel.required > 1 else ""
        await self._stored.signal(id, "vote", message, once=True, sender=sender)

        pause, give_up = 0.02, time.time() + rpc.WORKER_PATIENCE.total_seconds()
        while True:
            stored = await self._stored.load(id)
            assert stored.tally
            known = len(stored.verdict.decisions) if stored.verdict else 0
            counted = [each.id for each in stored.tally.votes]
            if vote.id in counted[: max(known, stored.confirmed_votes)]:
                return True
            is_counted = vote.id in counted
            if (stored.verdict or not is_counted) and (refusal := stored.refusal(vote.at, voter)):
                raise refusal
            if time.time() > give_up + (0 if is_counted else LONGEST_BUFFERING):
                return False
            await asyncio.sleep(pause := min(pause * 1.5, 0.5))

    async def extend(self, id: InterruptId, until: float) -> bool:
        extension = Extension(id, time.time(), until)
        stored = await self._stored.load(id)
        deadline = stored.argument.interrupt.expires_at
        if refusal := stored.refusal(extension.at):
            raise refusal
        if deadline is None:
            raise ConflictError("The interrupt has no deadline.", code="NO_DEADLINE")
        if not deadline < until <= extension.at + MAX_WAIT:
            raise InputError(
                f"The new deadline must be after {iso(deadline)}, and within 10 years."
            )
        described = await rpc.describe(self._stored.handle(id), INTERRUPT_WORKFLOWS, id)
        if described.history_length > NO_EXTENSION_ABOVE_EVENTS:
            message = f"The deadline has been moved too often, and stays at {iso(deadline)}."
            raise ConflictError(message, code="TOO_MANY_EXTENSIONS")
        if described.workflow_type == CALLBACK_WORKFLOW:
            await self._sleeping.extend(stored.argument, extension, described.task_queue)
        else:
            await self._stored.signal(id, "extend", pack(extension))
        while time.time() < extension.at + rpc.WORKER_PATIENCE.total_seconds():
            stored = await self._stored.load(id)
            if stored.argument.interrupt.expires_at != deadline:
                return True
            if stored.verdict:
                raise votes.already(stored.verdict)
            await asyncio.sleep(0.05)
        return False

    async def deliver(
        self, key: str, delivery: Delivery, task_queue: str, *, has_own_id: bool
    ) -> None:
        if not (isinstance(key, str) and 0 < len(key) <= 1000 and len(delivery.answer.id) <= 255):
            raise InputError("An event's key has 1 to 1,000 characters, and its id up to 255.")
        _check_answer(delivery.answer, message_limit(self._client))
        with traces.span("deliver", {}), rpc.translated():
            traced = dataclasses.replace(delivery, answer=_traced(delivery.answer))
            await self._mailboxes.deliver(
                mailbox_id(key), traced, task_queue, has_own_id=has_own_id
            )


def _span(stored: StoredInterrupt) -> AbstractContextManager[object]:
    interrupt = stored.argument.interrupt
    ids = {"run_id": stored.argument.run.run_id, "interrupt_id": interrupt.id}
    return traces.span("answer", ids, linked_to=interrupt.waiting.traceparent)


def _traced(answer: Answer) -> Answer:
    return dataclasses.replace(answer, traceparent=traces.traceparent())


def _check_answer(answer: Answer, limit: int, reserved: int = 0) -> None:
    if not isinstance(answer.by, str | None):
        raise InputError("`by` must be text.")
    try:
        check(answer.value)
    except NotJsonError as error:
        raise InputError(f"The value is not JSON: {error}.") from None
    if size(message := pack(answer)) > (room := limit - reserved - ROOM_FOR_THE_JOB):
        raise TooLargeError(too_large("The value", size(message), max(room, 0)))
