"""A run's argument, its memo, and its queries."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.labels import from_inputs, with_those_that_fit
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.core.stored import ADDED, ReadByOlderClients
from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.migration.requests import Arrival
from flowdrop_temporal.engine.state import (
    Interrupt,
    Job,
    JournalEntry,
    OpenStatus,
    Place,
    Refusal,
    RunOutcome,
    Signal,
    SignalKind,
    State,
)
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.jobs.shared_lists import Lists
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait


@dataclass(frozen=True)
class FormerNode:
    """A node that a migration has removed or given another type, for the records of its jobs."""

    node: PlanNode
    last_job: int  # how many jobs the run had made by then


@dataclass(frozen=True)
class Launch(ReadByOlderClients):
    """The run workflow's argument. `state` is there after a continue-as-new.

    A worker of format 1 leaves a launch of a higher `version` alone, but only if it can parse it.
    Otherwise it fails the run for good. So no field of that format may get a new kind of value.
    """

    version: int
    plan: Plan
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None
    callback_base: str | None = None
    traceparent: str | None = None
    max_bytes: int = MAX_INLINE_BYTES
    max_parallel: int = 100
    fast_path: bool = True
    webhooks: bool = False
    parent: RunId | None = None  # the run to report to
    rerun_of: RunId | None = None
    state: State | None = None
    changes: list[str] = field(default_factory=list, metadata=ADDED)  # see `Change`
    # A UUID that the same launch gets again, and from which its idempotency keys are made.
    key: str | None = field(default=None, metadata=ADDED)
    # Random, and in each marker that stands for a secret, so that outside text cannot forge one.
    mask_key: str | None = field(default=None, metadata=ADDED)
    tracestate: str | None = field(default=None, metadata=ADDED)  # it goes with `traceparent`
    # The workflows above this one, topmost first. The run stops if one of them is terminated.
    ancestors: list[RunId] = field(default_factory=list, metadata=ADDED)
    # Whether a large report first asks for room in the history of the parent.
    is_paced: bool = field(default=False, metadata=ADDED)
    # The unanswered requests for room, which a continue-as-new carries along with `state`.
    room_requests: dict[str, int] = field(default_factory=dict, metadata=ADDED)
    lists: Lists | None = field(default=None, metadata=ADDED)  # those cut out of `state`
    # Who launched this run, a run above it, or a run that it repeats: identities and addresses.
    launchers: list[str] = field(default_factory=list, metadata=ADDED)
    session: str | None = field(default=None, metadata=ADDED)
    # Whether the run takes a turn in the session. A run that it starts only uses the memory.
    is_turn: bool = field(default=False, metadata=ADDED)
    # In a session: the nodes that lead to this sub-workflow, under which its agents remember.
    # None if it is one of several that may run side by side, whose agents remember nothing.
    seat: str | None = field(default="", metadata=ADDED)
    # The task queue whose sessions and memory the run uses, if that is not its own.
    memory_queue: str | None = field(default=None, metadata=ADDED)
    # Of a sub-workflow under a run that has `webhooks`: whether it has posted a prompt's event yet.
    prompt_webhooks: Literal["off", "on", "started"] = field(default="off", metadata=ADDED)
    labels: dict[str, str] = field(default_factory=dict, metadata=ADDED)
    # Whether the namespace has the search attribute that `protocol.listing` fills.
    is_indexed: bool = field(default=False, metadata=ADDED)
    source: Source | None = field(default=None, metadata=ADDED)  # the run that this one carries on
    arrival: Arrival | None = field(default=None, metadata=ADDED)  # the run has just been migrated
    former_nodes: list[FormerNode] = field(default_factory=list, metadata=ADDED)  # oldest first
    # The task queue whose concurrency and rate limits the run shares. None is its own.
    limits_queue: str | None = field(default=None, metadata=ADDED)
    # Of a map's item with `concurrency`: its rank in the line, and the item just ahead of it there.
    launched: float | None = field(default=None, metadata=ADDED)
    after: RunId | None = field(default=None, metadata=ADDED)
    # Where `state` is stored if the first release cannot parse it. Its workers skip this field.
    newer_state: State | None = field(default=None, metadata=ADDED)

    @property
    def has_webhooks(self) -> bool:
        return self.webhooks or self.prompt_webhooks != "off"

    @property
    def state_field(self) -> str:
        """The field in which `state` is stored. `as_stored` puts it there, and `as_read` back."""
        assert self.state
        jobs, interrupts = self.state.jobs.values(), self.state.interrupts.values()
        answers = (each for job in jobs for each in (job.answered, job.consent) if each)
        waits = [each.waiting for each in answers] + [each.waiting for each in interrupts]
        return "newer_state" if any(each.is_added for each in waits) else "state"

    def as_stored(self) -> "Launch":
        is_newer = self.state_field != "state"
        return replace(self, state=None, newer_state=self.state) if is_newer else self

    def as_read(self) -> "Launch":
        return replace(self, state=self.newer_state, newer_state=None) if self.newer_state else self

    @property
    def owner(self) -> str | None:
        """See `RunInfo.owner`."""
        return self.launchers[-1] if self.launchers else None

    @property
    def all_nodes(self) -> list[PlanNode]:
        """Those that migrations have removed, and then the plan's."""
        return [*(each.node for each in self.former_nodes), *self.plan.nodes]

    def node_finder(self) -> Callable[[Job], PlanNode]:
        """A function that gives the node of any of the run's jobs, under any of its plans."""
        nodes = {node.id: node for node in self.plan.nodes}

        def node_of(job: Job) -> PlanNode:
            former = (k for k in self.former_nodes if k.node.id == job.node)
            return (
                next((k.node for k in former if int(job.id) <= k.last_job), None) or nodes[job.node]
            )

        return node_of

    def detached(self) -> "Launch":
        """A copy without the state, and without the ties to the run that started this one."""
        ties: dict[str, Json] = {"parent": None, "ancestors": [], "is_paced": False, "key": None}
        ties |= {"arrival": None, "former_nodes": []}
        ties |= {"launched": None, "after": None}
        if self.prompt_webhooks == "started":
            ties["prompt_webhooks"] = "on"
        return replace(self, rerun_of=None, source=None, state=None, room_requests={}, **ties)

    def carrying_on(self, source: Source | None) -> "Launch":
        return replace(self, source=source, rerun_of=source.id) if source else self

    def of_child(self, workflow_id: str, **changes: Json) -> "Launch":
        """The launch of one of this run's sub-workflows, with this run's settings."""
        fresh = replace(self.detached(), webhooks=False, is_turn=False)
        if self.webhooks and Change.PROMPT_WEBHOOKS in self.changes:
            fresh = replace(fresh, prompt_webhooks="on")
        return replace(fresh, plan=self.plan.descendant(workflow_id), **changes).with_own_labels()

    def with_own_labels(self) -> "Launch":
        """The launch with its workflow's labels, over those that it inherits."""
        if not self.plan.labels:
            return self
        own = from_inputs(self.plan.labels, self.inputs)
        return replace(self, labels=with_those_that_fit(self.labels, own))

    def with_plan(self, plan: Plan) -> "Launch":
        """The launch with a later plan of its workflow, and the labels that are new in that."""
        new = {name: source for name, source in plan.labels.items() if name not in self.labels}
        more = from_inputs(new, (self.state or self).inputs)
        return replace(self, plan=plan, labels=with_those_that_fit(self.labels, more))


@dataclass(frozen=True)
class Memo(ReadByOlderClients):
    """What a client reads without a worker: ids, statuses and times, and no data but labels."""

    workflow_id: str
    # A completed or failed run leaves this as it was, since Temporal's own status says which.
    status: OpenStatus | RunOutcome = "running"
    signal: SignalKind | None = None
    interrupt: Interrupt | None = None  # the one that the run waits on, without its prompt
    started: float | None = None  # when the run started, if this is not its first execution
    first_seq: int = 1  # the number of this execution's first event
    previous: str | None = None  # the execution that holds the events before that
    is_held: bool = field(default=False, metadata=ADDED)  # a job is held, while others still run
    version: str | None = field(default=None, metadata=ADDED)  # see `graph.versions`
    labels: dict[str, str] = field(default_factory=dict, metadata=ADDED)
    place: Place | None = field(default=None, metadata=ADDED)
    # What `interrupt` really waits for, where the first release's clients read a timer.
    rate_limit: RateLimitWait | None = field(default=None, metadata=ADDED)

    @property
    def waits_on(self) -> Interrupt | None:
        interrupt, waiting = self.interrupt, self.rate_limit
        return replace(interrupt, waiting=waiting) if interrupt and waiting else interrupt


@dataclass(frozen=True)
class SignalStatus:
    """Whether the run has seen a signal, and why it refused the signal if it did."""

    seen: bool
    refusal: Refusal | None = None


@dataclass(frozen=True)
class JobData:
    """Which of the jobs' inputs and outputs a reader wants. By default, none."""

    whole: list[str] = field(default_factory=list)  # the ids of the jobs to give with all of both
    outputs: list[str] = field(default_factory=list)  # those of the jobs to give with their outputs


@dataclass(frozen=True)
class JournalRequest:
    """Asks for the events whose number is above `after`."""

    after: int = 0
    records: bool = False  # whether to add the jobs and interrupts that the events are about
    texts: bool = False  # whether to add a model's whole text to the event that ends its job
    # This is not marked as added: a worker that drops it sends all data, which serves as well.
    only: JobData | None = None


@dataclass(frozen=True)
class JournalPage(ReadByOlderClients):
    """As many of a run's events as fit in one answer to a query."""

    entries: list[JournalEntry]
    more: bool = False
    lists: Lists | None = field(default=None, metadata=ADDED)


@dataclass(frozen=True)
class OpenWork(ReadByOlderClients):
    """The jobs and interrupts of a run that have not ended."""

    jobs: list[Job]
    interrupts: list[Interrupt]
    lists: Lists | None = field(default=None, metadata=ADDED)
    signal: Signal | None = None  # the pause or the cancel that is pending, or that ended the run
