"""Reads and deletes the executions of a workflow. None of this needs a worker or a codec."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent, WorkflowExecutionStartedEventAttributes
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.client import WorkflowExecution as Listed
from temporalio.exceptions import WorkflowAlreadyStartedError

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.sleeping_interrupts import started_asleep
from flowdrop_temporal.core.errors import InputError, NotFoundError
from flowdrop_temporal.jobs.waits.call import CALLBACK_WORKFLOW
from flowdrop_temporal.protocol.names import MAILBOX_PREFIX

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 8

COVER = "FlowDropErased"
"""The type of the workflow by which `cover` hides another. No worker has it."""

_REFERENCES = (b"ExternalStorageReference", b"external-storage-reference")

_CLOSINGS = {
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED: "completed",
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED: "failed",
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED: "canceled",
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW: "continued",
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED: "cut off",
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT: "cut off",
}


@dataclass(frozen=True)
class Contact:
    """A signal or a cancel request that passed between this workflow and another."""

    name: str
    workflow_id: str
    execution: str = ""
    at: float = 0
    payload: Payload | None = None


@dataclass
class Reading:
    """What one execution's history tells of other workflows, and of blobs."""

    execution: str
    type: str = ""
    first: str = ""  # the first execution of its chain
    parent: WorkflowExecution = field(default_factory=WorkflowExecution)
    started: float = 0
    last_event: float = 0
    closing: str | None = None
    was_reset: bool = False
    has_activities: bool = False
    neighbours: set[str] = field(default_factory=set)  # the executions before and after it
    children: dict[str, str] = field(default_factory=dict)  # their types, by their ids
    sent: list[Contact] = field(default_factory=list)
    from_mailboxes: list[Contact] = field(default_factory=list)
    references: list[Payload] = field(default_factory=list)  # to blobs
    closing_references: list[Payload] = field(default_factory=list)

    def take(self, event: HistoryEvent) -> None:
        self.last_event = at = event.event_time.ToNanoseconds() / 1e9
        kind = (event.WhichOneof("attributes") or "").removesuffix("_event_attributes")
        about = getattr(event, f"{kind}_event_attributes", None)
        if isinstance(about, WorkflowExecutionStartedEventAttributes):
            self.type, self.first = about.workflow_type.name, about.first_execution_run_id
            self.parent.CopyFrom(about.parent_workflow_execution)
            self.started = at
            self.neighbours |= {about.continued_execution_run_id, self.first}
        elif about is None:
            return
        elif kind == "workflow_execution_continued_as_new":
            self.neighbours.add(about.new_execution_run_id)
        elif kind == "workflow_task_failed" and about.base_run_id:
            self.neighbours.add(about.base_run_id)
            self.was_reset = True
        elif kind == "start_child_workflow_execution_initiated":
            self.children[about.workflow_id] = about.workflow_type.name
        elif interrupt := started_asleep(event):
            self.children[interrupt] = CALLBACK_WORKFLOW
        elif kind.endswith("external_workflow_execution_initiated"):
            name = getattr(about, "signal_name", "")
            self.sent.append(Contact(name, about.workflow_execution.workflow_id))
        elif kind == "workflow_execution_signaled":
            sender, name = about.external_workflow_execution, about.signal_name
            if sender.workflow_id.startswith(MAILBOX_PREFIX):
                value = next(iter(about.input.payloads), None)
                self.from_mailboxes.append(
                    Contact(name, sender.workflow_id, sender.run_id, at, value)
                )
        self.has_activities |= kind == "activity_task_scheduled"
        found = references_in(event)
        self.references += found
        if closing := _CLOSINGS.get(event.event_type):
            self.closing, self.closing_references = closing, found


def payloads_in(message: Message) -> Iterator[Payload]:
    if isinstance(message, Payload):
        yield message
        return
    for described, value in message.ListFields():
        if described.message_type:
            is_map = described.message_type.GetOptions().map_entry
            parts = value.values() if is_map else [value] if isinstance(value, Message) else value
            for part in parts:
                if isinstance(part, Message):
                    yield from payloads_in(part)


def references_in(event: HistoryEvent) -> list[Payload]:
    """The payloads that stand for blobs. They are copies, which keep no history in memory."""
    if not _mentions_a_reference(event.SerializeToString()):
        return []
    found = (k for k in payloads_in(event) if _mentions_a_reference(b"".join(k.metadata.values())))
    return [Payload.FromString(each.SerializeToString()) for each in found]


def _mentions_a_reference(data: bytes) -> bool:
    return any(each in data for each in _REFERENCES)


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[R]]) -> list[R]:
    """Work on a few items at a time, and stop at the first error. The order is not kept."""
    remaining, results = iter(items), list[R]()

    async def take_some() -> None:
        for item in remaining:
            results.append(await work(item))

    tasks = [asyncio.create_task(take_some()) for _ in range(AT_ONCE)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return results


async def described(
    client: Client, id: str, execution: str | None = None
) -> WorkflowExecutionDescription | None:
    with suppress(NotFoundError), rpc.translated():
        return await rpc.handle(client, id, execution).describe(rpc_timeout=rpc.TIMEOUT)
    return None


async def read(client: Client, id: str, execution: str) -> Reading | None:
    reading, handle = Reading(execution), rpc.handle(client, id, execution)
    with suppress(NotFoundError), rpc.translated():
        async for event in handle.fetch_history_events(rpc_timeout=rpc.TIMEOUT):
            reading.take(event)
        return reading
    return None


async def executions_of(
    client: Client, current: WorkflowExecutionDescription, *, also_unlinked: bool = False
) -> list[Reading]:
    """The retained executions of a workflow, oldest first and the current one last.

    Each names its neighbours. Temporal's visibility is asked only where that is not enough: after a
    reset, and for `also_unlinked` ones of the same id and type.
    """
    found: dict[str, Reading | None] = {}

    async def follow(executions: set[str]) -> None:
        while executions := executions - found.keys() - {""}:
            execution = executions.pop()
            found[execution] = reading = await read(client, current.id, execution)
            executions |= reading.neighbours if reading else set()

    await follow({current.run_id})
    if also_unlinked or any(not each or each.was_reset for each in found.values()):
        listed = await listed_by(client, "WorkflowId", current.id)
        same = (k for k in listed if (k.id, k.workflow_type) == (current.id, current.workflow_type))
        await follow({each.run_id for each in same if each.start_time <= current.start_time})
    readings = [each for each in found.values() if each]
    return sorted(readings, key=lambda each: (each.execution == current.run_id, each.started))


async def listed_by(client: Client, attribute: str, value: str) -> list[Listed]:
    """The executions whose attribute has this value. The caller compares the value itself."""
    literal = value.replace("\\", "\\\\").replace("'", "\\'")
    return await listed(client, f"{attribute} = '{literal}'")


async def listed(client: Client, query: str) -> list[Listed]:
    with suppress(InputError), rpc.translated():  # a store may lack an attribute, or an escape
        return [each async for each in client.list_workflows(query, rpc_timeout=rpc.TIMEOUT)]
    return []


async def delete(client: Client, id: str, execution: str) -> None:
    """Once Temporal has taken this request, it carries it out whatever happens to us."""
    request = DeleteWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=id, run_id=execution),
    )
    with suppress(NotFoundError), rpc.translated():
        await client.workflow_service.delete_workflow_execution(
            request, retry=True, timeout=rpc.TIMEOUT
        )


async def cover(client: Client, id: str) -> None:
    """Make a workflow whose deletion is pending unreachable by its id.

    Temporal puts off deleting a workflow that closed within the last minute, but deletes an open
    one at once. So an empty workflow takes over the id, and is deleted in turn.
    """
    with suppress(WorkflowAlreadyStartedError), rpc.translated():
        started = await client.start_workflow(
            COVER,
            id=id,
            task_queue=COVER,
            execution_timeout=timedelta(minutes=1),
            rpc_timeout=rpc.TIMEOUT,
        )
        await delete(client, id, execution := started.result_run_id or "")
        for pause in (0.01, 0.03, 0.1, 0.3, 1):  # until the id is free for a new run
            await asyncio.sleep(pause)
            if not await described(client, id, execution):
                return
