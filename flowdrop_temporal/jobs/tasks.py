"""What the engine gives a node to do, and all that can come back. Times are Unix seconds."""

from dataclasses import dataclass, field
from typing import Annotated, TypeAlias

from pydantic import Field

from flowdrop_temporal.core.ids import JobId, RunId
from flowdrop_temporal.core.stored import ADDED, stored_as
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.graph.plan import PlanNode, Tool
from flowdrop_temporal.jobs.outcomes import (
    Calling,
    CallResult,
    Completed,
    Failed,
    Iterating,
    Skipped,
)
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.jobs.waits import AnyWait

Outcome: TypeAlias = Annotated[
    Completed | Failed | Skipped | Iterating | Calling | AnyWait, Field(discriminator="kind")
]


@dataclass(frozen=True)
class Answered:
    """A wait that is over, as the node that asked for it sees it."""

    waiting: AnyWait
    since: float
    verdict: Verdict


@dataclass(frozen=True)
class Task:
    """One time that a job's node is run. A job has several tasks if it waits or is retried."""

    job_id: JobId
    node: PlanNode = field(metadata=stored_as("step"))
    inputs: PortValues = field(default_factory=dict)
    repeat: int = 0  # how often the node has run before in this run (SG-8)
    attempt: int = 1
    consent: Answered | None = None  # the answer to the job's gate
    answered: Answered | None = None  # INT-4: the node is being resumed
    calling: AnyWait | None = None  # INT-20: the interrupt exists, so the node may call out
    # The output ports that an edge reads or the workflow exports.
    used_outputs: list[str] = field(default_factory=list, metadata=ADDED)
    # The results of the calls that the job made last.
    results: list[CallResult] = field(default_factory=list, metadata=ADDED)
    notes: Json = field(default=None, metadata=ADDED)  # see `Calling.notes`
    call_path: str | None = field(default=None, metadata=ADDED)  # see `Job.call_path`
    tool: str | None = field(default=None, metadata=ADDED)  # see `Call.tool`
    call_id: str | None = field(default=None, metadata=ADDED)  # of a tool's call
    tools: list[Tool] = field(default_factory=list, metadata=ADDED)  # those wired to the node
    key: str | None = field(default=None, metadata=ADDED)  # see `Job.key`
    only_asks: bool = field(default=False, metadata=ADDED)  # the task ends once past its gate


@dataclass(frozen=True)
class RunInfo:
    """What every job may know of its run."""

    run_id: RunId
    workflow_id: str
    key: str  # a UUID of this run alone, even if its id is used again
    max_bytes: int  # the largest message to or from Temporal
    traceparent: str
    callback_base: str | None = None
    launch_key: str | None = field(default=None, metadata=ADDED)  # see `Launch.key`
    mask_key: str | None = field(default=None, metadata=ADDED)  # see `Launch.mask_key`
    tracestate: str | None = field(default=None, metadata=ADDED)
    ancestors: list[RunId] = field(default_factory=list, metadata=ADDED)  # see `Launch.ancestors`
    launchers: list[str] = field(default_factory=list, metadata=ADDED)  # see `Launch.launchers`
    shares_lists: bool = field(default=False, metadata=ADDED)  # see `jobs.shared_lists`
    session: str | None = field(default=None, metadata=ADDED)  # None if the launch named none
    memory_queue: str | None = field(default=None, metadata=ADDED)  # see `Launch.memory_queue`
    seat: str | None = field(default="", metadata=ADDED)  # see `Launch.seat`
    labels: dict[str, str] = field(default_factory=dict, metadata=ADDED)  # for its spans

    @property
    def owner(self) -> str | None:
        """Who owns the run's session, and whose memory the scope `user` is (MEM-8)."""
        return self.launchers[-1] if self.launchers else None
