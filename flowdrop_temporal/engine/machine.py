"""The engine as its callers see it, and the run's own status: its signals, pauses and end."""

from collections.abc import Callable
from dataclasses import replace

from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.engine.interrupts import Interrupts
from flowdrop_temporal.engine.iteration import stopped_early
from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.journal import Journal, Stretch
from flowdrop_temporal.engine.migration.requests import Migrations
from flowdrop_temporal.engine.state import ANNOUNCEMENTS, Ending, OpenStatus, Refusal, Signal, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.tasks import Task

REMEMBERED_SIGNALS = 200


class Engine:
    """Makes all decisions of one run. The package's docstring lists what to tell it and ask it."""

    def __init__(self, topology: Topology, state: State, now: Callable[[], float]) -> None:
        self.topology, self.state, self.now = topology, state, now
        self._journal = journal = Journal(state, now)
        self._jobs = jobs = Jobs(topology, journal)
        self._interrupts = interrupts = Interrupts(journal, jobs)
        self.migrations = Migrations(topology, journal, jobs)

        self.events = journal.events  # all since this engine was made
        self.journal = journal.entries  # the same, without those of the `stretches`
        self.stretches = journal.stretches
        self.end = journal.end
        self.revise = journal.revise
        # The pause or cancel in force. Unlike the state, this keeps a cancel after the run's end.
        self.last_signal = state.signal

        self.running = jobs.running
        self.stops = jobs.stops
        self.upcoming = jobs.upcoming
        self.task = jobs.task
        self.finish = jobs.finish
        self.release = jobs.release
        self.fed_values = jobs.tools.fed_values
        self.restarted = jobs.restarted

        self.opened = interrupts.opened
        self.called = interrupts.called
        self.closed = interrupts.closed
        self.heard = interrupts.heard
        self.track = interrupts.track
        self.passed_on = interrupts.passed_on
        self.reported = interrupts.reported
        self.extended = interrupts.extended

        if not state.seq:
            journal.announce("run.started")
            jobs.begin()

    @property
    def revision(self) -> int:
        """A number that grows with every change to the state."""
        return self._journal.revision

    def next_task(self) -> Task | None:
        """Start the upcoming job. A run that was paused or interrupted resumes first."""
        if self.state.standing != "running" and self.upcoming():
            self._set_status("running")
        return self._jobs.next_task()

    def took_over(self, stretch: Stretch) -> None:
        """Go on from the state of a burst's copy, which `catching_up` has put in."""
        self._jobs.read_state_again()
        self._journal.stretches.append(stretch)
        self._journal.revise()

    def begin_turn(self, chat: PortValues) -> None:
        """Let jobs start, now that the earlier turns of the run's session have ended."""
        self.state.awaits_turn, self.state.chat = False, chat
        self._journal.revise()

    def take_place(self, number: str) -> None:
        """Let jobs start, now that the workflow's `concurrency` has a place for the run."""
        assert self.state.place
        self.state.place = replace(self.state.place, number=number)
        self._journal.revise()

    def request(self, signal: Signal) -> Refusal | None:
        """Accept or refuse a signal. A repeat of the signal gets the same answer.

        An accepted cancel or pause stays pending, and `next_task` sees it (INT-5).
        """
        state = self.state
        if signal.id in state.judged:
            return state.judged[signal.id]
        refusal = signal.refusal(state.signal.action if state.signal else None)
        if state.finished is not None:
            refusal = "PIPELINE_TERMINAL"
        if not refusal and signal.action == "retry":
            was_held = self._interrupts.close_holds("resolved", signal.by)
            refusal = None if was_held else "NO_HELD_JOB"
        elif not refusal:
            self.last_signal = state.signal = None if signal.action == "resume" else signal
            if signal.action == "cancel":
                self._journal.end(
                    Ending("cancelled", {"signal_id": signal.id, "reason": signal.reason})
                )
        self._journal.revise()
        state.judged[signal.id] = refusal
        if len(state.judged) > REMEMBERED_SIGNALS:
            del state.judged[next(iter(state.judged))]
        return refusal

    def settle(self) -> None:
        """Update the run's status. With no job in flight, it may pause, wait or end (ORC-11)."""
        state = self.state
        if state.finished is not None or state.is_migrating:
            return
        if state.ending:
            self._interrupts.close_holds("cancelled")
            if not self.running and not state.interrupts:
                self._finish(state.ending)
        elif not (state.jobs or state.signal):
            self._set_status("running")
            self._finish(Ending("completed"))
        elif self.running:
            self._set_status("running")
        elif state.signal:
            self._set_status("paused")
        else:
            is_stuck = all(
                job.interrupt_id or job.awaits_calls or job.id in state.unfed
                for job in state.jobs.values()
            )
            self._set_status("interrupted" if is_stuck else "running")

    def _set_status(self, status: OpenStatus) -> None:
        state = self.state
        for event in ANNOUNCEMENTS.get((state.standing, status), ()):
            if event == "run.paused" and state.signal:
                self._journal.announce(event, signal_id=state.signal.id, reason=state.signal.reason)
            elif event == "run.interrupted":
                self._journal.announce(event, interrupt_id=next(iter(state.interrupts)))
            else:
                self._journal.announce(event)
        state.standing = status

    def _finish(self, ending: Ending) -> None:
        state = self.state
        state.ending = ending
        self._jobs.sweep(ending)
        for node_id, foreach in state.iterations.items():
            if not foreach.done and ending.outcome == "completed" and not ending.stopped:
                state.warn(stopped_early(node_id))

        state.signal = None  # INT-17
        state.finished = self._journal.now()
        if ending.outcome == "cancelled":
            self._journal.announce("run.cancelled", **ending.metadata)
        duration = round(state.finished - state.started, 6)
        # ORC-15
        self._journal.announce("run.completed", status=ending.outcome, execution_time=duration)
