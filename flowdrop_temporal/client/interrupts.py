"""Reads and answers interrupts. A worker is needed only to confirm an answer."""

import asyncio
import dataclasses
import time
import uuid
from contextlib import suppress

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.launches import message_limit
from flowdrop_temporal.client.mailboxes import Mailboxes
from flowdrop_temporal.client.signal_once import signalling_once
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError, TooLargeError
from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.core.limits import MAX_WAIT, too_large
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.core.values import Json, NotJsonError, check
from flowdrop_temporal.engine.report import PublishedInterrupt, iso, published
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits.prompt import PROMPT_WORKFLOW
from flowdrop_temporal.protocol.events import Delivery, mailbox_id
from flowdrop_temporal.protocol.interrupts import Answer, Extension, InterruptInput, InterruptResult
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    INTERRUPT_WORKFLOWS,
    IS_OPEN,
    MEMO_KEY,
    RUN_WORKFLOW,
)
from flowdrop_temporal.protocol.payloads import pack, size, unpack_known
from flowdrop_temporal.telemetry import traces

ROOM_FOR_THE_JOB = 20_000
"""Bytes that an answer must leave free, as it goes to its node in one message with the job."""

NO_EXTENSION_ABOVE_EVENTS = 40_000
"""An extension adds about 12 events to a history, and Temporal terminates one at 51,200."""


class Interrupts:
    """Acts on each interrupt through its own Temporal workflow, without querying the run."""

    def __init__(self, client: Client) -> None:
        self._client, self._mailboxes = client, Mailboxes(client)

    async def read(self, id: InterruptId) -> PublishedInterrupt:
        argument, verdict = await self._load(id)
        interrupt = dataclasses.replace(argument.interrupt, verdict=verdict)
        return published(interrupt, argument.run.run_id, argument.run.workflow_id)

    async def inbox(self, limit: int) -> list[PublishedInterrupt]:
        """List the open prompts.

        A call-and-wait has another workflow type, so it is never listed (INT-20.7).
        """
        query = f"WorkflowType = '{PROMPT_WORKFLOW}' AND {IS_OPEN}"
        with rpc.translated():
            listed = self._client.list_workflows(query, limit=limit, rpc_timeout=rpc.TIMEOUT)
            ids = [InterruptId(each.id.removeprefix(INTERRUPT_PREFIX)) async for each in listed]
        few_at_once = asyncio.Semaphore(16)

        async def read(id: InterruptId) -> PublishedInterrupt | None:
            async with few_at_once:
                with suppress(NotFoundError), rpc.unless_undecodable():
                    argument, is_pending = await self._argument(id)
                    if is_pending:
                        return published(
                            argument.interrupt, argument.run.run_id, argument.run.workflow_id
                        )
                return None

        found = await asyncio.gather(*map(read, ids))
        return sorted(filter(None, found), key=lambda interrupt: interrupt["createdAt"])

    async def answer(
        self, id: InterruptId, value: Json, *, is_callback: bool, by: str | None
    ) -> bool:
        answer = Answer(str(uuid.uuid4()), time.time(), value, by)
        argument, verdict = await self._load(id)
        interrupt = argument.interrupt
        if interrupt.waiting.answered_by != ("callback" if is_callback else "person"):  # INT-19
            whom = "a callback" if is_callback else "a person"
            raise ConflictError(
                f"The interrupt does not wait for {whom}.", code="WRONG_INTERRUPT_TYPE"
            )
        if verdict or interrupt.is_overdue(answer.at):
            raise _not_pending(verdict.status if verdict else "expired")

        _check_answer(
            answer, min(argument.run.max_bytes, message_limit(self._client)), argument.reserved
        )
        if wrong := await asyncio.to_thread(
            violations, interrupt.waiting.shown().schema or {}, value
        ):
            faults = "; ".join(violation.message for violation in wrong[:5])
            raise InputError(f"The answer {faults}.", code="INVALID_ANSWER")

        ids = {"run_id": argument.run.run_id, "interrupt_id": id}
        with traces.span("answer", ids, linked_to=interrupt.waiting.traceparent):
            # The first answer in time wins, so the server need store no other.
            await self._signal(id, "answer", pack(_traced(answer)), once=True)
            if not (result := await self._result(id)):
                return False
        if result.winner != answer.id:
            raise _not_pending(result.verdict.status)
        return True

    async def extend(self, id: InterruptId, until: float) -> bool:
        extension = Extension(id, time.time(), until)
        argument, verdict = await self._load(id)
        deadline = argument.interrupt.expires_at
        if verdict or argument.interrupt.is_overdue(extension.at):
            raise _not_pending(verdict.status if verdict else "expired")
        if deadline is None:
            raise ConflictError("The interrupt has no deadline.", code="NO_DEADLINE")
        if not deadline < until <= extension.at + MAX_WAIT:
            raise InputError(
                f"The new deadline must be after {iso(deadline)}, and within 10 years."
            )
        described = await rpc.describe(self._handle(id), INTERRUPT_WORKFLOWS, id)
        if described.history_length > NO_EXTENSION_ABOVE_EVENTS:
            message = f"The deadline has been moved too often, and stays at {iso(deadline)}."
            raise ConflictError(message, code="TOO_MANY_EXTENSIONS")
        await self._signal(id, "extend", pack(extension))
        while time.time() < extension.at + rpc.WORKER_PATIENCE.total_seconds():
            argument, verdict = await self._load(id)
            if argument.interrupt.expires_at != deadline:
                return True
            if verdict:
                raise _not_pending(verdict.status)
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

    async def _load(self, id: InterruptId) -> tuple[InterruptInput, Verdict | None]:
        argument, is_pending = await self._argument(id)
        if is_pending:
            return argument, None
        result = await self._result(id)
        return argument, result.verdict if result else Verdict(id, "cancelled", time.time())

    async def _argument(self, id: InterruptId) -> tuple[InterruptInput, bool]:
        """The argument of the interrupt's workflow, and whether the interrupt is still pending.

        This never waits for a worker.
        """
        handle, missing = self._handle(id), f"There is no interrupt {id!r}."
        description = await rpc.describe(handle, INTERRUPT_WORKFLOWS, missing)
        argument = await rpc.argument(self._client, handle, InterruptInput)
        if raw := await description.memo_value(MEMO_KEY, None, type_hint=RawValue):
            argument.interrupt.extend(unpack_known(raw, Extension).until)
        if not description.close_time:
            if await self._is_open(argument.run.run_id):
                return argument, True
            # The run has closed, so the interrupt is about to close too, or was left open by a
            # terminate.
            await self._signal(id, "cancel", once=True)
        return argument, False

    async def _is_open(self, run_id: RunId) -> bool:
        try:
            run = await rpc.describe(rpc.handle(self._client, run_id), (RUN_WORKFLOW,), "gone")
        except NotFoundError:
            return False
        return run.close_time is None

    async def _signal(
        self, id: InterruptId, name: str, *message: object, once: bool = False
    ) -> None:
        client = signalling_once(self._client) if once else self._client
        handle = rpc.handle(client, INTERRUPT_PREFIX + id)
        with suppress(NotFoundError), rpc.translated("closed meanwhile, as its result will show"):
            await handle.signal(name, args=message, rpc_timeout=rpc.TIMEOUT)

    async def _result(self, id: InterruptId) -> InterruptResult | None:
        """The result of the interrupt's workflow, or None if no worker finishes it soon."""
        try:
            async with asyncio.timeout(rpc.WORKER_PATIENCE.total_seconds()):
                with rpc.translated():
                    return unpack_known(await rpc.result(self._handle(id)), InterruptResult)
        except TimeoutError:
            return None
        except WorkflowFailureError:  # the interrupt's workflow was terminated
            return InterruptResult(Verdict(id, "cancelled", time.time()))

    def _handle(self, id: InterruptId) -> rpc.Handle:
        return rpc.handle(self._client, INTERRUPT_PREFIX + id)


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


def _not_pending(status: str) -> ConflictError:
    code = "INTERRUPT_EXPIRED" if status == "expired" else "INTERRUPT_NOT_PENDING"
    return ConflictError(f"The interrupt is already {status}.", code=code)
