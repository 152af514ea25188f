"""A run as plain data, and the moves that its statuses may make.

`State` is carried across continue-as-new, under the rules of `core.stored`. Times are Unix seconds.
`order` values come from one counter, `State.clock`, which ticks as jobs end and rounds begin.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, TypeAlias, TypedDict

from flowdrop_temporal.core.ids import InterruptId, JobId, NodeId, RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json, JsonObject, LaunchInputs, PortValues
from flowdrop_temporal.engine.migration.report import Migration
from flowdrop_temporal.graph.plan import PlanEdge, Tool
from flowdrop_temporal.jobs.carrying import Keeping
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.memory import Memory
from flowdrop_temporal.jobs.outcomes import CallResult, Failed, JobError
from flowdrop_temporal.jobs.shared_lists import KeptWhole
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.usage import Usage, added
from flowdrop_temporal.jobs.verdicts import Decision, News, Verdict
from flowdrop_temporal.jobs.waits import AnyWait
from flowdrop_temporal.jobs.waits.base import UNCHANGED

JobStatus: TypeAlias = Literal[
    "idle", "pending", "running", "interrupted", "completed", "failed", "skipped", "cancelled"
]
RunOutcome: TypeAlias = Literal["completed", "failed", "cancelled"]
OpenStatus: TypeAlias = Literal["running", "interrupted", "paused"]
SignalKind: TypeAlias = Literal["cancel", "pause", "resume", "retry"]
Refusal: TypeAlias = Literal[
    "PIPELINE_TERMINAL", "INWARD_SIGNAL_ALREADY_PENDING", "NO_ACTIVE_PAUSE", "NO_HELD_JOB"
]

JOB_MOVES: dict[JobStatus, tuple[JobStatus, ...]] = {
    "pending": ("running", "skipped", "cancelled"),
    # Only its own outcome moves a running job (INT-5). It is pending again after a failure that
    # is retried, after an early answer, and while its calls run.
    "running": ("completed", "failed", "skipped", "interrupted", "pending", "cancelled"),
    "interrupted": ("pending", "cancelled"),
}

ANNOUNCEMENTS: dict[tuple[OpenStatus, OpenStatus], tuple[str, ...]] = {
    ("running", "interrupted"): ("run.interrupted",),
    ("running", "paused"): ("run.paused",),
    ("interrupted", "running"): ("run.resumed",),
    ("interrupted", "paused"): ("run.paused",),
    ("paused", "running"): ("run.resumed",),
    ("paused", "interrupted"): ("run.resumed", "run.interrupted"),
}
"""The events that announce a change of a run's status, by (the old status, the new one)."""


REFUSALS: dict[tuple[SignalKind, SignalKind | None], Refusal] = {
    # (the request, the signal that is pending): INT-16. Any other pair is accepted.
    ("cancel", "cancel"): "INWARD_SIGNAL_ALREADY_PENDING",
    ("cancel", "pause"): "INWARD_SIGNAL_ALREADY_PENDING",
    ("pause", "cancel"): "INWARD_SIGNAL_ALREADY_PENDING",
    ("pause", "pause"): "INWARD_SIGNAL_ALREADY_PENDING",
    ("resume", "cancel"): "NO_ACTIVE_PAUSE",
    ("resume", None): "NO_ACTIVE_PAUSE",
    ("retry", "cancel"): "INWARD_SIGNAL_ALREADY_PENDING",
}


@dataclass(frozen=True)
class Signal:
    """A request to cancel, pause, resume or retry a run."""

    id: str
    action: SignalKind
    reason: str | None = None
    force: bool = False  # a cancel replaces a pending pause
    by: str | None = None

    def refusal(self, pending: SignalKind | None) -> Refusal | None:
        if self.force and (self.action, pending) == ("cancel", "pause"):
            return None
        return REFUSALS.get((self.action, pending))


@dataclass(frozen=True)
class Restart:
    """A job's worker was lost, and Temporal gave the job to another."""

    job_id: JobId
    since: float  # when the job was first handed out
    at: float  # when it began again
    lost_workers: int = 1


@dataclass
class Job:
    """A node's work for one round or one call, through all its waits and retries."""

    id: JobId
    node: NodeId
    created: float
    status: JobStatus = "pending"
    repeat: int = 0
    rounds: dict[NodeId, int] = field(default_factory=dict)  # SG-17, outermost loop first
    reentry: PortValues | None = None  # what the loopback edge delivered, if one led here
    inputs: PortValues = field(default_factory=dict)
    attempt: int = 1
    forgiven: int = 0  # the attempts before the job's last hold, which no longer count
    not_before: float | None = None  # when a retry that backs off may start
    consent: Answered | None = None
    answered: Answered | None = None
    interrupt_id: InterruptId | None = None
    started: float | None = None
    finished: float | None = None
    outputs: PortValues | None = None
    error: Failed | None = None
    routed: bool = False  # its failure took an error edge (ERR-7), or went to its parent
    usage: Usage | None = field(default=None, metadata=ADDED)  # with that of its calls and children

    # These only tell an operator what set the job back. No decision reads them.
    last_failure: Failed | None = field(default=None, metadata=ADDED)  # it was retried or held for
    restarts: list[Restart] = field(default_factory=list, metadata=ADDED)

    # These are set in a run that carries on another: see `engine.carrying`.
    is_kept: bool = field(default=False, metadata=ADDED)  # its outcome is that of the earlier run
    key: str | None = field(
        default=None, metadata=ADDED
    )  # the idempotency key that it goes on with

    # These are set on a job that another job has called: see `engine.calls`.
    parent: JobId | None = field(default=None, metadata=ADDED)
    call_id: str | None = field(default=None, metadata=ADDED)
    tool: str | None = field(default=None, metadata=ADDED)  # see `Call.tool`
    # The call's name within the run. Unlike `id`, it is the same in a repeat of the launch.
    call_path: str | None = field(default=None, metadata=ADDED)
    call_key: str | None = field(default=None, metadata=ADDED)  # see `Call.key`

    # These are set on a job that calls others.
    calls: dict[str, CallResult | None] = field(default_factory=dict, metadata=ADDED)  # by call id
    batches: int = field(default=0, metadata=ADDED)  # how often it has made calls
    notes: Json = field(default=None, metadata=ADDED)  # see `Calling.notes`

    @property
    def awaits_calls(self) -> bool:
        return None in self.calls.values()


@dataclass
class NodeResult:
    """What a node's job left on its ports."""

    node: NodeId
    repeat: int
    order: int
    outputs: PortValues
    failed: bool = False

    @property
    def key(self) -> str:
        """The key of this result in a run's `results` (SG-8)."""
        return f"{self.node}:{self.repeat}" if self.repeat else self.node


@dataclass(frozen=True)
class EarlierAttempts:
    """What a node's next job takes over from one that a migration has cancelled."""

    count: int  # a child's id and a callback's key must differ from those of these attempts
    key: str | None = None  # see `Job.key`


@dataclass
class Round:
    """The current round of one loop."""

    number: int = 0
    began: int = 0  # the `order` at which the round began; older results are from earlier rounds
    # What loopbacks have delivered for the next round, by their target.
    reentries: dict[NodeId, PortValues] = field(default_factory=dict)


@dataclass
class Iteration(KeptWhole):
    """A `foreach` under way. Its lists change in place, and each item passes only once."""

    total: int
    remaining: list[Json]  # last item first
    index: int = 0  # the index of the next item
    collected: list[Json] = field(default_factory=list)
    done: bool = False


@dataclass
class Interrupt:
    """A run's record of an open wait. In `opening` and `calling`, the job is still in flight."""

    waiting: AnyWait
    job_id: JobId
    node: NodeId
    created: float
    phase: Literal["opening", "calling", "waiting"] = "opening"
    verdict: Verdict | None = None
    forwarded: SignalKind = "resume"  # the last signal passed on to an awaited sub-workflow
    decisions: list[Decision] = field(default_factory=list, metadata=ADDED)  # the votes so far
    early_news: list[News] = field(default_factory=list, metadata=ADDED)  # it came in `opening`

    @property
    def id(self) -> InterruptId:
        return self.waiting.id

    @property
    def expires_at(self) -> float | None:
        return None if self.waiting.expires_in is None else self.created + self.waiting.expires_in

    def extend(self, until: float) -> None:
        self.waiting = replace(self.waiting, expires_in=until - self.created)

    def is_overdue(self, at: float) -> bool:
        return self.expires_at is not None and at > self.expires_at


class EndingCause(TypedDict, total=False):
    """What a run's result says in its metadata about why the run ended."""

    signal_id: str | None  # of a cancelled run, with `reason`
    reason: str | None
    error: JobError  # of a failed run
    stopped_by: NodeId  # ERR-5
    max_iterations: int  # SG-14, with `current_iterations` and `node_id`
    current_iterations: int
    node_id: NodeId


@dataclass(frozen=True)
class Ending:
    """Why the run is ending. Nothing starts any more, and what is in flight finishes."""

    outcome: RunOutcome
    metadata: Annotated[EndingCause, UNCHANGED] = field(default_factory=EndingCause)
    stopped: bool = False  # by a node (ERR-5)


@dataclass(frozen=True)
class Place:
    """The place that a run of a workflow with `concurrency` holds or waits for. It has no data."""

    key: str  # a hash of the workflow's id and the key's value
    limit: int
    task_queue: str | None = None  # see `Launch.limits_queue`
    number: str | None = None  # the run has the place once this is set


@dataclass
class State:
    """All that a run knows, and all that it carries across a continue-as-new."""

    version: int
    started: float
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None
    max_parallel: int = 100
    rerun_of: RunId | None = None  # INT-11
    changes: list[str] = field(default_factory=list, metadata=ADDED)  # see `Change`

    # The run.
    standing: OpenStatus = "running"  # the run's status, for as long as it is open
    signal: Signal | None = None  # the cancel or pause that is pending
    # The answer to each recent signal, by its id: a refusal, or None if it was accepted.
    judged: dict[str, Refusal | None] = field(default_factory=dict)
    ending: Ending | None = None
    finished: float | None = None
    seq: int = 0  # the number of the last event
    place: Place | None = field(default=None, metadata=ADDED)

    # Its jobs.
    job_count: int = 0
    jobs: dict[JobId, Job] = field(default_factory=dict)  # those not yet over, by id
    queue: list[JobId] = field(default_factory=list)  # the jobs that may start, oldest first
    interrupts: dict[InterruptId, Interrupt] = field(default_factory=dict)  # the open ones
    # The children of `job_async`.
    tracked: dict[RunId, ChildReport | None] = field(default_factory=dict)

    # Its graph.
    clock: int = 0
    visited: dict[NodeId, int] = field(default_factory=dict)  # the order of each node's last job
    latest: dict[NodeId, NodeResult] = field(default_factory=dict)
    held: list[NodeId] = field(default_factory=list)  # nodes to consider again as each job ends
    rounds: dict[NodeId, Round] = field(default_factory=dict)  # by the loop's head
    iterations: dict[NodeId, Iteration] = field(default_factory=dict)
    shared: dict[str, Json] = field(default_factory=dict)  # SG-1

    # Its tools.
    # The jobs that wait for a value that an edge brings to one of their tools.
    unfed: list[JobId] = field(default_factory=list, metadata=ADDED)
    supplied: dict[NodeId, list[Tool]] = field(default_factory=dict, metadata=ADDED)
    # By their keys: the ids of the calls that were made, and the latest of their results.
    made_calls: dict[str, str] = field(default_factory=dict, metadata=ADDED)
    call_results: dict[str, CallResult] = field(default_factory=dict, metadata=ADDED)
    call_results_bytes: int = field(default=0, metadata=ADDED)
    artifacts: list[JsonObject] = field(default_factory=list, metadata=ADDED)
    artifacts_bytes: int = field(default=0, metadata=ADDED)

    # Its session.
    awaits_turn: bool = field(default=False, metadata=ADDED)  # no job starts before that
    chat: PortValues = field(default_factory=dict, metadata=ADDED)  # inputs of each `chat_input`
    # The scope `pipeline`, and the scope `session` of a run that was launched in none.
    memory: Memory | None = field(default=None, metadata=ADDED)

    # Its source, if it carries on another run.
    keeping: Keeping | None = field(default=None, metadata=ADDED)

    # Its moves to other plans: see `engine.migration`.
    is_migrating: bool = field(default=False, metadata=ADDED)  # no job starts meanwhile
    migrations: dict[str, Migration] = field(default_factory=dict, metadata=ADDED)  # by request
    # The new edges whose sources had yet to run. Their targets wait for a value that is on its way.
    late_edges: list[PlanEdge] = field(default_factory=list, metadata=ADDED)
    starting_over: dict[NodeId, EarlierAttempts] = field(default_factory=dict, metadata=ADDED)

    # Its result.
    # The results that later ones have replaced, or None once they grew too large to keep.
    earlier: list[NodeResult] | None = field(default_factory=list)
    earlier_bytes: int = 0
    replies: list[Json] = field(default_factory=list)
    skipped: list[NodeId] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usage: Usage | None = field(default=None, metadata=ADDED)  # with that of its sub-workflows

    @property
    def awaits_place(self) -> bool:
        return bool(self.place and not self.place.number)

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def open_tracked(self) -> list[RunId]:
        """The ids of the children of `job_async` that have not ended."""
        return [run_id for run_id, report in self.tracked.items() if not report]

    def spend(self, usage: Usage | None, job: Job | None = None) -> None:
        """Add to the usage of the run, of the job, and of the jobs that called it."""
        self.usage = added(self.usage, usage)
        while usage and job:
            job.usage = added(job.usage, usage)
            job = self.jobs.get(job.parent) if job.parent else None

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


@dataclass
class JournalEntry:
    """An event in a run's journal, with the job or the interrupt whose end it announces."""

    seq: int
    type: str
    time: float
    data: dict[str, Json] = field(default_factory=dict)
    job: Job | None = None
    interrupt: Interrupt | None = None
    text: str | None = None  # see `JournalRequest.texts`
