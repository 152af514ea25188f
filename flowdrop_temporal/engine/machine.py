"""The engine: takes a run's jobs, interrupts and signals from one status to the next."""

import dataclasses
from collections.abc import Callable

from flowdrop_temporal.engine import shared
from flowdrop_temporal.engine.flow import Flow, Ready
from flowdrop_temporal.engine.state import (
    ANNOUNCEMENTS,
    JOB_MOVES,
    Ending,
    Entry,
    Interrupt,
    Job,
    JobStatus,
    Refusal,
    Signal,
    Standing,
    State,
)
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.jobs import (
    Answered,
    ChildReport,
    Completed,
    Failed,
    InterruptStatus,
    Iterating,
    Outcome,
    Skipped,
    Task,
    Verdict,
    Waiting,
)
from flowdrop_temporal.values import Json

REMEMBERED_SIGNALS = 200
MAX_BACKOFF = 24 * 3600
SKIP_REASON = "branch_not_active"


class Engine:
    def __init__(self, topology: Topology, state: State, now: Callable[[], float]) -> None:
        self.topology, self.state, self.now = topology, state, now
        self.revision = 0  # grows with every change to the state
        self.journal: list[Entry] = []  # since this engine was made
        self.running = {job.id: job for job in state.jobs.values() if job.status == "running"}
        self._flow = Flow(topology, state)
        if not state.seq:
            self._announce("run.started")
            self._create(self._flow.roots())

    # Signals (INT-5, INT-16).

    def request(self, signal: Signal) -> Refusal | None:
        """Judge a signal, once. An accepted one stays pending, and `next_task` sees it."""
        state = self.state
        if signal.id in state.judged:
            return state.judged[signal.id]
        refusal = signal.refusal(state.signal.action if state.signal else None)
        if state.finished is not None:
            refusal = "PIPELINE_TERMINAL"
        if not refusal and signal.action == "retry":
            refusal = None if self._close_holds("resolved", signal.by) else "NO_HELD_JOB"
        elif not refusal:
            state.signal = None if signal.action == "resume" else signal
            if signal.action == "cancel":
                self.end(Ending("cancelled", {"signal_id": signal.id, "reason": signal.reason}))
        self.revision += 1
        state.judged[signal.id] = refusal
        if len(state.judged) > REMEMBERED_SIGNALS:
            del state.judged[next(iter(state.judged))]
        return refusal

    def end(self, ending: Ending) -> None:
        """The first cause to end a run stands, except that a node's stop yields to any other."""
        if not self.state.ending or (self.state.ending.stopped and not ending.stopped):
            self.state.ending = ending
            self.revision += 1

    # Jobs.

    def upcoming(self) -> Job | None:
        """The job that may start now. Jobs start in the order in which they became ready.

        Nothing overtakes a pure job, which is quick, so pure work is the same in every run.
        """
        state, steps = self.state, self.topology.steps
        if state.signal or state.ending or not state.queue:  # INT-5
            return None
        if len(self.running) >= state.max_parallel:
            return None
        working = [steps[job.node] for job in self.running.values() if not job.interrupt_id]
        if any(step.pure for step in working):
            return None
        job = state.jobs[state.queue[0]]
        if shared.is_read_by(steps[job.node]) and any(map(shared.is_read_by, working)):
            return None
        return job

    def next_task(self) -> Task | None:
        """Start the upcoming job. Those that need no node to run are finished on the way."""
        while job := self.upcoming():
            step = self.topology.steps[job.node]
            self._move(job, "running")
            if job.started is None:
                job.started, job.inputs = self.now(), self._flow.inputs(job)
                self._announce("job.started", node_id=job.node, job_id=job.id)
            if job.error:
                self._fail(job, job.error)
            elif job.reentry is not None and job.node in self.state.iterations:
                self._complete(job, self._flow.iterate(job))
            else:
                return self.task(job.id, internal=shared.internal_inputs(step, self.state, job))
        return None

    def task(self, job_id: str, internal: dict[str, Json] | None = None) -> Task:
        job = self.state.jobs[job_id]
        step, inputs = self.topology.steps[job.node], job.inputs | (internal or {})
        return Task(job.id, step, inputs, job.repeat, job.attempt, job.consent, job.answered)

    def finish(self, job_id: str, outcome: Outcome) -> Interrupt | None:
        """Take a task's outcome. If the job now has an interrupt, the caller must open it."""
        job = self.state.jobs[job_id]
        match outcome:
            case Completed():
                if outcome.stop:
                    self.end(Ending("completed", {"stopped_by": job.node}, stopped=True))
                self._complete(job, outcome.outputs)
            case Iterating():
                self._complete(job, self._flow.iterate(job, outcome.items))
            case Skipped():
                self._close(job, "skipped", reason=SKIP_REASON)
            case Failed():
                self._fail(job, outcome)
            case Waiting() if self.state.ending:
                self._close(job, "cancelled")  # nobody has been asked for anything yet
            case Waiting():
                self.revision += 1
                job.interrupt_id, job.answered = outcome.id, None  # an answer is used once
                if outcome.child and outcome.child.mode == "track":
                    self.state.tracked[outcome.child.run_id] = None
                interrupt = Interrupt(outcome, job.id, job.node, created=self.now())
                self.state.interrupts[interrupt.id] = interrupt
                return interrupt
        return None

    def release(self, job_id: str) -> None:
        """A retry has backed off for long enough."""
        self.revision += 1
        self.state.jobs[job_id].not_before = None
        self.state.queue.append(job_id)

    def _create(self, ready: list[Ready]) -> None:
        for found in ready:
            job = self._new_job(found.node)
            job.reentry, job.error = found.reentry, found.error
            self.state.queue.append(job.id)

    def _new_job(self, node: str) -> Job:
        state = self.state
        state.job_count += 1
        job = Job(str(state.job_count), node, self.now(), rounds=self._flow.stamp(node))
        job.repeat = state.latest[node].repeat + 1 if node in state.latest else 0
        state.jobs[job.id] = job
        return job

    def _complete(self, job: Job, outputs: dict[str, Json]) -> None:
        state, plan = self.state, self.topology.plan
        job.outputs = outputs
        if self.topology.steps[job.node].reply and "message" in outputs:
            state.replies.append(outputs["message"])
        if isinstance(update := outputs.get("state_update"), dict):  # SG-3
            state.shared = shared.merged(state.shared, update)
            count = update.get("iterationCount")
            if isinstance(count, int) and count > plan.max_iterations:  # SG-14
                facts = {"max_iterations": plan.max_iterations, "current_iterations": count}
                self.end(Ending("failed", {**facts, "node_id": job.node}))
        self._close(job, "completed")

    def _fail(self, job: Job, failure: Failed) -> None:
        step = self.topology.steps[job.node]
        tries = job.attempt - job.forgiven
        if failure.retryable and tries <= step.max_retries and not self.state.ending:
            self._announce("job.retrying", node_id=job.node, job_id=job.id, code=failure.code)
            if step.retry_backoff:
                backoff = min(step.retry_backoff * 2 ** (tries - 1), MAX_BACKOFF)
                job.not_before = self.now() + backoff
            job.attempt, job.answered = job.attempt + 1, None
            self._move(job, "pending")
            return

        error: dict[str, Json] = {"message": failure.message, "code": failure.code}
        error |= {"node_id": job.node, "retryable": failure.retryable}
        error |= {"details": failure.details} if failure.details else {}
        is_routed = not failure.escaped and self.topology.handles_errors(job.node)
        if step.hold and not (is_routed or job.error or self.state.ending):
            self._hold(job, error)
            return
        job.error = failure
        if is_routed:  # ERR-7
            job.outputs, job.routed = {"error": error}, True
        else:
            self.end(Ending("failed", {"error": error}))
        self._close(job, "failed", code=failure.code, message=failure.message, routed=job.routed)

    def _close(self, job: Job, status: JobStatus, **data: Json) -> None:
        self._move(job, status)
        job.finished = self.now()
        job.consent = job.answered = job.reentry = None
        del self.state.jobs[job.id]
        self._announce(f"job.{status}", job, node_id=job.node, job_id=job.id, **data)
        self._create(self._flow.after(job))

    def _move(self, job: Job, status: JobStatus) -> None:
        assert status in JOB_MOVES[job.status], f"a {job.status} job cannot become {status}"
        if job.status == "pending" and job.id in self.state.queue:
            self.state.queue.remove(job.id)
        self.revision += 1
        job.status = status
        self.running.pop(job.id, None)
        if status == "running":
            self.running[job.id] = job
        elif status == "pending" and job.not_before is None:
            self.state.queue.append(job.id)

    # Interrupts (INT-1, INT-3, INT-18, INT-20).

    def opened(self, interrupt: Interrupt) -> None:
        """The interrupt exists and can be answered."""
        data = {"interrupt_id": interrupt.id, "node_id": interrupt.node}
        if (child := interrupt.waiting.child) and child.mode != "collect":
            data["child_run_id"] = child.run_id
        self._announce("interrupt.created", None, **data, interrupt_type=interrupt.waiting.type)
        interrupt.phase = "calling"
        if interrupt.verdict:
            self._announce_verdict(interrupt, interrupt.verdict)
        if interrupt.waiting.type != "external_call":
            self.called(interrupt)

    def called(self, interrupt: Interrupt, failure: Failed | None = None) -> None:
        """The job has done its part. After a `failure`, the interrupt has been closed."""
        interrupt.phase = "waiting"
        if interrupt.verdict:
            self._conclude(interrupt, interrupt.verdict, failure)
        else:
            self._move(self.state.jobs[interrupt.job_id], "interrupted")

    def closed(self, verdict: Verdict) -> None:
        """Take the first verdict on an interrupt, in whatever phase, and no other."""
        interrupt = self.state.interrupts.get(verdict.interrupt_id)
        if not interrupt or interrupt.verdict:
            return
        interrupt.verdict = verdict
        self.revision += 1
        if interrupt.phase != "opening":
            self._announce_verdict(interrupt, verdict)
        if interrupt.phase == "waiting":
            self._conclude(interrupt, verdict, None)

    def reported(self, report: ChildReport) -> None:
        """A sub-workflow has ended."""
        run_id = report.run_id
        if run_id in self.state.tracked and self.state.tracked[run_id] is None:
            self.state.tracked[run_id] = report
            self.revision += 1
        for interrupt in list(self.state.interrupts.values()):
            child = interrupt.waiting.child
            if child and child.run_id == run_id and child.mode in ("await", "collect"):
                status: InterruptStatus = "resolved"
                if interrupt.forwarded == "cancel" and report.status == "cancelled":
                    status = "cancelled" if self.state.ending else "expired"
                self.closed(Verdict(interrupt.id, status, self.now(), vars(report)))

    def extended(self, interrupt_id: str, until: float) -> None:
        if (interrupt := self.state.interrupts.get(interrupt_id)) and not interrupt.verdict:
            interrupt.extend(until)
            self.revision += 1
            if interrupt.phase != "opening":
                ids = {"interrupt_id": interrupt.id, "node_id": interrupt.node}
                self._announce("interrupt.extended", None, **ids)

    def _hold(self, job: Job, error: dict[str, Json]) -> None:
        """The job waits for `retry`, on an interrupt that the engine opens and closes itself."""
        id = f"hold-{job.id}-{job.attempt}"
        waiting = Waiting(id, "hold", message=error["message"], context={"error": error})
        job.interrupt_id, job.forgiven, job.attempt = id, job.attempt, job.attempt + 1
        self.state.interrupts[id] = Interrupt(waiting, job.id, job.node, created=self.now())
        self.opened(self.state.interrupts[id])

    def _close_holds(self, status: InterruptStatus, by: str | None = None) -> bool:
        held = [id for id, each in self.state.interrupts.items() if each.waiting.type == "hold"]
        for id in held:
            self.closed(Verdict(id, status, self.now(), by=by))
        return bool(held)

    def _announce_verdict(self, interrupt: Interrupt, verdict: Verdict) -> None:
        record = dataclasses.replace(interrupt, phase="waiting")
        ids = {"interrupt_id": interrupt.id, "node_id": interrupt.node}
        self._announce(f"interrupt.{verdict.status}", record, **ids)

    def _conclude(self, interrupt: Interrupt, verdict: Verdict, failure: Failed | None) -> None:
        del self.state.interrupts[interrupt.id]
        job, waiting = self.state.jobs[interrupt.job_id], interrupt.waiting
        job.interrupt_id = None
        if verdict.status == "resolved" or (verdict.status, waiting.on_expiry) == (
            "expired",
            "resume",
        ):
            answered = Answered(waiting, interrupt.created, verdict)
            if waiting.type == "gate":
                job.consent = answered  # RT-GATE-1: never the node's own answer
            else:
                job.answered = None if waiting.type == "hold" else answered
            self._move(job, "pending")
        elif failure and verdict.status == "cancelled":
            self._fail(job, failure)  # INT-20.3
        else:
            if not self.state.ending:  # or closing a stopped run's interrupts would cancel it
                reason = f"the interrupt of {job.node} is {verdict.status}"
                self.end(Ending("cancelled", {"signal_id": None, "reason": reason}))  # INT-18
            self._close(job, "cancelled")

    # The run.

    def settle(self) -> None:
        """With no job in flight, the run rests on a pause or an interrupt, or it ends (ORC-11)."""
        state = self.state
        if state.finished is not None:
            return
        if state.ending:
            self._close_holds("cancelled")
            if not self.running and not state.interrupts:
                self._finish(state.ending)
        elif not (state.jobs or state.signal):
            self._stand("running")
            self._finish(Ending("completed"))
        elif self.running:
            self._stand("running")
        elif state.signal:
            self._stand("paused")
        else:
            is_stuck = len(state.jobs) == len(state.interrupts)
            self._stand("interrupted" if is_stuck else "running")

    def _stand(self, standing: Standing) -> None:
        state = self.state
        for event in ANNOUNCEMENTS.get((state.standing, standing), ()):
            if event == "run.paused" and state.signal:
                self._announce(event, signal_id=state.signal.id, reason=state.signal.reason)
            elif event == "run.interrupted":
                self._announce(event, interrupt_id=next(iter(state.interrupts)))
            else:
                self._announce(event)
        state.standing = standing

    def _finish(self, ending: Ending) -> None:
        state = self.state
        state.ending = ending
        if ending.stopped:  # ERR-5: what it abandons leaves no record
            state.jobs.clear()
            state.queue.clear()
        else:
            for job in list(state.jobs.values()):
                if ending.outcome == "cancelled" or job.started is not None:
                    self._close(job, "cancelled")
                else:
                    self._close(job, "skipped", reason=SKIP_REASON)
            for node in self.topology.steps:  # BR-7
                if node not in state.visited:
                    self._close(self._new_job(node), "skipped", reason=SKIP_REASON)
        for node, foreach in state.iterations.items():
            if foreach.remaining and ending.outcome == "completed" and not ending.stopped:
                state.warn(f"{node} stopped with items left, as a round did not reach loop_back")

        state.signal = None  # INT-17
        state.finished = self.now()
        if ending.outcome == "cancelled":
            self._announce("run.cancelled", **ending.metadata)
        duration = round(state.finished - state.started, 6)
        self._announce("run.completed", status=ending.outcome, execution_time=duration)  # ORC-15

    def _announce(self, type: str, record: Job | Interrupt | None = None, **data: Json) -> None:
        self.revision += 1
        self.state.seq += 1
        job = record if isinstance(record, Job) else None
        interrupt = record if isinstance(record, Interrupt) else None
        self.journal.append(Entry(self.state.seq, type, self.now(), data, job, interrupt))
