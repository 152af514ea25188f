"""A job's life: it is queued, starts, may wait or be retried, and ends."""

from flowdrop_temporal.core.ids import InterruptId, JobId, NodeId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.engine import calls, shared
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.flow import Flow
from flowdrop_temporal.engine.journal import Journal
from flowdrop_temporal.engine.rounds import Ready
from flowdrop_temporal.engine.state import (
    JOB_MOVES,
    Ending,
    EndingCause,
    Interrupt,
    Job,
    JobStatus,
    Restart,
)
from flowdrop_temporal.engine.tools import Tools
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Iterating, JobError, Skipped
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.jobs.waits.hold import HoldWait

MAX_BACKOFF = 24 * 3600
RESTARTS_KEPT = 10
SKIP_REASON = "branch_not_active"
_FAULTS_OF_OPERATION = ("executor_missing", "orphaned", "cannot_carry_on")


class Jobs:
    """Creates and starts jobs, and acts on their outcomes."""

    def __init__(self, topology: Topology, journal: Journal) -> None:
        self._topology, self._journal, self._state = topology, journal, journal.state
        self._flow = Flow(topology, journal.state)
        self.tools = Tools(topology, journal.state, self._flow)
        self.stops: list[JobId] = []  # the jobs that have stopped the run (ERR-5)
        self.running = self._find_running()

    def read_state_again(self) -> None:
        self.running.clear()
        self.running.update(self._find_running())
        self._flow.note_jobs()

    def _find_running(self) -> dict[JobId, Job]:
        return {id: job for id, job in self._state.jobs.items() if job.status == "running"}

    def upcoming(self) -> Job | None:
        """The job that may start now. Jobs start in the order in which they became ready.

        No job starts while a pure one runs, which is brief. So pure work has one order in all runs.
        """
        state, nodes = self._state, self._topology.nodes
        if state.signal or state.ending or not state.queue:  # INT-5
            return None
        if state.awaits_turn or state.awaits_place or state.is_migrating:
            return None
        if len(self.running) >= state.max_parallel:
            return None
        job = state.jobs[state.queue[0]]
        if not self.running:
            return job
        working = [nodes[each.node] for each in self.running.values() if not each.interrupt_id]
        if any(node.pure for node in working):
            return None
        if shared.is_read_by(nodes[job.node]) and any(map(shared.is_read_by, working)):
            return None
        if nodes[job.node].uses_memory and any(node.uses_memory for node in working):
            return None
        return job

    def next_task(self) -> Task | None:
        """Start the upcoming job. Jobs whose node need not run are finished on the way."""
        while job := self.upcoming():
            node = self._topology.nodes[job.node]
            self.move(job, "running")
            if job.started is None:
                job.started = self._journal.now()
                job.inputs = job.inputs if job.parent else self._flow.inputs(job)
                self._journal.announce_job("started", job, **self._streamed(job))
            if node.takes_tools and not job.error:
                job.error = self.tools.clash(job)
            if job.error:
                self.fail(job, job.error)
            elif node.takes_tools and (listing := self.tools.listing(job)):
                self._call(job, listing)
            elif job.reentry is not None and job.node in self._state.iterations:
                self._complete(job, self._flow.iterate(job))
            else:
                wanted = self._topology.internal_ports[job.node]
                return self.task(job.id, shared.internal_inputs(wanted, self._state, job))
        return None

    def task(self, job_id: JobId, internal: PortValues | None = None) -> Task:
        job = self._state.jobs[job_id]
        node, inputs = self._topology.nodes[job.node], job.inputs | (internal or {})
        tells_use = Change.USED_OUTPUTS in self._state.changes and not node.pure
        return Task(
            job.id,
            node,
            inputs,
            job.repeat,
            job.attempt,
            job.consent,
            job.answered,
            used_outputs=self._topology.used_outputs(job.node) if tells_use else [],
            results=list(filter(None, job.calls.values())),
            notes=job.notes,
            call_path=job.call_path,
            tool=job.tool,
            call_id=job.call_id if job.tool else None,
            tools=self.tools.of(job),
            key=job.key,
        )

    def finish(self, job_id: JobId, outcome: Outcome) -> Interrupt | None:
        """Take a task's outcome. If the job now has an interrupt, the caller must open it."""
        job = self._state.jobs[job_id]
        if isinstance(outcome, (Completed, Failed)) and outcome.usage:
            self._state.spend(outcome.usage, job)
        match outcome:
            case Completed():
                if outcome.stop:
                    self.stops.append(job.id)
                    self._journal.end(Ending("completed", {"stopped_by": job.node}, stopped=True))
                self._complete(job, outcome.outputs)
            case Iterating() if job.parent:
                self.fail(job, Failed("the head of a loop cannot be called", "validation"))
            case Iterating():
                self._complete(job, self._flow.iterate(job, outcome.items))
            case Skipped():
                self.close(job, "skipped", reason=SKIP_REASON)
            case Failed():
                self.fail(job, outcome)
            case Wait() | Calling() if self._state.ending:
                self.close(job, "cancelled")  # nobody has been asked for anything yet
            case Calling():
                self._call(job, outcome)
            case Wait():
                self._journal.revise()
                job.interrupt_id, job.answered = outcome.id, None  # an answer is used once
                interrupt = Interrupt(outcome, job.id, job.node, created=self._journal.now())
                self._state.interrupts[interrupt.id] = interrupt
                return interrupt
        return None

    def release(self, job_id: JobId) -> None:
        """Queue a job whose retry has backed off for long enough."""
        self._journal.revise()
        self._state.jobs[job_id].not_before = None
        self._state.queue.append(job_id)

    def restarted(self, restart: Restart) -> None:
        """Note a lost worker on its job. A further loss in the same task replaces that note."""
        if (job := self.running.get(restart.job_id)) and Change.SETBACKS in self._state.changes:
            others = [each for each in job.restarts if each.since != restart.since]
            job.restarts = [*others, restart][-RESTARTS_KEPT:]

    def begin(self) -> None:
        self._create(self._flow.roots())

    def catch_up(self, reached: list[NodeId], passed_over: list[NodeId]) -> None:
        """After a migration, queue the jobs that the new plan makes ready."""
        self._create(self._flow.ready_now(dict.fromkeys(reached)))
        for node_id in passed_over:
            self.close(self._new_job(node_id), "skipped", reason="migrated")

    def sweep(self, ending: Ending) -> None:
        """At the run's end, close the jobs that are left, and skip the nodes that never had one."""
        state = self._state
        if ending.stopped:  # ERR-5: the jobs that a stop abandons leave no record
            state.jobs.clear()
            state.queue.clear()
        else:
            for job in list(state.jobs.values()):
                if ending.outcome == "cancelled" or job.started is not None:
                    self.close(job, "cancelled")
                else:
                    self.close(job, "skipped", reason=SKIP_REASON)
            for node_id, node in self._topology.nodes.items():  # BR-7
                if node_id not in state.visited and not node.is_only_called:
                    self.close(self._new_job(node_id), "skipped", reason=SKIP_REASON)

    def _create(self, ready: list[Ready]) -> None:
        for found in ready:
            job = self._new_job(found.node)
            job.reentry, job.error = found.reentry, found.error
            if earlier := self._state.starting_over.pop(job.node, None):
                job.attempt, job.forgiven, job.key = earlier.count + 1, earlier.count, earlier.key
            waits = self.tools.lacks_values(job)
            (self._state.unfed if waits else self._state.queue).append(job.id)
        if self._state.unfed and not self._state.ending:
            self._release_the_fed()

    def _release_the_fed(self) -> None:
        state = self._state
        fed = [id for id in state.unfed if not self.tools.lacks_values(state.jobs[id])]
        if not fed and len(state.unfed) == len(state.jobs):  # they wait for each other
            fed = state.unfed[:1]
        state.unfed = [id for id in state.unfed if id not in fed]
        state.queue += fed

    def _call(self, parent: Job, calling: Calling) -> None:
        fault = calls.fault_in(calling, self._topology.nodes)
        if fault := fault or calls.over_limit(calling, parent, self._state.jobs):
            self.fail(parent, fault)
            return
        calls.begin(parent, calling)
        nodes, called = self._topology.nodes, dict.fromkeys(k.node for k in calling.calls)
        values = {node: self._flow.values_for(node) for node in called}
        fed = [calls.with_fed(k, nodes[k.node], values[k.node]) for k in calling.calls]
        parent.calls = {call.id: self.tools.earlier_result(call) for call in fed}
        self.move(parent, "pending")
        for call in (each for each in fed if not parent.calls[each.id]):
            job = self._new_job(call.node)
            calls.adopt(job, parent, call)
            job.error = self.tools.unfed(call, values[call.node])
            self._state.queue.append(job.id)

    def _hand_back(self, job: Job, parent: Job) -> None:
        """Give the parent the result of a call. It runs again once it has them all."""
        result = calls.result_of(job)
        if self.tools.took_listing(job, parent):
            del parent.calls[result.id]
        else:
            parent.calls[result.id] = result
            self.tools.record(job, result)
        if not parent.awaits_calls:
            self._state.queue.append(parent.id)

    def _new_job(self, node_id: NodeId) -> Job:
        state = self._state
        state.job_count += 1
        job = Job(
            JobId(str(state.job_count)),
            node_id,
            self._journal.now(),
            rounds=self._flow.stamp(node_id),
        )
        job.repeat = state.latest[node_id].repeat + 1 if node_id in state.latest else 0
        state.jobs[job.id] = job
        return job

    def _complete(self, job: Job, outputs: PortValues) -> None:
        state, plan = self._state, self._topology.plan
        job.outputs = outputs
        if self._topology.nodes[job.node].reply and "message" in outputs:
            state.replies.append(outputs["message"])
        if isinstance(update := outputs.get("state_update"), dict):  # SG-3
            state.shared = shared.merged(state.shared, update)
            count = update.get("iterationCount")
            if isinstance(count, int) and count > plan.max_iterations:  # SG-14
                cause = EndingCause(
                    max_iterations=plan.max_iterations, current_iterations=count, node_id=job.node
                )
                self._journal.end(Ending("failed", cause))
        self.close(job, "completed")

    def fail(self, job: Job, failure: Failed) -> None:
        """Retry the job, hold it, follow its error edge or fail the run, whichever applies."""
        node = self._topology.nodes[job.node]
        tries = job.attempt - job.forgiven
        if failure.retryable and tries <= node.max_retries and not self._state.ending:
            self._journal.announce_job("retrying", job, code=failure.code)
            doublings = min(tries - 1, 64)  # a larger power would overflow a float
            if backoff := max(node.retry_backoff * 2**doublings, failure.retry_after or 0):
                job.not_before = self._journal.now() + min(backoff, MAX_BACKOFF)
            job.attempt, job.answered = job.attempt + 1, None
            self._keep_failure(job, failure)
            self.move(job, "pending")
            return

        error = JobError(
            message=failure.message,
            code=failure.code,
            node_id=job.node,
            retryable=failure.retryable,
        )
        if failure.details:
            error["details"] = failure.details
        if job.parent and not node.part_of:  # ERR-9: a model is told even of an exception
            is_routed = failure.code not in _FAULTS_OF_OPERATION
        else:
            is_handled = job.parent or self._topology.handles_errors(job.node)
            is_routed = bool(is_handled and not failure.escaped)
        if node.hold and not (is_routed or job.error or self._state.ending):
            self._keep_failure(job, failure)
            self._hold(job, error)
            return
        job.error = failure
        if is_routed:  # ERR-7
            job.outputs, job.routed = {"error": error}, True
        else:
            self._journal.end(Ending("failed", {"error": error}))
        self.close(job, "failed", code=failure.code, message=failure.message, routed=job.routed)

    def _keep_failure(self, job: Job, failure: Failed) -> None:
        if Change.SETBACKS in self._state.changes:
            job.last_failure = failure

    def _hold(self, job: Job, error: JobError) -> None:
        """Make the job wait for `retry`, on an interrupt that the engine opens and closes."""
        id = InterruptId(f"hold-{job.id}-{job.attempt}")
        waiting = HoldWait(id=id, message=error["message"], context={"error": error})
        job.interrupt_id, job.forgiven, job.attempt = id, job.attempt, job.attempt + 1
        interrupt = Interrupt(waiting, job.id, job.node, self._journal.now(), phase="waiting")
        self._state.interrupts[id] = interrupt
        self._journal.announce_interrupt("created", interrupt, **waiting.announced())
        self.move(job, "interrupted")

    def close(self, job: Job, status: JobStatus, **data: Json) -> None:
        """End the job, and queue the jobs that are ready because of that."""
        self.move(job, status)
        job.finished = self._journal.now()
        job.consent = job.answered = job.reentry = None
        job.calls, job.notes = {}, None
        del self._state.jobs[job.id]
        self._journal.announce_job(status, job, **data, **self._streamed(job))
        if not job.parent:
            self._create(self._flow.after(job))
        elif parent := self._state.jobs.get(job.parent):
            self._hand_back(job, parent)

    def _streamed(self, job: Job) -> dict[str, Json]:
        """For the events of a model's job: the output whose text comes in `job.delta`."""
        port = self._topology.nodes[job.node].streams
        return {"streams": port} if port else {}

    def move(self, job: Job, status: JobStatus) -> None:
        assert status in JOB_MOVES[job.status], f"a {job.status} job cannot become {status}"
        if job.status == "pending" and job.id in self._state.queue:
            self._state.queue.remove(job.id)
        self._journal.revision += 1
        job.status = status
        self.running.pop(job.id, None)
        if status == "running":
            self.running[job.id] = job
        elif status == "pending" and job.not_before is None and not job.awaits_calls:
            self._state.queue.append(job.id)
