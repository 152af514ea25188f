"""Reads the runs that a run carries on, by replaying their histories. This needs no worker."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest

from flowdrop_temporal.client import rpc, successors
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.core.errors import ConflictError, NotFoundError
from flowdrop_temporal.core.values import equal
from flowdrop_temporal.engine.carrying.entries import Entries, Entry
from flowdrop_temporal.engine.carrying.ledger import Ledger
from flowdrop_temporal.engine.state import Job
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.protocol.names import MAP_WORKFLOW, RUN_WORKFLOW
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.run.workflow import RunWorkflow

CANNOT_CARRY_ON, CARRIED_ON, COMPENSATED = "CANNOT_CARRY_ON", "CARRIED_ON", "COMPENSATED"
STILL_OPEN = "STILL_OPEN"


@dataclass(frozen=True)
class Handover:
    """A run that has ended, and the launch that carries it on."""

    last: Execution
    launch: Launch
    successor: Launch

    @property
    def changes_inputs(self) -> bool:
        old, new = (each.state or each for each in (self.launch, self.successor))
        return not equal([old.inputs, old.message], [new.inputs, new.message])


class Sources:
    """Its methods raise `ConflictError` for a source whose work cannot be kept."""

    def __init__(self, executions: Executions) -> None:
        self._executions, self._client = executions, executions.client

    async def chain(self, run_id: str, launch: Launch, task_queue: str | None) -> list[Handover]:
        """The run's source, after that one's, and so on. With a `task_queue`, each is claimed."""
        chain: list[Handover] = []
        while launch.source and (last := await self._found(launch.source, run_id, task_queue)):
            chain.append(Handover(last, await self._executions.launch(last), launch))
            run_id, launch = last.description.id, chain[-1].launch
        return chain[::-1]

    async def ledger(self, chain: list[Handover]) -> Ledger:
        ledger = Ledger()
        for handover in chain:
            await self._add(ledger, handover)
            assert handover.successor.source
            topology = Topology(handover.successor.plan)
            await asyncio.to_thread(ledger.pass_to, handover.successor.source, topology)
        return ledger

    async def check_children(self, ledger: Ledger) -> None:
        """Refuse the jobs whose child has work left, but can no longer say which."""
        for entry in ledger.children_left():
            if (child := entry.record.child) and not await self.exists(child.id):
                entry.record.refusal = gone(child.id)

    async def job_of(self, entry: Entry) -> Job | None:
        if not entry.at or entry.record.kind == "unfinished":
            return None
        execution, seq = entry.at
        return next((await self.replayed(execution)).engine.events(after=seq - 1)).job

    async def replayed(self, execution: Execution) -> RunWorkflow:
        with retained(execution.description.id):
            if run := await self._executions.replayed(execution, RunWorkflow):
                return run
        raise unreadable(execution.description.id)

    async def executions_of(self, last: Execution) -> list[Execution]:
        """Oldest first."""
        found = [last]
        with retained(last.description.id):
            while previous := found[-1].memo.previous:
                found.append(await self._executions.find(last.description.id, previous))
        return found[::-1]

    async def exists(self, id: str) -> bool:
        with suppress(NotFoundError):
            await rpc.describe(rpc.handle(self._client, id), (RUN_WORKFLOW, MAP_WORKFLOW), "")
            return True
        return False

    async def compensation_of(self, last: Execution) -> str | None:
        plan = (await self._executions.launch(last)).plan
        if not (last.is_closed and last.has_begun and (plan.on_cancel or plan.on_failure)):
            return None
        return (await self.replayed(last)).full_result().metadata.get("compensation_run_id")

    async def _found(self, source: Source, successor: str, queue: str | None) -> Execution | None:
        """The last execution of the run to carry on, or None if there is nothing to keep.

        Only a caller's own request has a `key`. A sub-workflow starts afresh if its source was
        undone, and follows a successor that someone has given its source.
        """
        id: str = source.id
        while True:
            with retained(id):
                last = await self._executions.find(id)
            if source.key not in (None, last.description.raw_info.first_run_id):
                raise ConflictError(gone(id), code=CANNOT_CARRY_ON)
            if not last.is_closed:
                raise still_open(id)
            if compensation := await self.compensation_of(last):
                if source.key or not await self._has_completed(compensation):
                    raise compensated(id, compensation)
                return None
            if (holder := await self._holder(last, successor, queue)) == successor:
                return last
            if source.key:
                raise carried_on(id, holder)
            id = holder

    async def _holder(self, last: Execution, successor: str, task_queue: str | None) -> str:
        if not task_queue:
            found = await successors.claim_on(self._client, last)
            return found.successor if found else successor
        holder = await successors.claim(self._client, last, successor, task_queue)
        if holder == successor:
            await successors.note_begun(self._client, last, successor, task_queue)
        return holder

    async def _has_completed(self, id: str) -> bool:
        with retained(id):
            summary = (await self._executions.find(id)).summary
        if not summary.is_over:
            raise still_open(id)
        return summary.status == "completed"

    async def _add(self, ledger: Ledger, handover: Handover) -> None:
        executions = await self.executions_of(handover.last)
        entries = Entries(handover.launch.key or handover.last.description.raw_info.first_run_id)
        run = None
        for execution, following in zip_longest(executions, executions[1:]):
            if execution.has_begun:
                run = await self.replayed(execution)
                end = following.memo.first_seq if following else math.inf
                await asyncio.to_thread(
                    entries.read, execution, run.engine, masks_for_good=not run.mask_key, end=end
                )
        if not run:
            return
        await asyncio.to_thread(entries.close, run.engine)
        for entry in entries.by_place.values():
            child = entry.record.child
            if child and entry.may_lack_child and not await self.exists(child.id):
                entry.record.child = None
        await asyncio.to_thread(ledger.add, entries, run.engine.state)


@contextmanager
def retained(id: str) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        raise ConflictError(gone(id), code=CANNOT_CARRY_ON) from None


def gone(id: str) -> str:
    cause = "is erased or past the namespace's retention, in whole or in part"
    return f"The history of {id!r} {cause}, so nothing says which of its jobs have finished."


def unreadable(id: str) -> ConflictError:
    advice = "Check that it has the workers' release, codec and blob store."
    message = f"The history of {id!r} does not replay in this process. {advice}"
    return ConflictError(message, code=CANNOT_CARRY_ON)


def still_open(id: str) -> ConflictError:
    return ConflictError(f"The run {id!r} has not ended. Cancel it, or wait.", code=STILL_OPEN)


def compensated(id: str, by: str) -> ConflictError:
    message = f"The run {id!r} was compensated by {by!r}, so its results cannot be kept."
    return ConflictError(f"{message} A plain rerun starts afresh.", code=COMPENSATED)


def carried_on(id: str, successor: str) -> ConflictError:
    message = f"The run {id!r} was carried on as {successor!r}. Carry on that run instead."
    return ConflictError(message, code=CARRIED_ON)
