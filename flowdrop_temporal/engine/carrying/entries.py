"""Sorts the journal of one run into entries, one for each job that a later run may keep."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from flowdrop_temporal.core.ids import JobId, NodeId, RunId
from flowdrop_temporal.core.secret_markers import MASK
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.engine import shared
from flowdrop_temporal.engine.carrying.reach import below
from flowdrop_temporal.engine.carrying.records import (
    CANNOT_KEEP,
    Record,
    first_place_of,
    inputs_digest,
    place_of,
    request_digest,
    round_digest,
)
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Interrupt, Job, State
from flowdrop_temporal.engine.tools import LIST
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import FOREACH, PlanNode, part_id
from flowdrop_temporal.graph.sameness import has_same_settings
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait
from flowdrop_temporal.jobs.waits.sub_workflow import SubWorkflowWait

_WAITS_WITHOUT_EFFECT = ("timer", "rate_limit", "hold", "gate")


@dataclass
class Entry:
    """A record without its outcome, which stays in the journal until a page needs it."""

    record: Record
    node: PlanNode  # as it was then
    root: NodeId  # the node of the job that the graph started: this one, or its topmost caller
    repeat: int = 0
    version: str = ""  # of the plan that the run had
    caller: str | None = None  # the place of its caller
    batch: int = 0  # of its caller's calls, counted from 1
    at: tuple[Any, int] | None = None  # the execution and the number of the event of its end
    order: int = 0
    is_kept: bool = False  # the run kept it from a source of its own
    has_failed: bool = False
    stops: bool = False  # it ended its run (ERR-5)
    waits: list[str] = field(default_factory=list)  # their types
    is_asked: bool = False  # a person was asked for its result
    is_in_doubt: bool = False  # it was lost in flight, and may have had its effect
    may_lack_child: bool = False  # its child may never have started


class Entries:
    """Reads the executions of one run, oldest first."""

    def __init__(self, key: str) -> None:
        """`key` is the one from which the run made its jobs' keys."""
        self._key = key
        self.by_place: dict[str, Entry] = {}
        self._waits: dict[JobId, list[Interrupt]] = {}  # of the jobs that have not ended
        self._roots: dict[JobId, NodeId] = {}  # likewise
        self._items: dict[NodeId, Json] = {}  # the current one of each `foreach`
        self._listings: dict[str, int] = {}  # by the caller's place
        self._tracking: dict[RunId, Entry] = {}  # by the id of the child
        self._collected: set[RunId] = set()  # the children whose end a finished job has seen
        self._passed_over: list[NodeId] = []  # by a migration
        self._turns = self._order = 0
        self._version: str | None = None

    def read(self, execution: object, engine: Engine, *, masks_for_good: bool, end: float) -> None:
        """Take the events below `end`. A later execution has made the others again.

        A run `masks_for_good` if it began on the first release, and has no markers of secrets.
        """
        if self._version not in (None, version := engine.topology.plan.version):
            self._forget_answers()
        self._version = version
        for event in engine.events():
            if event.seq >= end:
                break
            if event.type == "job.started":
                above = self._roots.get(event.data.get("parent_job_id", ""))
                self._roots[event.data["job_id"]] = above or event.data["node_id"]
            elif event.type == "run.migrated":
                self._passed_over += event.data["passed_over"]
            elif event.interrupt:
                self._waits.setdefault(event.interrupt.job_id, []).append(event.interrupt)
            elif (job := event.job) and (entry := self._take(job, engine.topology)):
                entry.at, entry.stops = (execution, event.seq), job.id in engine.stops
                is_pure = entry.record.kind == "repeatable" and not job.error
                if masks_for_good and is_pure and MASK.encode() in dumps(job.outputs):
                    del self.by_place[entry.record.place]

    def close(self, engine: Engine) -> None:
        """Take what the run's last execution has left open."""
        state, topology = engine.state, engine.topology
        for interrupt in state.interrupts.values():
            self._waits.setdefault(interrupt.job_id, []).append(interrupt)
        for job in (*state.jobs.values(), *self._abandoned(state, topology)):
            self._take(job, topology)
        for run_id, entry in self._tracking.items():
            report = state.tracked.get(run_id)
            if report and (report.status == "completed" or run_id in self._collected):
                entry.record.tracked = report
            else:  # the job only started its child, which has work left
                entry.record.kind = "unfinished"
        for node_id in self._passed_over:
            if node_id in topology.nodes:
                self._follow_a_rename(topology.nodes[node_id], topology)
        self._mark_those_relied_on(topology)

    def _follow_a_rename(self, node: PlanNode, topology: Topology) -> None:
        """Give a node that was passed over the effect that it has had under another id."""
        gone = (k for k in self.by_place.values() if k.root not in topology.nodes and not k.caller)
        alike = [k for k in gone if k.record.kind == "effect" and has_same_settings(k.node, node)]
        if not alike:
            return
        old, place = alike[0], first_place_of(node.id)
        record = replace(old.record, place=place, node=node.id)
        if len(alike) > 1 or record.batches or topology.drivers[node.id]:
            cause = f"{node.id} may repeat what {old.root} has done before the run was migrated"
            record.refusal = f"{cause}. To run it afresh, carry on from that node"
        self.by_place[place] = replace(
            old, record=record, node=replace(old.node, id=node.id), root=node.id, repeat=0
        )

    def _forget_answers(self) -> None:
        """The run was migrated, so what its open jobs were told may be for other questions."""
        for waits in self._waits.values():
            for at, each in enumerate(waits):
                if each.waiting.answered_by == "person":
                    waits[at] = replace(each, verdict=None)

    def _abandoned(self, state: State, topology: Topology) -> Iterable[Job]:
        """The waiting jobs that a stop has left without a record (ERR-5)."""
        for id, [first, *_] in list(self._waits.items()):
            if id not in state.jobs and self._roots.get(id) == first.node in topology.nodes:
                repeat = state.latest[first.node].repeat + 1 if first.node in state.latest else 0
                yield Job(id, first.node, 0, "cancelled", repeat, started=first.created)

    def _take(self, job: Job, topology: Topology) -> Entry | None:
        waits, root = self._waits.pop(job.id, []), self._roots.pop(job.id, job.node)
        if not (node := topology.nodes.get(job.node)):
            return None
        if node.executor == FOREACH:  # its rounds follow from its list, so it always runs again
            self._items[node.id] = (job.outputs or {}).get("current_item")
            return None
        is_refused = job.error and job.error.code == CANNOT_KEEP
        if job.started is None or job.status == "skipped" or is_refused:
            return None

        record = Record(place_of(job), node.id, "unfinished", inputs_digest(node, job.inputs))
        record.round = round_digest(topology, job, self._items.get)
        record.batches, record.listings = job.batches, self._listings.pop(record.place, 0)
        self._order += 1
        entry = Entry(record, node, root, job.repeat, order=self._order, is_kept=job.is_kept)
        entry.has_failed, entry.version = job.status == "failed", topology.plan.version
        _note_waits(entry, waits)
        if job.outputs is not None:
            record.kind = "repeatable" if node.pure or entry.has_failed else "effect"
            if shared.is_read_by(node):
                record.turn, self._turns = self._turns, self._turns + 1
            self._note_children(entry, waits)
        elif node.pure and not (waits or job.batches or job.key):
            return None
        if job.status != "completed" or job.batches:
            key = job.key or key_under(self._key, record.place)
            record.keys, record.attempts = {request_digest(node, job.inputs): key}, job.attempt
            record.given = job.inputs if job.outputs is None and not job.parent else None
            failure = job.error or (job.last_failure if "hold" in entry.waits[-1:] else None)
            is_lost = failure.code == "worker_lost" if failure else job.status == "running"
            entry.is_in_doubt = node.at_most_once and is_lost
        else:
            record.consent = None
        if job.parent:
            self._note_caller(entry, job)
        self.by_place[record.place] = settled(entry)
        return entry

    def _note_caller(self, entry: Entry, job: Job) -> None:
        path = entry.record.place.removesuffix(f"/{job.call_id!a}")
        entry.caller, _, batch = path.rpartition("/")
        entry.batch = int(batch)
        if entry.node.part_of and job.node == part_id(entry.node.part_of, LIST):
            self._listings[entry.caller] = entry.batch

    def _note_children(self, entry: Entry, waits: list[Interrupt]) -> None:
        for each in waits:
            if isinstance(each.waiting, SubWorkflowWait) and each.verdict and each.verdict.value:
                child = each.waiting.child
                if child.mode == "track" and not entry.has_failed:
                    self._tracking[child.run_id] = entry
                elif child.mode == "collect" and each.verdict.value["status"] != "running":
                    self._collected.add(child.run_id)

    def _mark_those_relied_on(self, topology: Topology) -> None:
        entries = self.by_place.values()
        last_effect = {k.root: k.order for k in entries if k.record.kind == "effect"}
        relied_until = {
            id: max((last_effect.get(each, 0) for each in below(topology, id)), default=0)
            for id in topology.nodes
        }
        for entry in entries:
            entry.record.is_relied_on = entry.order < relied_until.get(entry.root, 0)


def _note_waits(entry: Entry, waits: list[Interrupt]) -> None:
    record = entry.record
    for each in waits:
        waiting, verdict = each.waiting, each.verdict
        entry.waits.append(waiting.type)
        is_resolved = verdict and verdict.status == "resolved"
        answered = Answered(waiting, each.created, verdict) if verdict and is_resolved else None
        if waiting.gives_job == "consent":
            record.consent = answered if answered and answered.verdict.value is True else None
            continue
        entry.is_asked |= waiting.answered_by == "person"
        is_still_good = waiting.gives_job == "answer" and not isinstance(waiting, RateLimitWait)
        record.answered = answered if is_still_good else None
        if isinstance(waiting, SubWorkflowWait):
            report = (verdict and verdict.value) or {}
            is_forgotten = waiting.child.mode == "forget" and report.get("status") == "running"
            if not (waiting.child.mode == "collect" or is_forgotten):
                record.child = Source(waiting.child.run_id)
                was_too_large = "the sub-workflow with its inputs" in (report.get("error") or "")
                entry.may_lack_child = each.phase == "opening" or was_too_large
            if not (report.get("status") == "completed" or is_forgotten):
                record.answered = None


def settled(entry: Entry) -> Entry:
    """The entry with the kind that its waits and its calls give it."""
    record = entry.record
    only_asks = entry.is_asked and (entry.node.pure or entry.node.gate != "skip")
    if record.kind != "unfinished" and only_asks:
        record.kind = "answer"
    elif record.kind == "repeatable" and not entry.has_failed:
        has_effect = any(each not in _WAITS_WITHOUT_EFFECT for each in entry.waits)
        record.kind = "effect" if has_effect or record.batches else "repeatable"
    if record.kind != "unfinished" or entry.has_failed:
        record.answered = None  # an answer is used once
    return entry
