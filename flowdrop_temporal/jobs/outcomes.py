"""The ways in which a task can end, other than by a wait."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NotRequired, TypedDict

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.jobs.usage import Usage


@dataclass(frozen=True)
class Completed:
    """The node has returned its outputs."""

    outputs: PortValues = field(default_factory=dict)
    stop: bool = False  # ERR-5: end the whole run, successfully
    usage: Usage | None = field(default=None, metadata=ADDED)  # of the task's call of a model
    kind: Literal["completed"] = "completed"


@dataclass(frozen=True)
class Failed:
    """The node has failed. The engine may retry the job, hold it, or follow an error edge."""

    message: str
    code: str
    retryable: bool = False
    details: Json = None
    escaped: bool = False  # ERR-3: no error edge is followed
    retry_after: float | None = field(default=None, metadata=ADDED)  # the least backoff, in seconds
    usage: Usage | None = field(default=None, metadata=ADDED)  # a refusal has its price too
    kind: Literal["failed"] = "failed"


class JobError(TypedDict):
    """A failure as an error edge carries it, and as a failed run's result shows it (ERR-7)."""

    message: str
    code: str
    node_id: NodeId | None  # None if the run failed outside any job
    retryable: bool
    details: NotRequired[Json]


@dataclass(frozen=True)
class Skipped:
    """The node did not run, because a parameter that it needs did not arrive (CFG-21)."""

    kind: Literal["skipped"] = "skipped"


@dataclass(frozen=True)
class Iterating:
    """The node heads a loop over `items`. The engine hands them out, one to a round (SG-4)."""

    items: list[Json]
    kind: Literal["iterating"] = "iterating"


@dataclass(frozen=True)
class Call:
    """One call of a node, with these inputs in place of what its edges would deliver."""

    id: str  # chosen by the caller, and unique among the calls that it makes together
    node: NodeId
    inputs: PortValues = field(default_factory=dict)
    key: str | None = None  # a run makes one call with this key, and repeats get its result
    tool: str | None = field(default=None, metadata=ADDED)  # the name that a model called


@dataclass(frozen=True)
class Calling:
    """The job calls other nodes side by side, and its node runs again with their results."""

    calls: list[Call] = field(metadata=ADDED)
    notes: Json = None  # what the node needs to go on. It gets them back with the results
    kind: Literal["calling"] = "calling"

    def with_inputs(self, change: Callable[[Json], Json]) -> "Calling":
        """The same calls, with the notes and each input's value changed."""
        calls = [
            replace(call, inputs={port: change(value) for port, value in call.inputs.items()})
            for call in self.calls
        ]
        return Calling(calls, change(self.notes))


@dataclass(frozen=True)
class CallResult:
    """How a call ended. A call that was skipped has neither outputs nor an error."""

    id: str
    outputs: PortValues | None = None
    error: Failed | None = None
    first_id: str | None = None  # set on a repeat: the id of the call that was made
