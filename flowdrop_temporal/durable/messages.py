"""The names and messages that clients, workflows and activities share.

All of these are stored in histories, under the rules of `stored`.
"""

from dataclasses import dataclass, field, replace
from typing import get_args

from flowdrop_temporal.engine.state import (
    Entry,
    Interrupt,
    Job,
    Refusal,
    RunOutcome,
    SignalKind,
    Standing,
    State,
)
from flowdrop_temporal.graph.jobs import Fan, HumanType, Outcome, RunInfo, Task, Verdict
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.limits import MAX_INLINE_BYTES
from flowdrop_temporal.stored import ADDED, ReadByOlderClients
from flowdrop_temporal.values import Json

RUN_WORKFLOW = "FlowDropRun"
CALLBACK_WORKFLOW = "FlowDropCallback"
PROMPT_WORKFLOW = "FlowDropPrompt"
EVENT_WAIT_WORKFLOW = "FlowDropEventWait"
BRIDGE_WORKFLOW = "FlowDropBridge"
MAILBOX_WORKFLOW = "FlowDropEventMailbox"
INLINE_MAILBOX_WORKFLOW = "FlowDropMailbox"
PARCEL_WORKFLOW = "FlowDropParcel"
MAP_WORKFLOW = "FlowDropMap"
WEBHOOKS_WORKFLOW = "FlowDropWebhooks"
WATCHDOG_WORKFLOW = "FlowDropWatchdog"

INTERRUPT_WORKFLOWS = {
    "external_call": CALLBACK_WORKFLOW,
    "event": EVENT_WAIT_WORKFLOW,
    "temporal_workflow": BRIDGE_WORKFLOW,
    **dict.fromkeys(get_args(HumanType), PROMPT_WORKFLOW),
}
"""By the type of the interrupt. The other types need no workflow."""

INTERRUPT_PREFIX = "flowdrop-interrupt-"
MAILBOX_PREFIX = "flowdrop-mailbox-"
PARCEL_PREFIX = "flowdrop-parcel-"
WEBHOOKS_PREFIX = "flowdrop-webhooks-"
WATCHDOG_PREFIX = "flowdrop-watchdog-"
MEMO_KEY = "flowdrop"

IS_OPEN = (
    "ExecutionStatus NOT IN"
    " ('Completed', 'Failed', 'Canceled', 'Terminated', 'ContinuedAsNew', 'TimedOut')"
)
"""For a list's query: running or paused. A server that cannot pause refuses the word 'Paused'."""

JOB_ACTIVITY = "flowdrop.job"
CALL_ACTIVITY = "flowdrop.call"
BURST_ACTIVITY = "flowdrop.burst"
ORPHANS_ACTIVITY = "flowdrop.orphans"
LAUNCH_ACTIVITY = "flowdrop.launch"
WEBHOOK_ACTIVITY = "flowdrop.webhook"
STORE_ACTIVITY = "flowdrop.store"
FETCH_ACTIVITY = "flowdrop.fetch"
MATCH_ACTIVITY = "flowdrop.match"


# The run workflow.


@dataclass(frozen=True)
class Launch(ReadByOlderClients):
    """The run workflow's argument. `state` is there after a continue-as-new.

    A worker of format 1 leaves a launch of a higher `version` alone, but only if it can parse it.
    Otherwise it fails the run for good. So no field of that format may get a new kind of value.
    """

    version: int
    plan: Plan
    inputs: dict[str, Json] = field(default_factory=dict)
    message: str | None = None
    callback_base: str | None = None
    traceparent: str | None = None
    max_bytes: int = MAX_INLINE_BYTES
    max_parallel: int = 100
    fast_path: bool = True
    webhooks: bool = False
    parent: str | None = None  # the run to report to
    rerun_of: str | None = None
    state: State | None = None
    changes: list[str] = field(default_factory=list, metadata=ADDED)  # see `Change`
    # A UUID that the same launch gets again, and from which its idempotency keys are made.
    key: str | None = field(default=None, metadata=ADDED)
    # Random, and in each marker that stands for a secret, so that outside text cannot forge one.
    mask_key: str | None = field(default=None, metadata=ADDED)
    tracestate: str | None = field(default=None, metadata=ADDED)  # it goes with `traceparent`
    # The workflows above this one, topmost first. It stops if one of them is terminated.
    ancestors: list[str] = field(default_factory=list, metadata=ADDED)
    is_paced: bool = field(default=False, metadata=ADDED)  # by the `Room` of whoever started it
    room_requests: dict[str, int] = field(default_factory=dict, metadata=ADDED)  # with `state`

    def detached(self) -> "Launch":
        """Without its state, and without its ties to the run that started it."""
        ties: dict[str, Json] = {"parent": None, "ancestors": [], "is_paced": False, "key": None}
        return replace(self, rerun_of=None, state=None, room_requests={}, **ties)

    def of_child(self, workflow_id: str, **changes: Json) -> "Launch":
        fresh = replace(self.detached(), webhooks=False)
        return replace(fresh, plan=self.plan.descendant(workflow_id), **changes)


@dataclass(frozen=True)
class LaunchRequest:
    workflow_id: str
    run_id: str
    inputs: dict[str, Json] = field(default_factory=dict)
    message: str | None = None


@dataclass(frozen=True)
class Memo(ReadByOlderClients):
    """What can be known of a run without a worker. Ids, statuses and times, but never data."""

    workflow_id: str
    status: Standing | RunOutcome = "running"  # Temporal's own status tells completed and failed
    signal: SignalKind | None = None
    interrupt: Interrupt | None = None  # the one it rests on, without its prompt
    started: float | None = None  # of the run, if this is not its first execution
    first_seq: int = 1  # of this execution's events
    previous: str | None = None  # the execution that holds the events before that


@dataclass(frozen=True)
class Judgement:
    """What the run made of a signal."""

    seen: bool
    refusal: Refusal | None = None


@dataclass(frozen=True)
class JournalRequest:
    after: int = 0
    records: bool = False  # with the jobs and interrupts that the events are about


@dataclass(frozen=True)
class JournalPage(ReadByOlderClients):
    entries: list[Entry]
    more: bool = False


@dataclass(frozen=True)
class OpenWork(ReadByOlderClients):
    jobs: list[Job]
    interrupts: list[Interrupt]


@dataclass(frozen=True)
class RoomRequest:
    id: str = field(metadata=ADDED)  # of a job, or of a workflow
    bytes: int


@dataclass(frozen=True)
class RoomAnswer:
    is_granted: bool = field(metadata=ADDED)


# The job activities.


@dataclass(frozen=True)
class JobRequest:
    run: RunInfo
    task: Task
    ask_above: int | None = field(default=None, metadata=ADDED)  # a larger reply asks for room


@dataclass(frozen=True)
class JobReply:
    outcome: Outcome
    is_orphan: bool = field(default=False, metadata=ADDED)  # so the job did not start


@dataclass(frozen=True)
class BurstRequest:
    """Run `task` and, given a plan and a state, the pure tasks after it, for about `seconds`."""

    run: RunInfo
    task: Task
    seconds: float = 0
    plan: Plan | None = None
    state: State | None = None


@dataclass(frozen=True)
class BurstReply:
    outcomes: list[Outcome]


# The interrupt workflows.


@dataclass(frozen=True)
class Ticket:
    """An interrupt workflow's argument."""

    interrupt: Interrupt
    run: RunInfo
    reserved: int = 0  # bytes: the answer goes on to its node in one message with the job's inputs
    # Not `ADDED`, since older clients read a ticket. An older worker sends without asking.
    is_paced: bool = False  # by the run's `Room`


@dataclass(frozen=True)
class Answer:
    id: str  # made by the sender, who learns by it whether this answer won
    at: float  # when it was received
    value: Json = None
    by: str | None = None
    traceparent: str | None = None


@dataclass(frozen=True)
class Ruling:
    """An interrupt workflow's result."""

    verdict: Verdict
    winner: str | None = None


@dataclass(frozen=True)
class Extension:
    interrupt_id: str
    at: float  # when it was asked for
    until: float


# The other workflows. Each argument is also the state that it continues as new with.


@dataclass(frozen=True)
class Delivery:
    answer: Answer
    kept_until: float


@dataclass(frozen=True)
class Parcel:
    owner: str  # the workflow that knows its name
    content: Delivery | list[Entry]
    is_remembered: bool = False  # it stays open after use, so that a repeat finds its name taken


@dataclass(frozen=True)
class Notice:
    """Tells a mailbox of an event."""

    parcel: str
    kept_until: float


@dataclass(frozen=True)
class Pair:
    parcel: str
    waiter: str


@dataclass(frozen=True)
class Match:
    is_waiting: bool
    parcel: Parcel | None = None  # None if the event is used or expired


@dataclass
class Mailbox:
    events: dict[str, float] = field(default_factory=dict)  # when each expires, by its parcel
    waiters: list[str] = field(default_factory=list)  # workflow ids
    leaving: list[str] = field(default_factory=list)
    loose: dict[str, Delivery] = field(default_factory=dict)  # events whose parcel is yet to start
    used: list[str] = field(default_factory=list)  # events that an inline mailbox gave out


@dataclass
class Mail:
    """The state of an inline mailbox."""

    events: list[Delivery] = field(default_factory=list)
    waiters: list[str] = field(default_factory=list)  # workflow ids
    seen: list[str] = field(default_factory=list)  # the ids of recent events


@dataclass
class Mapping:
    run: RunInfo  # that of the `map` node
    launch: Launch  # of each item's run, but for its inputs
    fan: Fan  # its launches are those yet to start, last first
    active: dict[str, int] = field(default_factory=dict)  # the items' indexes, by run id
    results: list[Json] = field(default_factory=list)
    errors: list[dict[str, Json]] = field(default_factory=list)
    fault: str | None = None  # why it gives up
    asked: SignalKind = "resume"  # by its parent
    forwarded: SignalKind = "resume"  # to the active runs
    next_start: float = 0
    room_requests: dict[str, int] = field(default_factory=dict, metadata=ADDED)


@dataclass(frozen=True)
class Family:
    """A watchdog's argument."""

    parent: str
    execution: str  # the parent's
    earlier_children: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Backoff:
    """Of a webhook that the listener has not taken."""

    pause: float = 0  # seconds, before the next attempt
    waited: float = 0  # the sum of all pauses
    not_before: float = 0


@dataclass
class Outbox:
    """The oldest events are in `sending`, the next in `parcels`, and the newest in `events`."""

    run: RunInfo
    events: list[Entry]
    sending: list[Entry] = field(default_factory=list, metadata=ADDED)
    parcels: list[str] = field(default_factory=list, metadata=ADDED)
    backoff: Backoff | None = field(default=None, metadata=ADDED)
