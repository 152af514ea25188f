"""What a job asks of a sub-workflow, and what the sub-workflow reports back."""

from dataclasses import dataclass, field
from typing import Literal

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json, LaunchInputs


@dataclass(frozen=True)
class MapItems:
    """One run of a sub-workflow for each of `launches`, which are its inputs and its message."""

    launches: list[tuple[LaunchInputs, str | None]]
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
    run_id: RunId
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None
    fan: MapItems | None = None  # then `run_id` is that of the workflow that runs them all


CANCELLED_BELOW = "__cancelled_below__"
"""Among a report's outputs, if the child failed because a child of its own was cancelled.

It is no field, since a report's fields are copied into a verdict, whose size a replay must keep.
"""


@dataclass(frozen=True)
class ChildReport:
    run_id: RunId
    status: str  # the outcome, `running`, or `unknown` for a run that is not tracked
    outputs: dict[str, Json] = field(default_factory=dict)
    replies: list[Json] = field(default_factory=list)
    error: str | None = None
    execution_time: float | None = None
