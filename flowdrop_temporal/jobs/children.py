"""What a job asks of a sub-workflow, and what the sub-workflow reports back."""

from dataclasses import dataclass, field
from typing import Literal

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.jobs.carrying import Source
from flowdrop_temporal.jobs.usage import Usage


@dataclass(frozen=True)
class MapItems:
    """The work of a `map`: one run of a sub-workflow for each (inputs, message) in `launches`."""

    launches: list[tuple[LaunchInputs, str | None]]
    concurrency: int
    per_second: float = 0  # the most starts in a second, or 0 for no limit
    tolerated_failures: int = 0


def item_id(map_id: str, index: int) -> RunId:
    return RunId(f"{map_id}-{index}")


@dataclass(frozen=True)
class Child:
    """What a node wants of a sub-workflow.

    `await` starts one and waits for it. `track` and `forget` start one and go on; `collect`
    waits for one that `track` started. The verdict's value has the fields of `ChildReport`.
    """

    mode: Literal["await", "track", "forget", "collect"]
    run_id: RunId
    inputs: LaunchInputs = field(default_factory=dict)
    message: str | None = None
    fan: MapItems | None = None  # set for a `map`, whose own workflow then has `run_id`
    source: Source | None = field(default=None, metadata=ADDED)  # the one that it carries on


CANCELLED_BELOW = "__cancelled_below__"
"""A key in a report's outputs: the child failed because a child of its own was cancelled.

This is not a field of `ChildReport`, since a report's fields are copied into a verdict, and a
replay must build that verdict at the size that it had.
"""


@dataclass(frozen=True)
class ChildReport:
    """How a sub-workflow ended, or that it is still running."""

    run_id: RunId
    status: str  # the outcome, `running`, or `unknown` for a run that is not tracked
    outputs: dict[str, Json] = field(default_factory=dict)
    replies: list[Json] = field(default_factory=list)
    error: str | None = None
    execution_time: float | None = None
    usage: Usage | None = field(default=None, metadata=ADDED)  # it is not copied into a verdict
