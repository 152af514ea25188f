"""Gives each task of a run the outcome that it had in the run's source, or lets it run again."""

from dataclasses import replace
from typing import Protocol

from flowdrop_temporal.core.ids import JobId, NodeId
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine import shared
from flowdrop_temporal.engine.carrying.reach import below
from flowdrop_temporal.engine.carrying.records import (
    CANNOT_KEEP,
    Page,
    Record,
    inputs_digest,
    place_of,
    request_digest,
    round_digest,
)
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Job
from flowdrop_temporal.graph.plan import FOREACH, wired
from flowdrop_temporal.jobs.carrying import Keeping
from flowdrop_temporal.jobs.keys import job_key
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Skipped
from flowdrop_temporal.jobs.tasks import Outcome, Task
from flowdrop_temporal.jobs.waits.sub_workflow import SubWorkflowWait


class KeeperHost(Protocol):
    async def recall(self, place: str | None) -> Page:
        """The source's records from this place on or, with None, what the run begins with."""

    async def run_alone(self, task: Task) -> Outcome:
        """Run the task in no burst, since that would run the jobs after it too."""


class Keeper:
    """Stands between the run loop and its activities, for as long as there is work to keep."""

    def __init__(self, engine: Engine, host: KeeperHost, run_key: str) -> None:
        self._engine, self._state, self._host, self._run_key = engine, engine.state, host, run_key
        self._records: dict[str, Record] = {}  # by place
        self._looked_up: set[JobId] = set()
        self._gone_on: set[NodeId] = set()  # the nodes below which all is marked as unsure

    @property
    def is_done(self) -> bool:
        return self._state.keeping is not None and not self._state.keeping.counts

    @property
    def is_looking_up(self) -> bool:
        """Other jobs wait meanwhile, so that the run can continue as new between any two pages."""
        running = self._engine.running.values()
        return not self.is_done and any(
            not (job.id in self._looked_up or job.interrupt_id) for job in running
        )

    async def outcome(self, task: Task) -> Outcome:
        job = self._state.jobs[task.job_id]
        self._looked_up &= self._engine.running.keys() - {job.id}
        found = await self._look_up(job)
        self._looked_up.add(job.id)
        self._engine.revise()
        if isinstance(found, Failed):
            return found
        if found and await self._is_skipped(task):  # it leaves its place to the node's next job
            return Skipped()
        if found and (refusal := found.refusal or self._mismatch(job, found)):
            return _refused(refusal)
        if found and found.outcome and found.batches and self._can_keep(job, found):
            return await self._call_again(job, task, found)
        if found and found.outcome and job.key is None and self._can_keep(job, found):
            asked = await self._up_to_the_gate(task) if found.asks_again else Completed()
            return self._keep(job, found) if isinstance(asked, Completed) else asked
        return await self._run(job, task, found)

    # Finding a job's record.

    async def _look_up(self, job: Job) -> Record | Failed | None:
        state = self._state
        if state.keeping is None:
            if (page := await self._host.recall(None)).refusal:
                return _refused(page.refusal)
            state.keeping, state.memory = page.keeping, page.memory
        root, place = job, place_of(job)
        while root.parent:
            root = state.jobs[root.parent]
        if root.repeat >= self._keeping.counts.get(root.node, 0):
            self._see_if_done()
            return None
        if place not in self._records:
            if (page := await self._host.recall(place)).refusal:
                return _refused(page.refusal)
            self._records |= {each.place: each for each in page.records}
        record = self._records.get(place)
        return record if record and record.node == job.node else None

    def _see_if_done(self) -> None:
        latest, keeping = self._state.latest, self._keeping
        if all(id in latest and latest[id].repeat + 1 >= n for id, n in keeping.counts.items()):
            self._state.keeping = Keeping()
            self._records.clear()

    @property
    def _keeping(self) -> Keeping:
        assert self._state.keeping
        return self._state.keeping

    # Deciding.

    async def _is_skipped(self, task: Task) -> bool:
        node = task.node
        optional = [name for name, missing in node.required.items() if missing == "skip"]
        if all(name in node.settings or name in wired(node, task.inputs) for name in optional):
            return False
        return isinstance(await self._up_to_the_gate(task), Skipped)

    def _mismatch(self, job: Job, record: Record) -> str | None:
        """Why the work in this place is another job's, which neither keeping nor running mends."""
        has_acted = record.kind == "effect" or record.batches
        is_other = self._keeping.has_other_inputs or not self._is_same_round(job, record)
        if not (has_acted and is_other) or self._has_same_inputs(job, record):
            return None
        cause = "has done its work for other inputs than it has now"
        return f"{job.node} {cause}. To run it afresh, carry on from that node"

    def _can_keep(self, job: Job, record: Record) -> bool:
        keeping, node = self._keeping, self._engine.topology.nodes[job.node]
        if record.kind == "effect":
            return True
        if record.kind == "answer":
            is_same = self._is_as_it_was(job, record) or self._has_same_inputs(job, record)
            return is_same and not record.is_node_changed
        if shared.is_read_by(node) and node.pure and keeping.turns != record.turn:
            return False
        if keeping.has_other_inputs and "__launch__" in node.ports:
            return False
        if not self._is_same_round(job, record):
            return False
        if record.is_relied_on or record.is_same_plan:
            return self._is_sure(job) or self._has_same_inputs(job, record)
        return not record.is_node_changed and self._has_same_inputs(job, record)

    def _is_sure(self, job: Job) -> bool:
        """Whether all that came before the job is as it was in the source."""
        return not (self._keeping.has_other_inputs or job.node in self._keeping.unsure)

    def _is_as_it_was(self, job: Job, record: Record) -> bool:
        """Whether only a race can have given the job other inputs than it had in the source."""
        is_same_place = not job.parent and self._is_same_round(job, record)
        return record.is_same_plan and is_same_place and self._is_sure(job)

    def _has_same_inputs(self, job: Job, record: Record) -> bool:
        return inputs_digest(self._engine.topology.nodes[job.node], job.inputs) == record.inputs

    def _is_same_round(self, job: Job, record: Record) -> bool:
        def item_of(head: NodeId) -> Json:
            result = self._state.latest.get(head)
            return result.outputs.get("current_item") if result else None

        return round_digest(self._engine.topology, job, item_of) == record.round

    # Acting.

    def _keep(self, job: Job, record: Record) -> Outcome:
        assert record.outcome
        engine, keeping, node = self._engine, self._keeping, self._engine.topology.nodes[job.node]
        job.is_kept = True
        self._records.pop(record.place, None)
        if shared.is_read_by(node) and keeping.turns is not None:
            keeping.turns = record.turn + 1 if keeping.turns == record.turn else None
        if record.kind == "effect" and not self._has_same_inputs(job, record):
            self._state.warn(f"{job.node} kept its result, although its inputs have changed")
        if record.tracked:
            engine.track(record.tracked.run_id)
            engine.reported(replace(record.tracked, usage=None))
        if isinstance(record.outcome, Failed):  # its retries were used up
            job.forgiven = -node.max_retries
            return replace(record.outcome, usage=None)
        return record.outcome

    async def _up_to_the_gate(self, task: Task) -> Outcome:
        return await self._host.run_alone(replace(task, only_asks=True))

    async def _call_again(self, job: Job, task: Task, record: Record) -> Outcome:
        """A finished caller makes its calls again, so that the run has each as a kept job."""
        if task.results and job.batches >= record.batches:
            return self._keep(job, record)
        outcome = await self._run_caller(job, self._resumed(job, task, record), record)
        if isinstance(outcome, Calling) and job.batches < record.batches:
            return outcome
        is_at_gate = record.asks_again and not isinstance(outcome, Calling | Completed)
        return outcome if is_at_gate and job.batches == record.listings else self._keep(job, record)

    async def _run_caller(self, job: Job, task: Task, record: Record) -> Outcome:
        outcome = await self._host.run_alone(task)
        if isinstance(outcome, Failed) and task.results and job.batches < record.batches:
            # It failed here in the source too, and then went on after a retry.
            job.attempt, job.forgiven = job.attempt + 1, job.forgiven + 1
            return await self._host.run_alone(replace(task, attempt=job.attempt))
        return outcome

    async def _run(self, job: Job, task: Task, record: Record | None) -> Outcome:
        if record and record.batches:
            outcome = await self._run_caller(job, self._resumed(job, task, record), record)
        elif record:
            outcome = await self._host.run_alone(self._resumed(job, task, record))
        else:
            outcome = await self._host.run_alone(task)
        if not (self.is_done or task.node.executor == FOREACH or isinstance(outcome, Skipped)):
            self._go_on_from(job.node)
        if record and record.child and isinstance(outcome, SubWorkflowWait):
            return replace(outcome, child=replace(outcome.child, source=record.child))
        return outcome

    def _resumed(self, job: Job, task: Task, record: Record) -> Task:
        """The task with what its job had in the source, if this is the job's first."""
        if job.key is not None:
            return task
        node = task.node
        if record.given is not None and self._is_as_it_was(job, record):
            internal = {port: v for port, v in task.inputs.items() if port not in job.inputs}
            job.inputs, task = record.given, replace(task, inputs=record.given | internal)
        job.key = record.keys.get(request_digest(node, job.inputs)) or job_key(self._run_key, task)
        job.consent, job.batches = job.consent or record.consent, record.listings
        if (answered := record.answered) and (
            answered.waiting.answered_by not in ("person", None)
            or answered.waiting.has_child
            or (not record.is_node_changed and self._has_same_inputs(job, record))
        ):
            job.answered = answered
        elif not (node.pure or record.batches):
            # As after a hold. A callback's key and a team's workflow are new in each attempt.
            job.attempt, job.forgiven = record.attempts + 1, record.attempts
        task = replace(task, key=job.key, attempt=job.attempt)
        return replace(task, consent=job.consent, answered=job.answered)

    def _go_on_from(self, node_id: NodeId) -> None:
        """Note that a job has run anew, so that the jobs below it may get other inputs."""
        keeping, topology = self._keeping, self._engine.topology
        if shared.is_read_by(topology.nodes[node_id]):
            keeping.turns = None
        if node_id not in self._gone_on:
            self._gone_on.add(node_id)
            keeping.unsure = list(dict.fromkeys([*keeping.unsure, *below(topology, node_id)]))


def _refused(cause: str) -> Failed:
    return Failed(cause, CANNOT_KEEP, escaped=True)
