"""One FlowDrop run is one Temporal workflow: a thin loop around the engine.

Workflow code here is deterministic by construction and changes no state outside its run, which
import-linter and the recorded histories hold. So it runs outside the sandbox.
"""

import asyncio
import dataclasses
from collections.abc import Coroutine
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core import markers
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.report import RunResult, result, to_parent
from flowdrop_temporal.engine.state import Ending, Job, Signal
from flowdrop_temporal.jobs.tasks import ChildReport, Task, Verdict, Waiting
from flowdrop_temporal.protocol.children import RoomRequest
from flowdrop_temporal.protocol.interrupts import Extension
from flowdrop_temporal.protocol.names import MEMO_KEY, RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.protocol.runs import JournalRequest, Launch, Memo, SignalStatus
from flowdrop_temporal.workflows import webhooks
from flowdrop_temporal.workflows.common import team_calls
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history import HistorySize
from flowdrop_temporal.workflows.common.history_room import HistoryRoom, ReportingWorkflow
from flowdrop_temporal.workflows.common.signals import despite_cancel, is_cancelled, signal, until
from flowdrop_temporal.workflows.run import bursts, end, shared_plans, start, views
from flowdrop_temporal.workflows.run.job_room import JobRoom
from flowdrop_temporal.workflows.run.spans import measure
from flowdrop_temporal.workflows.run.waits import Waits

TEMPORALS_CANCEL, ORPHANED = "temporal-cancel", "parent-terminated"
"""The ids of the cancels that no person sent."""

ROLL_OVER_AT_EVENTS = 10_000
"""Of our own, which bursts make many of. Otherwise, a run rolls over when Temporal suggests it."""


@workflow.defn(name=RUN_WORKFLOW, sandboxed=False)
class RunWorkflow(ReportingWorkflow):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        launch = start.read_launch(raw)
        topology = shared_plans.shared(launch.plan)
        self._launch = launch = dataclasses.replace(launch, plan=topology.plan)
        state, self._run = start.first_state(launch), start.run_info(launch)
        self._memo = _current_memo(launch)
        self.engine = Engine(topology, state, workflow.time)
        self._commands = Commands(self._run, lambda: state.ending, self.parent_terminated)
        self._bursts = bursts.Bursts(self.engine, self._commands)
        self._waits = Waits(self.engine, self._commands, launch)
        self._room = HistoryRoom(
            self._commands.history,
            launch.room_requests,
            count_awaited=lambda: len(state.interrupts),
            is_awaited=self._waits.is_awaited,
            is_urgent=lambda id: state.ending or id in self._waits.closing,
        )
        self._job_room = JobRoom(self._room, self._commands)
        self._keeps_room = Change.HISTORY_ROOM in launch.changes
        if self._keeps_room:
            self._commands.may_repeat = self._job_room.may_repeat
        self._tasks: dict[asyncio.Task[None], None] = {}
        self._published = 0  # entries of the journal
        self._bytes_in_flight = 0  # of the inputs of jobs that have been handed out
        self._too_large_at: HistorySize | None = None
        self._bug: BaseException | None = None

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        engine, state = self.engine, self.engine.state
        self._spawn(self._room.answer_requests())
        for watching in self._waits.carried_over():
            self._spawn(watching)
        for job in state.jobs.values():
            if job.not_before is not None:
                self._spawn(self._back_off(job))

        while True:
            self._see_temporals_cancel()
            if self._may_roll_over():
                self._roll_over()
            # INT-5: the engine hands out no task while a cancel or a pause is pending.
            while not self._is_draining() and (task := engine.next_task()):
                self._start(task)
            if not self._waits.is_stopping_children():
                engine.settle()
            seen = engine.revision
            await self._publish()
            if state.finished is not None:
                return await despite_cancel(self._conclude())
            await self._next_fact(seen)

    def _start(self, task: Task) -> None:
        weight = self._commands.stored_size(len(dumps(task.inputs)))
        self._bytes_in_flight += weight
        ask_above = self._job_room.promise(task) if self._keeps_room else None
        self._spawn(self._work(task, weight, ask_above))

    async def _work(self, task: Task, weight: int, ask_above: int | None) -> None:
        promised_to = task.job_id  # a burst may end with another job
        if self._launch.fast_path and bursts.can_run(task):
            task, outcome = await self._bursts.run(task)
        else:
            outcome = await self._commands.execute(task, ask_above)
        if isinstance(outcome, Waiting) and outcome.type == "temporal_activity":
            outcome = await team_calls.call_activity(
                outcome.context, task.node.label, self._commands
            )
        self._bytes_in_flight -= weight
        job = self.engine.state.jobs[task.job_id]
        if interrupt := self.engine.finish(job.id, outcome):
            await self._waits.open(interrupt)
            self._spawn(self._waits.watch(interrupt))
        self._job_room.release(promised_to)
        if job.not_before is not None:
            await self._back_off(job)

    async def _back_off(self, job: Job) -> None:
        state = self.engine.state
        await until(lambda: state.ending, deadline=job.not_before, summary="Back off")
        if not state.ending:
            self.engine.release(job.id)

    async def _next_fact(self, seen: int) -> None:
        def is_there_news() -> object:
            is_unseen = is_cancelled() and TEMPORALS_CANCEL not in self.engine.state.judged
            return self.engine.revision != seen or is_unseen or self._bug or self._may_roll_over()

        try:
            await until(is_there_news)
        except asyncio.CancelledError:
            if not is_cancelled():
                raise
        if self._bug:
            raise self._bug  # fails the workflow task, so the run waits for a mended worker

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._tasks[task]
            self._bug = self._bug or (None if task.cancelled() else task.exception())

        self._tasks[task := asyncio.create_task(work)] = None
        task.add_done_callback(done)

    def _see_temporals_cancel(self) -> None:
        if is_cancelled():
            reason = workflow.cancellation_reason() or None
            self.engine.request(Signal(TEMPORALS_CANCEL, "cancel", reason, force=True))

    async def _publish(self) -> None:
        if (memo := views.memo(self.engine.state, self._memo)) != self._memo:
            self._memo = memo
            workflow.upsert_memo({MEMO_KEY: pack(memo)})
        news, self._published = self.engine.journal[self._published :], len(self.engine.journal)
        measure(news, self._run, self.engine.topology)
        if self._launch.webhooks:
            await despite_cancel(webhooks.hand_over(news, self._commands))

    async def _conclude(self) -> RawValue:
        """A parent and a compensation get the markers of secrets, as their nodes need those."""
        result, launch, commands = self._stored_result(), self._launch, self._commands
        await end.compensate(result, self.engine.state, launch, commands)
        if launch.parent:
            report = to_parent(result, launch.max_bytes, tells_cause=launch.is_paced)
            await self.send_report(launch.parent, report, commands, is_paced=launch.is_paced)
        await self._waits.watchdog.dismiss()
        return await end.own_result(result, launch, commands)

    # Continue-as-new.

    def _may_roll_over(self) -> bool:
        engine, history = self.engine, self._commands.history.now()
        if engine.running or self._waits.forwarding or engine.state.ending or not engine.state.jobs:
            return False
        is_due = history.suggests_rollover or len(engine.journal) > ROLL_OVER_AT_EVENTS
        is_due = history.is_full() or (is_due and history != self._too_large_at)
        return is_due and not self._has_to_start_webhooks()

    def _has_to_start_webhooks(self) -> bool:
        """`run.started` starts their workflow, and a later execution no longer has that event."""
        is_unpublished = self._launch.webhooks and not (self._launch.state or self._published)
        return is_unpublished and workflow.patched("webhooks-before-rolling-over")

    def _is_draining(self) -> bool:
        """New jobs wait for room in the history or, if it is full, for a quiet moment."""
        history = self._commands.history.now()
        if self._keeps_room and self._job_room.is_short():
            return bool(self.engine.running) or history.is_full()
        return bool(self.engine.running) and history.is_full(self._bytes_in_flight)

    def _roll_over(self) -> None:
        """There is no `await` in here, so no signal can come between the state and its end."""
        state = self.engine.state
        launch = pack(dataclasses.replace(self._launch, inputs={}, message=None, state=state))
        if size(launch) > self._run.max_bytes:
            self._carry_on_or_fail(size(launch))
            return
        memo = dataclasses.replace(
            views.memo(state, self._memo),
            started=state.started,
            first_seq=state.seq + 1,
            previous=workflow.info().run_id,
        )
        measure(self.engine.journal[self._published :], self._run, self.engine.topology)
        workflow.continue_as_new(launch, memo={**_raw_memo(), MEMO_KEY: pack(memo)})

    def _carry_on_or_fail(self, state_size: int) -> None:
        """The state is too large to carry over, but the run may end before it has to be."""
        self._too_large_at = self._commands.history.now()
        if self._too_large_at.is_full():
            message = too_large("the state of this long run", state_size, self._run.max_bytes)
            error = {"message": message, "code": "value_too_large", "node_id": None}
            self.engine.end(Ending("failed", {"error": error | {"retryable": False}}))

    @property
    def mask_key(self) -> str | None:
        return self._run.mask_key

    def full_result(self) -> RunResult:
        return markers.shown(self._stored_result(), self.mask_key)

    def _stored_result(self) -> RunResult:
        answer = result(self._run.run_id, self._launch.plan, self.engine.state)
        if compensation := end.compensation(answer, self._launch.plan, self._run):
            answer.metadata["compensation_run_id"] = compensation[1]
        return answer

    # Signals and queries.

    @signal(Signal)
    def control(self, request: Signal) -> None:
        """Cancel, pause or resume."""
        self.is_unwanted |= request.action == "cancel"
        self.engine.request(request)

    @signal()
    def parent_terminated(self) -> None:
        """From a watchdog, which cannot tell the children that are fire-and-forget."""
        if self._launch.ancestors:
            reason = "a run above it was terminated"
            self.control(Signal(ORPHANED, "cancel", reason, force=True))

    @signal(RoomRequest)
    def ask_room(self, request: RoomRequest) -> None:
        """From an interrupt or a sub-workflow of this run."""
        self._room.requests[request.id] = request.bytes

    @signal(RoomRequest)
    def ask_room_for_job(self, request: RoomRequest) -> None:
        self._job_room.ask(request)

    @workflow.query
    def room_for_job(self, raw: RawValue) -> RawValue:
        return pack(self._job_room.is_granted(unpack(raw, str)))

    @signal(Verdict)
    def verdict(self, verdict: Verdict) -> None:
        """From an interrupt of this run."""
        self.engine.closed(verdict)

    @signal(Extension)
    def extended(self, extension: Extension) -> None:
        """From an interrupt of this run."""
        self.engine.extended(extension.interrupt_id, extension.until)

    @signal(ChildReport)
    def report(self, ended: ChildReport) -> None:
        """From a sub-workflow of this run."""
        self.engine.reported(ended)

    @workflow.query
    def result(self) -> RawValue:
        """The run's answer as it stands."""
        return pack(views.fitted(self.full_result(), self._run.max_bytes), complete=True)

    @workflow.query
    def journal(self, raw: RawValue) -> RawValue:
        request = unpack(raw, JournalRequest)
        return pack(views.journal_page(self.engine, request, self._run.max_bytes, self.mask_key))

    @workflow.query
    def open_work(self) -> RawValue:
        return pack(views.open_work(self.engine.state, self._run.max_bytes, self.mask_key))

    @workflow.query
    def judgement(self, raw: RawValue) -> RawValue:
        judged, signal_id = self.engine.state.judged, unpack(raw, str)
        return pack(SignalStatus(signal_id in judged, judged.get(signal_id)))


def _raw_memo() -> dict[str, RawValue]:
    return {key: workflow.memo_value(key, type_hint=RawValue) for key in workflow.info().raw_memo}


def _current_memo(launch: Launch) -> Memo:
    raw = workflow.memo_value(MEMO_KEY, None, type_hint=RawValue)
    return unpack(raw, Memo) if raw else Memo(launch.plan.workflow_id)
