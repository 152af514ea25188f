"""How a job waits: on a remote, a person, a timer or a sub-workflow.

Each wait is in two parts. `open` belongs to the job in flight, and no signal interrupts it.
`watch` reads nothing but the engine's state, so it can begin again after a continue-as-new.
"""

import asyncio
import dataclasses
from collections.abc import Callable, Coroutine, Iterator

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.stored import without_additions
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt, Signal, SignalKind
from flowdrop_temporal.jobs.keys import job_key, key_under
from flowdrop_temporal.jobs.tasks import Child, ChildReport, Failed, InterruptStatus, Verdict
from flowdrop_temporal.protocol.children import MapState
from flowdrop_temporal.protocol.interrupts import InterruptInput
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    INTERRUPT_WORKFLOWS,
    MAP_WORKFLOW,
    RUN_WORKFLOW,
    summary,
)
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch, Memo
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.signals import CHECK_EVERY, tell, until, when_ended
from flowdrop_temporal.workflows.watchdog import Watchdog


class Waits:
    def __init__(self, engine: Engine, commands: Commands, launch: Launch) -> None:
        self._engine, self._commands, self._launch = engine, commands, launch
        self._started: set[str] = set()  # interrupts whose workflow's end Temporal will tell us of
        self._changes, self.watchdog = launch.changes, Watchdog()
        self.forwarding = 0  # signals on their way to children, which a continue-as-new would drop
        self.closing: set[str] = set()  # interrupts' workflows that a job in flight waits for

    async def open(self, interrupt: Interrupt) -> None:
        if interrupt.waiting.type == "external_call":
            await self._create_then_call(interrupt)
            return
        if child := interrupt.waiting.child:
            await self._start_child(interrupt, child)
        elif interrupt.waiting.type in INTERRUPT_WORKFLOWS:
            await self._create(interrupt)
        self._engine.opened(interrupt)

    def carried_over(self) -> Iterator[Coroutine[None, None, None]]:
        """What a new execution has to go on watching, after a continue-as-new."""
        state = self._engine.state
        waits = state.interrupts.values()
        if self._open_tracked() or any(each.waiting.child or _is_bridged(each) for each in waits):
            self._start_watchdog()
        yield from map(self.watch, waits)
        yield from map(self._stop_tracked, self._open_tracked())

    def is_awaited(self, workflow_id: str) -> bool:
        return workflow_id in self._partners()

    def is_stopping_children(self) -> bool:
        """A run that is cancelled or fails does not end before those of `job_async` have."""
        return self._must_stop_tracked() and bool(self._open_tracked())

    async def watch(self, interrupt: Interrupt) -> None:
        """Return once the interrupt has its verdict."""
        waiting = interrupt.waiting
        if waiting.type == "hold":  # the engine closes it
            return
        if waiting.child and waiting.child.mode == "await":
            await self._follow_child(interrupt, waiting.child)
        elif waiting.child or waiting.type == "timer":
            await self._until(interrupt, deadline=waiting.until or interrupt.expires_at)
            is_due: InterruptStatus = "expired" if waiting.child else "resolved"
            self._decide(interrupt, "cancelled" if self._engine.state.ending else is_due)
            if waiting.child and waiting.child.mode == "track":
                await self._stop_tracked(waiting.child.run_id)
        else:
            while not interrupt.verdict:  # once more after each extension
                await self._await_answer(interrupt, interrupt.expires_at)
        self._started.discard(interrupt.id)

    # Calls and prompts.

    async def _create_then_call(self, interrupt: Interrupt) -> None:
        """INT-20. The job's first task has checked the address, so a refused one is never here."""
        await self._create(interrupt)
        self._engine.opened(interrupt)  # a fast remote can answer before the call returns

        failure = None
        if not self._engine.state.ending:
            task = dataclasses.replace(
                self._engine.task(interrupt.job_id), calling=interrupt.waiting
            )
            outcome = await self._commands.execute(task)
            if isinstance(outcome, Failed):  # INT-20.3: cancel the interrupt, then fail the node
                self.closing.add(id := INTERRUPT_PREFIX + interrupt.id)
                await self._cancel(interrupt)
                self.closing.remove(id)
                failure = outcome
        self._engine.called(interrupt, failure)

    async def _create(self, interrupt: Interrupt) -> None:
        type, id = INTERRUPT_WORKFLOWS[interrupt.waiting.type], INTERRUPT_PREFIX + interrupt.id
        run = without_additions(self._commands.run)
        reserved = size(pack((self._engine.task(interrupt.job_id), interrupt.waiting)))
        ticket = pack(
            InterruptInput(interrupt, run, reserved, Change.HISTORY_ROOM in self._changes)
        )
        if _is_bridged(interrupt):
            self._start_watchdog()
        label = self._label(interrupt)
        self._observe(interrupt, await self._commands.start(type, id, ticket, label))

    async def _await_answer(self, interrupt: Interrupt, deadline: float | None) -> None:
        state = self._engine.state
        await self._until(
            interrupt,
            lambda: bool(state.ending) or interrupt.expires_at != deadline,
            deadline=deadline,
        )
        if state.ending:
            await self._cancel(interrupt)
        elif not interrupt.verdict and interrupt.expires_at == deadline:
            # INT-18. The interrupt decides: it may have an answer, or a later deadline, after all.
            if not await tell(INTERRUPT_PREFIX + interrupt.id, "expire", pack(deadline)):
                self._decide(interrupt, "expired")
            await self._until(interrupt, lambda: interrupt.expires_at != deadline)

    async def _cancel(self, interrupt: Interrupt) -> None:
        """The interrupt decides, and its verdict may be an answer after all."""
        if not interrupt.verdict:
            if not await tell(INTERRUPT_PREFIX + interrupt.id, "cancel"):
                self._decide(interrupt, "cancelled")
            await self._until(interrupt, lambda: False)

    # Sub-workflows.

    async def _start_child(self, interrupt: Interrupt, child: Child) -> None:
        tracked = self._engine.state.tracked
        if child.mode == "collect":
            if child.run_id not in tracked:
                self._decide(interrupt, "resolved", ChildReport(child.run_id, "unknown"))
            elif tracked[child.run_id] or interrupt.expires_at is None:
                report = tracked[child.run_id] or ChildReport(child.run_id, "running")
                self._decide(interrupt, "resolved", report)
            return

        contract = self._engine.topology.nodes[interrupt.node].child
        assert contract
        run, task = self._commands.run, self._engine.task(interrupt.job_id)
        is_tied = child.mode != "forget" and Change.STOP_CHILDREN in self._changes
        launch = self._launch.of_child(
            contract.workflow_id,
            inputs=child.inputs,
            message=child.message,
            traceparent=interrupt.waiting.traceparent or run.traceparent,
            parent=None if child.mode == "forget" else run.run_id,
            key=run.launch_key and key_under(job_key(run.launch_key, task), str(task.attempt)),
            ancestors=[*run.ancestors, run.run_id] if is_tied else [],
            is_paced=Change.HISTORY_ROOM in self._changes,
        )
        type, argument = RUN_WORKFLOW, pack(launch)
        if fan := child.fan:
            last_first = dataclasses.replace(fan, launches=fan.launches[::-1])
            type, argument = MAP_WORKFLOW, pack(MapState(run, launch, last_first))
        if size(argument) > launch.max_bytes:
            error = too_large("the sub-workflow with its inputs", size(argument), launch.max_bytes)
            self._engine.reported(report := ChildReport(child.run_id, "failed", error=error))
            self._decide(interrupt, "resolved", report)
            return
        if is_tied:
            self._start_watchdog()
        name, memo = launch.plan.name, Memo(contract.workflow_id)
        handle = await self._commands.start(type, child.run_id, argument, name, memo)
        if not (handle or await tell(child.run_id, "ping")):
            error = "it had ended before this run was reset"
            self._engine.reported(ChildReport(child.run_id, "failed", error=error))
        if child.mode == "await":
            self._observe(interrupt, handle)
        else:
            self._decide(interrupt, "resolved", ChildReport(child.run_id, "running"))
            if handle:
                when_ended(handle, lambda: self._lost(interrupt))

    async def _follow_child(self, interrupt: Interrupt, child: Child) -> None:
        """Pass cancel, pause and resume on to the child, until it reports its end."""
        state, deadline = self._engine.state, interrupt.expires_at

        def wanted() -> SignalKind:
            if state.ending or (deadline is not None and workflow.time() >= deadline):
                return "cancel"
            return "pause" if state.signal else "resume"

        while not interrupt.verdict:
            if wanted() != interrupt.forwarded:
                interrupt.forwarded = wanted()
                signal = self._passed_on(interrupt.forwarded)
                self.forwarding += 1
                if not await tell(child.run_id, "control", pack(signal)):
                    self._lost(interrupt)
                self.forwarding -= 1
            await self._until(
                interrupt,
                lambda: wanted() != interrupt.forwarded,
                deadline=None if interrupt.forwarded == "cancel" else deadline,
            )

    async def _stop_tracked(self, run_id: str) -> None:
        """Cancel a child of `job_async` if this run is cancelled or fails, and see it end."""
        tracked = self._engine.state.tracked
        await until(lambda: tracked[run_id] or self._must_stop_tracked())
        pause = 60
        while not tracked[run_id]:
            if not await tell(run_id, "control", pack(self._passed_on("cancel"))):
                self._engine.reported(ChildReport(run_id, "failed", error="it was terminated"))
            await until(lambda: tracked[run_id], deadline=workflow.time() + pause)
            pause = min(2 * pause, CHECK_EVERY)

    def _must_stop_tracked(self) -> bool:
        ending = self._engine.state.ending
        is_early = ending is not None and ending.outcome != "completed"
        return is_early and Change.STOP_CHILDREN in self._changes

    def _open_tracked(self) -> list[str]:
        return [id for id, report in self._engine.state.tracked.items() if not report]

    def _passed_on(self, action: SignalKind) -> Signal:
        reason = f"passed on by {self._commands.run.run_id}"
        return Signal(str(workflow.uuid4()), action, reason, force=True)

    def _start_watchdog(self) -> None:
        if Change.STOP_CHILDREN in self._changes:
            self.watchdog.start(self._partners)

    # All waits.

    def _partners(self) -> list[str]:
        """The workflows that have yet to report to this run."""
        undecided = (each for each in self._engine.state.interrupts.values() if not each.verdict)
        return [*filter(None, map(_partner, undecided)), *self._open_tracked()]

    async def _until(
        self,
        interrupt: Interrupt,
        condition: Callable[[], bool] | None = None,
        *,
        deadline: float | None = None,
    ) -> None:
        """Wait for a verdict, the deadline, or `condition`: by default, that the run is ending."""

        def is_over() -> object:
            return interrupt.verdict or (condition() if condition else self._engine.state.ending)

        label = summary(self._label(interrupt))
        while (partner := _partner(interrupt)) and interrupt.id not in self._started:
            next_look = workflow.time() + CHECK_EVERY
            if deadline is not None and deadline <= next_look:
                break
            await until(is_over, deadline=next_look, summary=label)
            if is_over():
                return
            if not await tell(partner, "ping"):
                self._lost(interrupt)
        await until(is_over, deadline=deadline, summary=label)

    def _observe(self, interrupt: Interrupt, handle: asyncio.Future[RawValue] | None) -> None:
        if handle:
            self._started.add(interrupt.id)
            when_ended(handle, lambda: self._lost(interrupt))

    def _lost(self, interrupt: Interrupt) -> None:
        """Its workflow has ended. That signals us first, unless someone terminated it."""
        if child := interrupt.waiting.child:
            self._engine.reported(ChildReport(child.run_id, "failed", error="it was terminated"))
        else:
            self._decide(interrupt, "cancelled")

    def _decide(
        self, interrupt: Interrupt, status: InterruptStatus, report: ChildReport | None = None
    ) -> None:
        """The engine keeps an interrupt's first verdict, so this cannot overrule an answer."""
        self._engine.closed(Verdict(interrupt.id, status, workflow.time(), report and vars(report)))

    def _label(self, interrupt: Interrupt) -> str:
        return self._engine.topology.nodes[interrupt.node].label


def _is_bridged(interrupt: Interrupt) -> bool:
    return interrupt.waiting.type == "temporal_workflow"


def _partner(interrupt: Interrupt) -> str | None:
    """The workflow whose signal ends this wait."""
    if child := interrupt.waiting.child:
        return child.run_id
    has_workflow = interrupt.waiting.type in INTERRUPT_WORKFLOWS
    return INTERRUPT_PREFIX + interrupt.id if has_workflow else None
