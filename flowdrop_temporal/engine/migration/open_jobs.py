"""What becomes of the jobs that have started and not ended, under the new plan.

A job that has set something going, such as a call or a sub-workflow, goes on with the inputs that
it has. Any other gets those of the new plan, and starts over if they have yet to be made.
No answer passes to another question: a job whose settings or inputs differ asks afresh.
"""

from dataclasses import replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import PortValues, equal
from flowdrop_temporal.engine.carrying.records import request_digest
from flowdrop_temporal.engine.flow import Flow
from flowdrop_temporal.engine.migration.comparison import Comparison, carries_data
from flowdrop_temporal.engine.migration.prospects import Prospects
from flowdrop_temporal.engine.migration.report import CannotMigrate
from flowdrop_temporal.engine.state import EarlierAttempts, Interrupt, Job, State
from flowdrop_temporal.graph.asking import TIMED_OUT
from flowdrop_temporal.jobs.keys import launch_key


class OpenJobs:
    """Changes a copy of the run's state, whose jobs and interrupts are copies too."""

    def __init__(self, plans: Comparison, state: State, request_id: str) -> None:
        self._plans, self._state, self._request_id = plans, state, request_id
        self._prospects = Prospects(plans.new, state)
        self._flow = Flow(plans.new, replace(state, warnings=[]))  # it only tries inputs out
        self.withdrawn: list[Interrupt] = []
        self.starting_over: list[Job] = []
        self.asked_afresh: list[NodeId] = []

    def adapt(self, job: Job) -> None:
        plans, interrupt = self._plans, self._interrupt_of(job)
        is_committed, inputs = self._is_committed(job), job.inputs
        if not job.parent and plans.is_rewired(job.node):
            if not is_committed and self._lacks_new_inputs(job):
                self._start_over(job)
                return
            inputs = self._flow.inputs(job) | (job.inputs if is_committed else {})
        if not (plans.keeps_settings(job.node) and equal(inputs, job.inputs)):
            self._ask_afresh(job)
        job.key = job.key if is_committed else self._key_for(job, inputs)
        job.inputs = inputs
        self._follow_the_exit(job, interrupt)

    def _interrupt_of(self, job: Job) -> Interrupt | None:
        return self._state.interrupts[job.interrupt_id] if job.interrupt_id else None

    def _is_committed(self, job: Job) -> bool:
        if job.status == "running" or job.batches:
            return True
        wait = self._interrupt_of(job) or job.answered
        return wait is not None and wait.waiting.answered_by not in ("person", "retry")

    def _asks(self, job: Job) -> bool:
        """Whether the job waits for a person, or has a person's answer to its own question."""
        wait = self._interrupt_of(job) or job.answered
        return wait is not None and wait.waiting.answered_by == "person"

    def _lacks_new_inputs(self, job: Job) -> bool:
        """A question stays open if a new node only precedes it, since it is the same question."""
        edges = self._plans.new_edges(job.node)
        awaited = filter(carries_data, edges) if self._asks(job) else edges
        return job.reentry is None and any(self._prospects.may_run(k.source) for k in awaited)

    def _key_for(self, job: Job, inputs: PortValues) -> str | None:
        """A remote would refuse another request under the same key, or repeat its old reply."""
        old, new = self._plans.old.nodes[job.node], self._plans.new.nodes[job.node]
        is_same = request_digest(old, job.inputs) == request_digest(new, inputs)
        if is_same or not (job.attempt > 1 or job.key):  # it has sent nothing yet
            return job.key
        return launch_key(self._request_id, self._state.started, job.id)

    def _start_over(self, job: Job) -> None:
        """The node gets another job once it is ready, which counts on from this one's attempts."""
        state, interrupt = self._state, self._interrupt_of(job)
        if self._plans.new.nodes[job.node].at_most_once and not self._asks(job):
            raise CannotMigrate(f"{job.node} may run at most once, and would have to start over")
        if self._asks(job) or job.consent:
            self.asked_afresh.append(job.node)
        if interrupt:
            self.withdrawn.append(state.interrupts.pop(interrupt.id))
        unknown = {edge.target_port: [edge.source] for edge in self._plans.new_edges(job.node)}
        if (key := self._key_for(job, job.inputs | unknown)) or job.attempt > 1:
            state.starting_over[job.node] = EarlierAttempts(job.attempt - 1, key)
        self.starting_over.append(job)

    def _ask_afresh(self, job: Job) -> None:
        interrupt = self._interrupt_of(job)
        if self._asks(job) or job.consent:
            self.asked_afresh.append(job.node)
        job.consent = None
        if not self._asks(job):
            return
        job.answered = None
        if interrupt:
            self.withdrawn.append(self._state.interrupts.pop(interrupt.id))
            job.status, job.interrupt_id = "pending", None
            self._state.queue.append(job.id)

    def _follow_the_exit(self, job: Job, interrupt: Interrupt | None) -> None:
        """An expiry takes `timed_out` if the new plan has an edge there, and only then."""
        has_exit = TIMED_OUT in self._plans.new.nodes[job.node].exits
        if job.parent or has_exit == (TIMED_OUT in self._plans.old.nodes[job.node].exits):
            return
        if any(k and k.verdict.status == "expired" for k in (job.answered, job.consent)):
            raise CannotMigrate(f"the wait of {job.node} has expired, and {TIMED_OUT} is rewired")
        if interrupt and interrupt.waiting.answered_by in ("person", "callback"):
            waiting = interrupt.waiting
            interrupt.waiting = replace(waiting, on_expiry="resume" if has_exit else "cancel")
