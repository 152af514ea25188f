"""Reads and edits a ledger through the server alone. `protocol.memory` says what a ledger is.

An edit is a signal, and the server puts signals in one order. A reader applies them to the
workflow's argument, just as the workflow does. Neither needs a worker, and a read stores nothing.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.protocol.memory import (
    EDIT_SIGNAL,
    KeptKey,
    Session,
    SessionEdit,
    SessionMemo,
    digest,
    session_uuid,
)
from flowdrop_temporal.protocol.names import MEMO_KEY, MEMORY_WORKFLOW, SESSION_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, unpack

State = TypeVar("State", KeptKey, Session)

RPC_TIMEOUT = timedelta(seconds=10)

MOST_EDITS, MOST_BYTES = 1500, 10_000_000
"""A longer history shows that no worker continues the ledger as new, so a writer starts it anew.

That is the case for whoever only ever uses `run` and `chat`, whose workers have their own queues.
"""

RENEWED = "flowdrop: it goes on in a new execution"
"""The reason with which a writer terminates a long ledger. Such a one still holds its state."""

DELETED = "deleted"

_locks: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


def one_writer(workflow_id: str) -> asyncio.Lock:
    """A process edits a workflow one signal at a time, so that no burst overfills its history."""
    return _locks.setdefault((id(asyncio.get_running_loop()), workflow_id), asyncio.Lock())


@contextmanager
def unless_gone() -> Iterator[None]:
    """Suppress Temporal's error for a workflow that has closed or does not exist."""
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND or error.message.startswith("Namespace "):
            raise


@dataclass(frozen=True)
class _Reading(Generic[State]):
    state: State
    execution: str
    is_open: bool
    is_long: bool


class Ledger(Generic[State]):
    """One session, or one key of memory."""

    def __init__(self, client: Client, task_queue: str, id: str, kind: type[State]) -> None:
        self.id, self._client, self._task_queue = id, client, task_queue
        self._kind: type[State] = kind

    async def read(self) -> State | None:
        """What the ledger holds, or None if it has ended or never began."""
        reading = await self._read()
        return reading.state if reading else None

    async def edit(
        self, edit: Edit | SessionEdit, first: Callable[[], State] | None = None
    ) -> State | None:
        """Make the edit once, and return the state after it.

        If there is no ledger, one is started from `first()`. Without that, this returns None.
        """
        async with one_writer(self.id):
            is_sent, pause = await self._signal(edit), 0.01
            while True:
                reading = await self._read()
                if not (reading and reading.is_open):
                    state: Any = reading.state if reading else first and first()
                    if not state:
                        return None
                    state.apply(edit)
                    if await self.start(started := state):
                        return started  # type: ignore[no-any-return]
                    is_sent = False
                elif reading.state.has_seen(edit.id):
                    if reading.is_long:
                        await self._renew(reading.execution)
                    return reading.state
                elif not is_sent:
                    is_sent = await self._signal(edit)
                else:
                    # The server holds a signal back while a workflow task runs. If it still does
                    # not show, the ledger that got it has ended, and this is a later one.
                    await asyncio.sleep(pause := min(2 * pause, 5))
                    is_sent = pause < 5

    async def start(self, state: State) -> bool:
        """Start the ledger. False if it is open already."""
        memo = None
        if isinstance(state, Session):
            owner = state.owner and digest(state.owner)
            listed = SessionMemo(session_uuid(state.name), state.created, state.workflow_id, owner)
            memo = {MEMO_KEY: pack(listed)}
        with suppress(WorkflowAlreadyStartedError):
            await self._client.start_workflow(
                SESSION_WORKFLOW if memo else MEMORY_WORKFLOW,
                pack(state),
                id=self.id,
                task_queue=self._task_queue,
                memo=memo,
                rpc_timeout=RPC_TIMEOUT,
            )
            return True
        return False

    async def end(self) -> None:
        with unless_gone():
            handle = self._client.get_workflow_handle(self.id)
            await handle.terminate(reason=DELETED, rpc_timeout=RPC_TIMEOUT)

    async def erase(self) -> None:
        """End a ledger that has only just begun, and delete its history."""
        await self.end()
        request = DeleteWorkflowExecutionRequest(namespace=self._client.namespace)
        request.workflow_execution.workflow_id = self.id
        with unless_gone():
            await self._client.workflow_service.delete_workflow_execution(
                request, retry=True, timeout=RPC_TIMEOUT
            )

    async def read_deleted(self) -> State | None:
        """What the ledger held when it was ended, or None if it has begun again."""
        reading = await self._read(DELETED)
        return reading.state if reading and not reading.is_open else None

    async def _signal(self, edit: Edit | SessionEdit) -> bool:
        with unless_gone():
            handle = self._client.get_workflow_handle(self.id)
            await handle.signal(EDIT_SIGNAL, pack(edit), rpc_timeout=RPC_TIMEOUT)
            return True
        return False

    async def _renew(self, execution: str) -> None:
        """Close the execution to further edits, and start another from all that it holds.

        If this stops halfway, the next writer starts that one.
        """
        with unless_gone():
            handle = self._client.get_workflow_handle(self.id, run_id=execution)
            await handle.terminate(reason=RENEWED, rpc_timeout=RPC_TIMEOUT)
        if (reading := await self._read()) and not reading.is_open:
            await self.start(reading.state)

    async def _read(self, reason: str = RENEWED) -> _Reading[State] | None:
        """The latest execution, if it is open or was terminated for this reason."""
        events: Sequence[HistoryEvent] = ()
        with unless_gone():
            while not events or _is(events[-1], "continued_as_new"):
                handle = self._client.get_workflow_handle(self.id)
                events = (await handle.fetch_history(rpc_timeout=RPC_TIMEOUT)).events
        if not events or _is(events[-1], "continued_as_new", "completed", "canceled"):
            return None
        is_open = not _is(events[-1], "terminated")
        if not is_open and (
            events[-1].workflow_execution_terminated_event_attributes.reason != reason
        ):
            return None

        started = events[0].workflow_execution_started_event_attributes
        signals = (event.workflow_execution_signaled_event_attributes for event in events)
        edits: list[Payload] = [
            each.input.payloads[0]
            for each in signals
            if each.signal_name == EDIT_SIGNAL and len(each.input.payloads) == 1
        ]
        is_long = len(edits) > MOST_EDITS or sum(each.ByteSize() for each in edits) > MOST_BYTES
        context = WorkflowSerializationContext(
            namespace=self._client.namespace, workflow_id=self.id
        )
        decoded: list[RawValue] = await self._client.data_converter.with_context(context).decode(
            [started.input.payloads[0], *edits], [RawValue] * (1 + len(edits))
        )
        state: Any = unpack(decoded[0], self._kind)
        for raw in decoded[1:]:
            with suppress(ValueError):  # the workflow ignores a malformed signal too
                state.apply(unpack(raw, SessionEdit if self._kind is Session else Edit))
        return _Reading(state, started.original_execution_run_id, is_open, is_long)


def _is(event: HistoryEvent, *closings: str) -> bool:
    names = [f"workflow_execution_{each}_event_attributes" for each in closings]
    return event.WhichOneof("attributes") in names
