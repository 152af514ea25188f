"""Starts, signals and watches a run's other workflows: its interrupts and its sub-workflows.

These partners outlive the execution that starts them, and answer by signal. So a run can continue
as new while one of its jobs waits for weeks.
"""

import asyncio
import dataclasses
from collections.abc import Callable
from contextlib import suppress

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.stored import without_additions
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt, Signal, SignalKind
from flowdrop_temporal.graph.lending import with_lent_tools
from flowdrop_temporal.jobs.children import Child, ChildReport
from flowdrop_temporal.jobs.keys import job_key, key_under
from flowdrop_temporal.jobs.tasks import RunInfo, Task
from flowdrop_temporal.protocol.children import MapState
from flowdrop_temporal.protocol.interrupts import SLEEP_SECONDS, InterruptInput, InterruptStart
from flowdrop_temporal.protocol.names import (
    INTERRUPT_ACTIVITY,
    INTERRUPT_PREFIX,
    MAP_WORKFLOW,
    RUN_WORKFLOW,
    summary,
)
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.signals import CHECK_EVERY, tell, until, when_ended
from flowdrop_temporal.workflows.run.local_activities import LocalActivities
from flowdrop_temporal.workflows.run.places import Places
from flowdrop_temporal.workflows.watchdog import Watchdog


class PartnerWorkflows:
    """Temporal's side of `engine.host.Partners`."""

    def __init__(
        self, engine: Engine, commands: Commands, launch: Launch, local: LocalActivities
    ) -> None:
        self._engine, self._commands, self._launch = engine, commands, launch
        self._local = local
        self._started_asleep: set[InterruptId] = set()  # by this execution, and not as children
        self._observed: set[InterruptId] = set()  # Temporal will report their partners' ends
        self.closing: set[str] = set()  # the workflows that have been told to close
        # The spare interrupts that are being cancelled. An execution's end would drop the signal.
        self.spares: set[InterruptId] = set()
        self.watchdog = Watchdog()
        self.places = Places(engine, launch, local)

    # Interrupts.

    async def create_interrupt(self, interrupt: Interrupt, when_gone: Callable[[], None]) -> None:
        waiting, commands = interrupt.waiting, self._commands
        assert waiting.taken_by
        reserved = size(pack((self._engine.task(interrupt.job_id), waiting)))
        is_paced = Change.HISTORY_ROOM in self._launch.changes
        argument = InterruptInput(interrupt, without_additions(commands.run), reserved, is_paced)
        if waiting.has_child:
            self._start_watchdog()
        id, label = INTERRUPT_PREFIX + interrupt.id, self._label(interrupt)
        if self._may_sleep(interrupt) and self._local.claim("start of an interrupt"):
            self._started_asleep.add(interrupt.id)
            start = InterruptStart(argument, summary(label), workflow.info().priority)
            with suppress(FailureError):  # then it becomes a child, unless it exists after all
                # With the interrupt's id as its own, the activity names it in the run's history.
                await self._local.run(INTERRUPT_ACTIVITY, pack(start), label, id)
                return
        if handle := await commands.start(waiting.taken_by, id, pack(argument), label):
            self._observe(interrupt, handle, when_gone)

    def _may_sleep(self, interrupt: Interrupt) -> bool:
        launch = self._launch
        is_allowed = launch.fast_path and Change.SLEEPING_INTERRUPTS in launch.changes
        return is_allowed and interrupt.waiting.starts_asleep

    async def ask_to_expire(self, interrupt: Interrupt, deadline: float) -> bool:
        return await tell(INTERRUPT_PREFIX + interrupt.id, "expire", pack(deadline))

    async def ask_to_cancel(self, interrupt: Interrupt) -> bool:
        self.closing.add(id := INTERRUPT_PREFIX + interrupt.id)
        is_open = await tell(id, "cancel")
        is_young = workflow.time() < interrupt.created + SLEEP_SECONDS
        is_child = interrupt.id in self._observed  # an earlier execution's may sleep as well
        if is_open and is_young and self._may_sleep(interrupt) and not is_child:
            with suppress(FailureError):  # a cancel request wakes it, unless it has closed
                await workflow.get_external_workflow_handle(id).cancel()
        return is_open

    async def cancel_spare(self, id: InterruptId) -> None:
        def is_ours() -> bool:
            return id in self._engine.state.interrupts

        # This may be the repeat of the lost workflow task, and about to create that very interrupt.
        await until(is_ours, deadline=workflow.time() + 1, summary="Check on a spare interrupt")
        if not is_ours():
            await tell(INTERRUPT_PREFIX + id, "cancel")
        self.spares.discard(id)

    async def wait_in_line(self, interrupt: Interrupt, deadline: float | None) -> None:
        await self.places.wait_in_line(interrupt, deadline)

    # Sub-workflows.

    async def start_child(
        self, interrupt: Interrupt, child: Child, when_gone: Callable[[], None]
    ) -> ChildReport:
        launch = self._launch_of(interrupt, child).carrying_on(child.source)
        type, argument = RUN_WORKFLOW, pack(launch)
        if items := child.fan:
            last_first = dataclasses.replace(items, launches=items.launches[::-1])
            type, argument = MAP_WORKFLOW, pack(MapState(self._commands.run, launch, last_first))
        if size(argument) > launch.max_bytes:
            error = too_large("the sub-workflow with its inputs", size(argument), launch.max_bytes)
            return ChildReport(child.run_id, "failed", error=error)
        if launch.ancestors:
            self._start_watchdog()
        name = launch.plan.name
        if handle := await self._commands.start(type, child.run_id, argument, name, launch):
            self._observe(interrupt, handle, when_gone)
        elif not await tell(child.run_id, "ping"):
            error = "it had ended before this run was reset"
            self._engine.reported(ChildReport(child.run_id, "failed", error=error))
        return ChildReport(child.run_id, "running")

    async def signal_child(self, run_id: RunId, action: SignalKind) -> bool:
        reason = f"passed on by {self._commands.run.run_id}"
        signal = Signal(str(workflow.uuid4()), action, reason, force=True)
        return await tell(run_id, "control", pack(signal))

    def _launch_of(self, interrupt: Interrupt, child: Child) -> Launch:
        run, task = self._commands.run, self._engine.task(interrupt.job_id)
        changes, is_forgotten = self._launch.changes, child.mode == "forget"
        stops_with_run = not is_forgotten and Change.STOP_CHILDREN in changes
        assert task.node.child
        launch = self._launch.of_child(
            task.node.child.workflow_id,
            inputs=child.inputs,
            message=child.message,
            traceparent=interrupt.waiting.traceparent or run.traceparent,
            parent=None if is_forgotten else run.run_id,
            key=run.launch_key and key_under(job_key(run.launch_key, task), str(task.attempt)),
            ancestors=[*run.ancestors, run.run_id] if stops_with_run else [],
            is_paced=Change.HISTORY_ROOM in changes,
            seat=_seat_of(child, task, run),
        )
        if task.node.id not in self._launch.plan.tools:
            return launch
        fed = self._engine.fed_values(task.node.id)
        plan, inputs = with_lent_tools(launch.plan, self._launch.plan, task.node.id, fed)
        return dataclasses.replace(launch, plan=plan, inputs=launch.inputs | inputs)

    # Both interrupts and sub-workflows.

    async def wait_on(
        self,
        interrupt: Interrupt,
        is_over: Callable[[], object],
        deadline: float | None,
        when_gone: Callable[[], None],
    ) -> None:
        """Wait for `is_over` or the deadline.

        Temporal does not report the end of a partner that an earlier execution started. So such a
        partner is pinged once a day, in case someone has terminated it. One that was started
        asleep is no child either, but it is left to the deadline, so that waiting costs nothing.
        """
        label = summary(self._label(interrupt))
        is_bounded = deadline is not None and interrupt.id in self._started_asleep
        while (partner := _partner_of(interrupt)) and not (
            is_bounded or interrupt.id in self._observed
        ):
            next_ping = workflow.time() + CHECK_EVERY
            if deadline is not None and deadline <= next_ping:
                break
            await until(is_over, deadline=next_ping, summary=label)
            if is_over():
                return
            if not await tell(partner, "ping"):
                when_gone()
        await until(is_over, deadline=deadline, summary=label)

    def watch_earlier_children(self) -> None:
        """Start this execution's watchdog if an earlier execution has left children running."""
        state = self._engine.state
        if state.open_tracked() or any(k.waiting.has_child for k in state.interrupts.values()):
            self._start_watchdog()

    def awaited(self) -> list[str]:
        """The ids of the workflows that have yet to report to this run."""
        state = self._engine.state
        undecided = (each for each in state.interrupts.values() if not each.verdict)
        return [*filter(None, map(_partner_of, undecided)), *state.open_tracked()]

    def _start_watchdog(self) -> None:
        if Change.STOP_CHILDREN in self._launch.changes:
            self.watchdog.start(self.awaited)

    def _observe(
        self, interrupt: Interrupt, handle: asyncio.Future[RawValue], when_gone: Callable[[], None]
    ) -> None:
        self._observed.add(interrupt.id)
        when_ended(handle, when_gone)

    def _label(self, interrupt: Interrupt) -> str:
        return self._engine.topology.nodes[interrupt.node].label


def _seat_of(child: Child, task: Task, run: RunInfo) -> str | None:
    """See `Launch.seat`."""
    if run.session is None:
        return ""
    if run.seat is None or child.fan or child.mode != "await" or task.call_path:
        return None
    return f"{run.seat}{run.workflow_id}:{task.node.id}/"


def _partner_of(interrupt: Interrupt) -> str | None:
    """The id of the workflow whose signal ends this wait."""
    if interrupt.waiting.workflow_type:
        return INTERRUPT_PREFIX + interrupt.id
    return interrupt.waiting.shown().child_run_id
