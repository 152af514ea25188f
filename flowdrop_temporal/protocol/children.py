"""The messages between a workflow and its children, besides their reports."""

from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.engine.state import (
    SignalKind,
)
from flowdrop_temporal.jobs.children import ChildReport, MapItems
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.usage import Usage
from flowdrop_temporal.jobs.waits.base import UNCHANGED
from flowdrop_temporal.protocol.runs import Launch


@dataclass(frozen=True)
class RoomRequest:
    """Asks a workflow for room in its history, before a large message is sent to it."""

    id: str = field(metadata=ADDED)  # the id of the job or the workflow that asks
    bytes: int


@dataclass(frozen=True)
class RoomAnswer:
    """Says whether the large message may be sent."""

    is_granted: bool = field(metadata=ADDED)


class ItemError(TypedDict):
    """An entry of a map's `errors`: the item whose run failed, and why."""

    index: int
    run_id: RunId
    message: str


@dataclass
class MapState:
    """The argument of a `map`'s workflow, which also carries its state across continue-as-new."""

    run: RunInfo  # the run that has the `map` node
    launch: Launch  # the launch of each item's run, without the item's inputs
    fan: MapItems  # the items that have yet to start, last first
    active: dict[RunId, int] = field(default_factory=dict)  # the items' indexes, by run id
    results: list[Json] = field(default_factory=list)
    errors: Annotated[list[ItemError], UNCHANGED] = field(default_factory=list)
    fault: str | None = None  # why the map fails
    asked: SignalKind = "resume"  # the last signal from the parent
    forwarded: SignalKind = "resume"  # the last signal that the active runs were sent
    next_start: float = 0
    room_requests: dict[str, int] = field(default_factory=dict, metadata=ADDED)
    usage: Usage | None = field(default=None, metadata=ADDED)  # of the items that have ended


@dataclass(frozen=True)
class BatchRequest:
    """Run these items of a map, in order, for about `seconds`."""

    run: RunInfo  # an item's ids and keys are made from these
    launch: Launch
    items: list[tuple[LaunchInputs, str | None]]
    first_index: int
    seconds: float


@dataclass(frozen=True)
class BatchReply:
    """The report of each item that a batch has completed, from its first on."""

    reports: list[ChildReport] = field(default_factory=list)
    is_stuck: bool = False  # the next item needs a run of its own


@dataclass(frozen=True)
class WatchdogInput:
    """A watchdog's argument: the workflow that it watches, and that one's earlier children."""

    parent: str
    execution: str  # Temporal's run id of the parent's execution
    earlier_children: list[str] = field(default_factory=list)
