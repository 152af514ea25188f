"""The messages between a workflow and its children, besides their reports."""

from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.state import (
    SignalKind,
)
from flowdrop_temporal.jobs.children import MapItems
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.waits.base import UNCHANGED
from flowdrop_temporal.protocol.runs import Launch


@dataclass(frozen=True)
class RoomRequest:
    id: str = field(metadata=ADDED)  # of a job, or of a workflow
    bytes: int


@dataclass(frozen=True)
class RoomAnswer:
    is_granted: bool = field(metadata=ADDED)


class ItemError(TypedDict):
    """An entry of a map's `errors`: the item whose run failed, and why."""

    index: int
    run_id: RunId
    message: str


@dataclass
class MapState:
    run: RunInfo  # that of the `map` node
    launch: Launch  # of each item's run, but for its inputs
    fan: MapItems  # its launches are those yet to start, last first
    active: dict[RunId, int] = field(default_factory=dict)  # the items' indexes, by run id
    results: list[Json] = field(default_factory=list)
    errors: Annotated[list[ItemError], UNCHANGED] = field(default_factory=list)
    fault: str | None = None  # why it gives up
    asked: SignalKind = "resume"  # by its parent
    forwarded: SignalKind = "resume"  # to the active runs
    next_start: float = 0
    room_requests: dict[str, int] = field(default_factory=dict, metadata=ADDED)


@dataclass(frozen=True)
class WatchdogInput:
    """A watchdog's argument."""

    parent: str
    execution: str  # the parent's
    earlier_children: list[str] = field(default_factory=list)
