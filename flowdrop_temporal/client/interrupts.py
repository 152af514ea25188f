"""Reading and answering interrupts. None of this needs a worker, but the verdict does."""

import asyncio
import dataclasses
import time
import uuid
from contextlib import suppress

from temporalio.client import Client, WorkflowFailureError

from flowdrop_temporal import telemetry
from flowdrop_temporal.client import rpc
from flowdrop_temporal.durable.messages import (
    CALLBACK_WORKFLOW,
    INTERRUPT_PREFIX,
    PROMPT_WORKFLOW,
    RUN_WORKFLOW,
    Answer,
    Ruling,
    Ticket,
)
from flowdrop_temporal.durable.wire import pack, size, unpack
from flowdrop_temporal.engine.report import published
from flowdrop_temporal.errors import ConflictError, InputError, NotFoundError, TooLargeError
from flowdrop_temporal.graph.jobs import Verdict
from flowdrop_temporal.limits import too_large
from flowdrop_temporal.schemas import violations
from flowdrop_temporal.values import Json, NotJsonError, check

ROOM_FOR_THE_JOB = 20_000
"""An answer goes on to its node in one message with the node's settings."""


class Interrupts:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self, id: str) -> dict[str, Json]:
        ticket, verdict = await self._load(id)
        interrupt = dataclasses.replace(ticket.interrupt, verdict=verdict)
        return published(interrupt, ticket.run.run_id, ticket.run.workflow_id)

    async def inbox(self, limit: int) -> list[dict[str, Json]]:
        """INT-20.7: calls are of another workflow type, so they cannot appear here."""
        query = f"WorkflowType = '{PROMPT_WORKFLOW}' AND ExecutionStatus = 'Running'"
        with rpc.translated():
            listed = self._client.list_workflows(query, limit=limit, rpc_timeout=rpc.TIMEOUT)
            ids = [each.id.removeprefix(INTERRUPT_PREFIX) async for each in listed]
        few_at_once = asyncio.Semaphore(16)

        async def read(id: str) -> dict[str, Json] | None:
            async with few_at_once:
                with suppress(NotFoundError):
                    return await self.read(id)
                return None

        found = await asyncio.gather(*map(read, ids))
        pending = [each for each in found if each and each["status"] == "pending"]
        return sorted(pending, key=lambda interrupt: interrupt["createdAt"])

    async def answer(self, id: str, value: Json, *, is_callback: bool, by: str | None) -> bool:
        answer = Answer(str(uuid.uuid4()), time.time(), value, by)
        ticket, verdict = await self._load(id)
        interrupt = ticket.interrupt
        if (interrupt.waiting.type == "external_call") != is_callback:  # INT-19
            wanted = "a person, not a callback" if is_callback else "its remote, not a person"
            raise ConflictError(f"The interrupt waits for {wanted}.", code="WRONG_INTERRUPT_TYPE")
        if verdict or interrupt.is_overdue(answer.at):
            raise _not_pending(verdict.status if verdict else "expired")

        try:
            check(value)
        except NotJsonError as error:
            raise InputError(f"The answer is not JSON: {error}.") from None
        message = pack(answer)
        limit = min(ticket.run.max_bytes, rpc.message_limit(self._client)) - ROOM_FOR_THE_JOB
        if size(message) > limit:
            raise TooLargeError(too_large("The answer", size(message), limit))
        if wrong := await asyncio.to_thread(violations, interrupt.waiting.schema or {}, value):
            faults = "; ".join(violation.message for violation in wrong[:5])
            raise InputError(f"The answer {faults}.", code="INVALID_ANSWER")

        ids = {"run_id": ticket.run.run_id, "interrupt_id": id}
        with telemetry.span("answer", ids, linked_to=interrupt.waiting.traceparent):
            await self._signal(id, "answer", message)
            if not (ruling := await self._ruling(id)):
                return False
        if ruling.winner != answer.id:
            raise _not_pending(ruling.verdict.status)
        return True

    async def _load(self, id: str) -> tuple[Ticket, Verdict | None]:
        handle, missing = self._handle(id), f"There is no interrupt {id!r}."
        description = await rpc.describe(handle, (CALLBACK_WORKFLOW, PROMPT_WORKFLOW), missing)
        ticket = await rpc.argument(self._client, handle, Ticket)
        if not description.close_time:
            if await self._is_open(ticket.run.run_id):
                return ticket, None
            await self._signal(id, "cancel")  # it is about to close, or its run was terminated
        ruling = await self._ruling(id)
        return ticket, ruling.verdict if ruling else Verdict(id, "cancelled", time.time())

    async def _is_open(self, run_id: str) -> bool:
        try:
            run = await rpc.describe(rpc.handle(self._client, run_id), (RUN_WORKFLOW,), "gone")
        except NotFoundError:
            return False
        return run.close_time is None

    async def _signal(self, id: str, name: str, *message: object) -> None:
        with suppress(NotFoundError), rpc.translated("closed meanwhile, as its ruling will show"):
            await self._handle(id).signal(name, args=message, rpc_timeout=rpc.TIMEOUT)

    async def _ruling(self, id: str) -> Ruling | None:
        """None if no worker gives one soon."""
        try:
            async with asyncio.timeout(rpc.WORKER_PATIENCE.total_seconds()):
                with rpc.translated():
                    return unpack(await self._handle(id).result(), Ruling)
        except TimeoutError:
            return None
        except WorkflowFailureError:  # terminated
            return Ruling(Verdict(id, "cancelled", time.time()))

    def _handle(self, id: str) -> rpc.Handle:
        return rpc.handle(self._client, INTERRUPT_PREFIX + id)


def _not_pending(status: str) -> ConflictError:
    code = "INTERRUPT_EXPIRED" if status == "expired" else "INTERRUPT_NOT_PENDING"
    return ConflictError(f"The interrupt is already {status}.", code=code)
