"""The run's workflow: it runs `engine.run_loop`, takes signals and queries, and reports its end."""

import dataclasses

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.ids import InterruptId, JobId
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.migration.requests import MigrationRequest
from flowdrop_temporal.engine.report import RunResult, result, to_parent
from flowdrop_temporal.engine.run_loop import RunLoop
from flowdrop_temporal.engine.state import Restart, Signal
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.memory import Edit, Memory
from flowdrop_temporal.jobs.verdicts import News, Verdict
from flowdrop_temporal.protocol.children import RoomRequest
from flowdrop_temporal.protocol.interrupts import Extension
from flowdrop_temporal.protocol.lines import Offer
from flowdrop_temporal.protocol.lists import LISTS_QUERY
from flowdrop_temporal.protocol.memory import Recall
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.protocol.runs import JournalRequest, SignalStatus
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.history_room import ReportingWorkflow
from flowdrop_temporal.workflows.common.run_lists import RunLists
from flowdrop_temporal.workflows.common.signals import despite_cancel, signal, until
from flowdrop_temporal.workflows.run import end, moving, shared_plans, start, views
from flowdrop_temporal.workflows.run.host import TemporalHost
from flowdrop_temporal.workflows.run.turn import SessionTurn

ORPHANED = "parent-terminated"
"""The id of the signal by which a run cancels itself when a run above it was terminated."""


@workflow.defn(name=RUN_WORKFLOW, sandboxed=False)
class RunWorkflow(ReportingWorkflow):
    """The Temporal workflow of one run."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self.lists = RunLists()
        launch = start.read_launch(raw, self.lists)
        topology, arrival = shared_plans.shared(launch.plan), launch.arrival
        self._launch = launch = dataclasses.replace(launch, plan=topology.plan, arrival=None)
        state, self._run = start.first_state(launch), start.run_info(launch)
        self.engine = Engine(topology, state, workflow.time)
        if arrival:
            self.engine.migrations.arrive(arrival)
        if refusal := start.refusal(launch):
            self.engine.end(refusal)
        self._commands = Commands(
            self._run, lambda: state.ending, self.parent_terminated, self.lists
        )
        self._host = TemporalHost(self.engine, launch, self._commands)
        self._turn = SessionTurn(self.engine, self._run)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        self._host.spawn(self._host.room.answer_requests())
        self._host.partners.watch_earlier_children()
        if self.engine.state.awaits_turn:
            self._host.spawn(self._turn.wait())
        if self.engine.state.awaits_place:
            places = self._host.partners.places
            self._host.spawn(places.wait_for_place(lambda: self._turn.is_behind))
        await RunLoop(self.engine, self._host).run()
        return await despite_cancel(self._end())

    async def _end(self) -> RawValue:
        """Start any compensation, report to any parent, and return the run's result.

        A parent and a compensation get the markers of secrets, since their nodes need the secrets.
        """
        result, launch, commands = self._stored_result(), self._launch, self._commands
        if launch.is_turn:
            await self._turn.end()
        await end.compensate(result, self.engine.state, launch, commands)
        if launch.parent:
            report = to_parent(result, launch.max_bytes, tells_cause=launch.is_paced)
            report = dataclasses.replace(report, usage=self.engine.state.usage)
            await self.send_report(launch.parent, report, commands, is_paced=launch.is_paced)
        await self._host.partners.watchdog.dismiss()
        await self._host.partners.places.leave()
        await until(lambda: not self._host.partners.spares)
        return await end.own_result(result, launch, commands)

    @property
    def mask_key(self) -> str | None:
        return self._run.mask_key

    def full_result(self) -> RunResult:
        return secret_markers.shown(self._stored_result(), self.mask_key)

    def _stored_result(self) -> RunResult:
        answer = result(self._run.run_id, self._launch.plan, self.engine.state)
        if compensation := end.compensation(answer, self._launch.plan, self._run):
            answer.metadata["compensation_run_id"] = compensation[1]
        return answer

    # Signals and queries.

    @signal(Signal)
    def control(self, request: Signal) -> None:
        """Cancel, pause, resume or retry the run."""
        self.is_unwanted |= request.action == "cancel"
        self.engine.request(request)

    @signal(MigrationRequest)
    def migrate(self, request: MigrationRequest) -> None:
        """Move the run to another plan, once its jobs in flight have ended."""
        if not moving.was_dropped(request, self._launch):
            self.engine.migrations.request(request)

    @workflow.query
    def foresee_migration(self, raw: RawValue) -> RawValue:
        return pack(self.engine.migrations.foresee(unpack(raw, Plan)))

    @workflow.query
    def migration(self, raw: RawValue) -> RawValue:
        """How the request with this id stands, in a list that is empty if it has not been seen."""
        found = self.engine.state.migrations.get(unpack(raw, str))
        return pack([found] if found else [])

    @signal()
    def parent_terminated(self) -> None:
        """Cancel the run, unless it is fire-and-forget. A watchdog sends this to all children."""
        if self._launch.ancestors:
            reason = "a run above it was terminated"
            self.control(Signal(ORPHANED, "cancel", reason, force=True))

    @signal(RoomRequest)
    def ask_room(self, request: RoomRequest) -> None:
        """Queue a request for room from one of this run's interrupts or sub-workflows."""
        self._host.room.requests[request.id] = request.bytes

    @signal(RoomRequest)
    def ask_room_for_job(self, request: RoomRequest) -> None:
        self._host.job_room.ask(request)

    @workflow.query
    def room_for_job(self, raw: RawValue) -> RawValue:
        return pack(self._host.job_room.is_granted(JobId(unpack(raw, str))))

    @signal(Restart)
    def restarted(self, restart: Restart) -> None:
        """Hear from a job's activity that it is not the first to run that task."""
        self.engine.restarted(restart)

    @signal(Verdict)
    def verdict(self, verdict: Verdict) -> None:
        """Take the verdict of one of this run's interrupts."""
        self.engine.closed(verdict)

    @signal(str)
    def cancel_if_spare(self, id: InterruptId) -> None:
        """Hear from an interrupt that does not know whether this run has it."""
        if id not in self.engine.state.interrupts:
            self._host.partners.spares.add(id)
            self._host.spawn(self._host.partners.cancel_spare(id))

    @signal(News)
    def news(self, news: News) -> None:
        """Take the news of a vote, a reminder or an escalation from one of this run's prompts."""
        self.engine.heard(news)

    @signal(Extension)
    def extended(self, extension: Extension) -> None:
        """Take the new deadline of one of this run's interrupts."""
        self.engine.extended(extension.interrupt_id, extension.until)

    @signal(ChildReport)
    def report(self, ended: ChildReport) -> None:
        """Take the report of one of this run's sub-workflows."""
        self.engine.reported(ended)

    @signal()
    def your_turn(self) -> None:
        self._turn.is_called = True

    @signal(Offer)
    def offer(self, offer: Offer) -> None:
        self._host.partners.places.offered(offer)

    @signal(Offer)
    def check_place(self, offer: Offer) -> None:
        self._host.partners.places.checked(offer)

    @signal(Edit)
    def edit(self, edit: Edit) -> None:
        """Take an edit to the run's own memory, from one of its jobs or of its sub-workflows'."""
        state = self.engine.state
        state.memory = state.memory or Memory()
        state.memory.apply(edit)

    @workflow.query
    def recall(self, raw: RawValue) -> RawValue:
        return views.recalled(self.engine.state, unpack(raw, Recall))

    @workflow.query
    def result(self) -> RawValue:
        """The run's result so far."""
        return pack(views.fitted(self.full_result(), self._run.max_bytes), complete=True)

    @workflow.query
    def journal(self, raw: RawValue) -> RawValue:
        request = unpack(raw, JournalRequest)
        limit = self._run.max_bytes
        return pack(views.journal_page(self.engine, request, limit, self.mask_key, self.lists))

    @workflow.query
    def open_work(self) -> RawValue:
        limit = self._run.max_bytes
        return pack(views.open_work(self.engine, limit, self.mask_key, self.lists))

    @workflow.query(name=LISTS_QUERY)
    def lists_after(self, mark: RawValue) -> RawValue:
        return pack(self.lists.page(unpack(mark, str)))

    @workflow.query(name="judgement")
    def signal_status(self, raw: RawValue) -> RawValue:
        refusals, signal_id = self.engine.state.judged, unpack(raw, str)
        return pack(SignalStatus(signal_id in refusals, refusals.get(signal_id)))
