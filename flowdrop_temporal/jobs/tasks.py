"""What passes between the engine and a node: a `Task` goes out, and an `Outcome` comes back.

These are stored in histories, under the rules of `stored`. Times are Unix seconds.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from flowdrop_temporal.core.stored import ADDED, stored_as
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.plan import PlanNode

HumanType: TypeAlias = Literal["confirmation", "choice", "text", "form", "gate"]
InterruptType: TypeAlias = (
    HumanType
    | Literal[
        "external_call",
        "event",
        "timer",
        "workflow",
        "temporal_activity",
        "temporal_workflow",
        "hold",
    ]
)
InterruptStatus: TypeAlias = Literal["pending", "resolved", "cancelled", "expired"]


@dataclass(frozen=True)
class Verdict:
    """How an interrupt ended. Only a resolved one has a value."""

    interrupt_id: str
    status: InterruptStatus
    at: float
    value: Json = None
    by: str | None = None
    traceparent: str | None = None  # of the answer


@dataclass(frozen=True)
class MapItems:
    """One run of a sub-workflow for each of `launches`, which are its inputs and its message."""

    launches: list[tuple[dict[str, Json], str | None]]
    concurrency: int
    per_second: float = 0  # starts. 0 is no limit
    tolerated_failures: int = 0


@dataclass(frozen=True)
class Child:
    """What a node wants of a sub-workflow.

    `await` starts one and waits for it. `track` and `forget` start one and go on; `collect`
    waits for one that the run tracks. The verdict's value has the fields of `ChildReport`.
    """

    mode: Literal["await", "track", "forget", "collect"]
    run_id: str
    inputs: dict[str, Json] = field(default_factory=dict)
    message: str | None = None
    fan: MapItems | None = None  # then `run_id` is that of the workflow that runs them all


CANCELLED_BELOW = "__cancelled_below__"
"""Among a report's outputs, if the child failed because a child of its own was cancelled.

It is no field, since a report's fields are copied into a verdict, whose size a replay must keep.
"""


@dataclass(frozen=True)
class ChildReport:
    run_id: str
    status: str  # the outcome, `running`, or `unknown` for a run that is not tracked
    outputs: dict[str, Json] = field(default_factory=dict)
    replies: list[Json] = field(default_factory=list)
    error: str | None = None
    execution_time: float | None = None


@dataclass(frozen=True)
class Waiting:
    """The job waits on an interrupt, and its node runs again with the verdict."""

    id: str
    type: InterruptType
    expires_in: float | None = None
    on_expiry: Literal["cancel", "resume"] = "cancel"  # INT-18, unless the node handles it
    message: str | None = None
    schema: Json = None  # the JSON Schema of an acceptable answer
    options: Json = None
    default: Json = None
    context: Json = None
    until: float | None = None  # of a timer
    child: Child | None = None
    traceparent: str | None = None
    key_digest: str | None = field(default=None, metadata=ADDED)  # if an event's key is masked
    kind: Literal["waiting"] = "waiting"


@dataclass(frozen=True)
class Completed:
    outputs: dict[str, Json] = field(default_factory=dict)
    stop: bool = False  # ERR-5: end the whole run, successfully
    kind: Literal["completed"] = "completed"


@dataclass(frozen=True)
class Failed:
    message: str
    code: str
    retryable: bool = False
    details: Json = None
    escaped: bool = False  # ERR-3: no error edge is followed
    retry_after: float | None = field(default=None, metadata=ADDED)  # the least backoff, in seconds
    kind: Literal["failed"] = "failed"


@dataclass(frozen=True)
class Skipped:
    """CFG-21: a parameter that the node cannot do without did not arrive."""

    kind: Literal["skipped"] = "skipped"


@dataclass(frozen=True)
class Iterating:
    """The node heads a loop over `items`. The engine hands them out, one to a round (SG-4)."""

    items: list[Json]
    kind: Literal["iterating"] = "iterating"


Outcome: TypeAlias = Annotated[
    Completed | Failed | Skipped | Iterating | Waiting, Field(discriminator="kind")
]


@dataclass(frozen=True)
class Answered:
    """A wait that is over, as the node that asked for it sees it."""

    waiting: Waiting
    since: float
    verdict: Verdict


@dataclass(frozen=True)
class Task:
    """One execution of a job's node. A job has several if it waits or is retried."""

    job_id: str
    node: PlanNode = field(metadata=stored_as("step"))
    inputs: dict[str, Json] = field(default_factory=dict)
    repeat: int = 0  # how often the node has run before in this run (SG-8)
    attempt: int = 1
    consent: Answered | None = None  # of its gate
    answered: Answered | None = None  # INT-4: the node is being resumed
    calling: Waiting | None = None  # INT-20: the interrupt exists, so the node may call out
    used_outputs: list[str] = field(default_factory=list, metadata=ADDED)  # wired or exported


@dataclass(frozen=True)
class RunInfo:
    """What every job may know of its run."""

    run_id: str
    workflow_id: str
    key: str  # a UUID of this run alone, even if its id is used again
    max_bytes: int  # of one message to or from Temporal
    traceparent: str
    callback_base: str | None = None
    launch_key: str | None = field(default=None, metadata=ADDED)  # see `Launch.key`
    mask_key: str | None = field(default=None, metadata=ADDED)  # see `Launch.mask_key`
    tracestate: str | None = field(default=None, metadata=ADDED)
    ancestors: list[str] = field(default_factory=list, metadata=ADDED)  # see `Launch.ancestors`
