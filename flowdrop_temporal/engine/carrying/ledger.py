"""All that a run may keep: the jobs of its source, over those of that run's source, and so on."""

from collections.abc import Iterator
from dataclasses import replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.carrying.entries import Entries, Entry, settled
from flowdrop_temporal.engine.carrying.records import Kind, Record
from flowdrop_temporal.engine.state import Job, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.graph.sameness import has_same_settings, is_same_type
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.jobs.memory import Memory
from flowdrop_temporal.jobs.outcomes import Completed

_YES_OR_NO = ("approval", "confirmation")


class Ledger:
    """Built by turns: `add` a run, `pass_to` the run that carries it on, `add` that one, and so on.

    It then answers for the run that it was last passed to.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._positions: dict[str, int] = {}
        self._ordered: list[Entry] = []
        self._topology: Topology
        self.memory: Memory | None = None  # the run's own
        self.memory_fault: str | None = None  # why that cannot be kept

    def add(self, run: Entries, state: State) -> None:
        """Lay a run's jobs over those that it could keep. `state` is its last."""
        if state.memory or state.keeping:
            self.memory, self.memory_fault = state.memory, None
        for place, new in run.by_place.items():
            old = self._entries.get(place)
            is_same_job = old and old.node.id == new.node.id and is_same_type(old.node, new.node)
            self._entries[place] = _merged(old, new) if old and is_same_job else new

    def pass_to(self, source: Source, topology: Topology) -> None:
        """Leave out what the next run does afresh, and the yeses that it asks for again."""
        self._topology, afresh, leading = topology, set(source.afresh), set(source.leading)
        self._part_memory(afresh)
        for place, entry in list(self._entries.items()):
            if entry.root in afresh:
                del self._entries[place]
            elif not entry.caller and (source.asks_again or entry.root in leading):
                self._ask_again(entry)
        self._ordered = [each for each in self._entries.values() if self._fits(each)]
        self._positions = {each.record.place: at for at, each in enumerate(self._ordered)}

    def counts(self) -> dict[NodeId, int]:
        """See `Keeping.counts`."""
        counts: dict[NodeId, int] = {}
        for entry in self._ordered:
            if not entry.caller:
                counts[entry.root] = max(counts.get(entry.root, 0), entry.repeat + 1)
        return counts

    def children_left(self) -> Iterator[Entry]:
        """The entries whose child has work left, or may have."""
        for entry in self._ordered:
            if entry.record.child and entry.record.kind == "unfinished":
                yield entry

    def obstacle(self) -> str | None:
        """Why the run cannot get to its end, if that is known before it begins."""
        refusals = (self._refusal(each) for each in self._ordered)
        return self.memory_fault or next(filter(None, refusals), None)

    def entries_from(self, place: str, most: int) -> list[Entry]:
        """The entry of this place and those that ended after it, or none if the place has none."""
        start = self._positions.get(place, len(self._ordered))
        return self._ordered[start : start + most]

    def record(self, entry: Entry, job: Job | None) -> Record:
        """The entry as its run is told of it. `job` is the one that ended at `entry.at`."""
        node = self._topology.nodes[entry.node.id]
        record = replace(entry.record, is_node_changed=not has_same_settings(entry.node, node))
        record.kind, record.refusal = self._kind(entry), self._refusal(entry)
        if entry.caller:
            record.is_relied_on = self._went_on(entry)
        record.is_same_plan = bool(entry.version) and entry.version == self._topology.plan.version
        record.given = record.given if record.is_same_plan else None
        if job and job.outputs is not None and record.kind != "unfinished":
            record.outcome = job.error or Completed(job.outputs, stop=entry.stops)
        if record.is_node_changed and record.kind != "effect":
            record.consent = None
        return record

    def _fits(self, entry: Entry) -> bool:
        node = self._topology.nodes.get(entry.node.id)
        return bool(node and is_same_type(entry.node, node))

    def _kind(self, entry: Entry) -> Kind:
        kind = entry.record.kind
        if kind == "unfinished":
            return kind
        if "rate_limit" in entry.waits and not (entry.caller or entry.record.is_relied_on):
            return "unfinished"  # or all the runs of an outage would call their remote at once
        if not entry.has_failed:
            return "unfinished" if kind != "effect" and self._lacking_port(entry) else kind
        if entry.caller:  # a tool's failure is its result, but a part's fails its caller
            return "unfinished" if entry.node.part_of and not self._went_on(entry) else "effect"
        return kind if self._topology.handles_errors(entry.root) else "unfinished"

    def _went_on(self, call: Entry) -> bool:
        """Whether the job's caller has used its result."""
        caller = self._entries.get(call.caller or "")
        is_done = caller and caller.record.kind == "effect"
        return bool(caller and (is_done or caller.record.batches > call.batch))

    def _lacking_port(self, entry: Entry) -> str | None:
        """An output that is read now, but was not stored then."""
        node = self._topology.nodes[entry.node.id]
        if node.plain_output not in (None, entry.node.plain_output):
            return node.plain_output
        if entry.node.hidden == node.hidden:
            return None
        used = self._topology.used_outputs(node.id)
        return next((k for k in used if k in entry.node.hidden and k not in node.hidden), None)

    def _refusal(self, entry: Entry) -> str | None:
        kind, again = self._kind(entry), f"To run it afresh, carry on from the node {entry.root}"
        if entry.is_in_doubt and kind == "unfinished":
            cause = "runs at most once, and was lost in flight, so it may have had its effect"
            return f"{entry.node.id} {cause}. {again}"
        if kind == "effect" and not entry.has_failed and (port := self._lacking_port(entry)):
            return f"{entry.node.id} has finished without storing its output {port}. {again}"
        return entry.record.refusal

    def _ask_again(self, entry: Entry) -> None:
        record, child = entry.record, entry.node.child
        record.consent = None
        record.asks_again = "gate" in entry.waits or entry.node.gate != "skip"
        was_declined = record.asks_again and entry.has_failed and not record.child
        is_yes_or_no = record.kind != "effect" and any(k in _YES_OR_NO for k in entry.waits)
        if is_yes_or_no or was_declined:
            record.kind, record.answered = "unfinished", None
        plan = self._topology.plan
        if record.child and child and any(map(_asks_yes_or_no, _nodes_under(plan, entry.node))):
            record.child = replace(record.child, asks_again=True)
            record.kind, record.answered, record.tracked = "unfinished", None, None

    def _part_memory(self, afresh: set[NodeId]) -> None:
        """A run's memory does not say who wrote what, so it is kept whole or not at all."""
        if not (afresh and self.memory and self.memory.entries):
            return
        plan = self._topology.plan
        nodes = {(each.root, each.node.id): each.node for each in self._entries.values()}
        writers = {
            root
            for (root, _), node in nodes.items()
            if any(map(_writes_memory, [node, *_nodes_under(plan, node)]))
        }
        if writers <= afresh:
            self.memory = None
        elif again := sorted(writers & afresh):
            kept = min(writers - afresh)
            self.memory_fault = (
                f"{kept} is kept and {again[0]} would run afresh, but both wrote to the run's"
                f" memory, which cannot be parted. Carry on from a node above both"
            )


def _merged(old: Entry, new: Entry) -> Entry:
    """The entry of a place that two runs in a row had a job in."""
    before, now = old.record, new.record
    if new.is_kept:
        before.is_relied_on |= now.is_relied_on
        before.turn, before.asks_again = now.turn, False
        return old
    if before.kind == "effect":  # the new job only asked its gate again, or was cut short
        return old
    is_same = before.inputs == now.inputs and has_same_settings(old.node, new.node)
    if "gate" not in new.waits and is_same and now.keys:
        now.consent = before.consent
    if all(each in ("gate", "hold") for each in new.waits):
        # It may have gone on from a wait of the earlier job, or not have come that far.
        new.waits, new.is_asked = [*old.waits, *new.waits], old.is_asked
        now.answered = before.answered if is_same or not old.is_asked else None
    now.child = now.child or before.child
    now.keys = now.keys | before.keys if now.keys else {}
    now.attempts = max(now.attempts, before.attempts)
    now.batches = max(now.batches, before.batches) if now.kind == "unfinished" else now.batches
    now.listings = max(now.listings, before.listings)
    return settled(new)


def _nodes_under(plan: Plan, node: PlanNode) -> list[PlanNode]:
    """The nodes of the node's sub-workflow, and of all that this starts."""
    if not (node.child and node.child.workflow_id in plan.children):
        return []
    child = plan.descendant(node.child.workflow_id)
    return [each for one in (child, *child.children.values()) for each in one.nodes]


def _asks_yes_or_no(node: PlanNode) -> bool:
    return node.gate != "skip" or node.executor.rpartition(":")[2] in _YES_OR_NO


def _writes_memory(node: PlanNode) -> bool:
    return node.uses_memory and "read" not in node.executor
