"""The ways in which a task can end, other than by a wait."""

from dataclasses import dataclass, field
from typing import Literal

from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json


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
