"""What a run or a map asks a worker about its source. The reply is None while that is open."""

from dataclasses import dataclass, field

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.carrying import Source


@dataclass(frozen=True)
class RecallJobs:
    """Asks for a `Page`. The worker reads the rest from the run's own launch."""

    run_key: str  # see `RunInfo.key`
    version: str  # of the run's plan
    place: str | None = None


@dataclass(frozen=True)
class RecallItems:
    """Asks for an `ItemsPage` that begins with this index."""

    source: Source
    start: int


@dataclass(frozen=True)
class EarlierItem:
    """An item of the source's map. It has a `result` to keep, a `run` to carry on, or neither."""

    digest: str  # of its inputs and its message
    result: Json = None
    run: Source | None = None


@dataclass(frozen=True)
class ItemsPage:
    items: list[EarlierItem] = field(default_factory=list)
    total: int = 0  # how many items the source came to
    refusal: str | None = None
