"""What passes between a line and the runs in it. `workflows.line` says what a line is."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from temporalio.common import Priority

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.engine.state import Place
from flowdrop_temporal.jobs.limit_keys import digest, key_text
from flowdrop_temporal.protocol.names import LINE_PREFIX
from flowdrop_temporal.protocol.runs import Launch

AHEAD_OF_RUNS = Priority(priority_key=1)
"""A line's tasks overtake a backlog of runs' tasks, which would only make the line longer."""

Outcome: TypeAlias = Literal["used", "declined", "unknown"]


@dataclass
class Ticket:
    """A run, or one of its `rate_limit` jobs, asks for a place. A repeat does no harm."""

    run_id: RunId
    since: float  # the order in the line
    limit: int = 1
    interrupt_id: InterruptId | None = None
    is_rerun: bool = False  # its plan, and so its limit, may be an old one
    is_guest: bool = False  # the run is on a command's own task queue, which ends with it
    is_first_try: bool = False
    after: RunId | None = None  # a run that is ahead of this one, and may not have joined yet

    # The line sets these.
    joined: float = 0
    is_late: bool = False
    is_throttled: bool = False

    @property
    def name(self) -> str:
        return self.interrupt_id or self.run_id


@dataclass(frozen=True)
class Joining:
    """A ticket on its way to a line, with all that it takes to start that line."""

    line: str
    task_queue: str
    ticket: Ticket
    window: float | None = None


@dataclass(frozen=True)
class Offer:
    """A place that the line keeps for a ticket, until the run gives it back or is gone."""

    line: str
    number: str
    at: float
    interrupt_id: InterruptId | None = None
    lapses: float | None = None  # the run may not take the place after this
    is_throttled: bool = False


@dataclass(frozen=True)
class Return:
    """A run gives a place back. `unknown` is its answer about a place that it has forgotten."""

    number: str
    outcome: Outcome


@dataclass(frozen=True)
class Guard:
    """The workflow that tells the line when one execution of a holder closes."""

    line: str
    number: str
    execution: str


@dataclass(frozen=True)
class LineGuard:
    """The workflow that brings a line back if this execution of it is terminated."""

    line: str
    execution: str


@dataclass
class Holder:
    ticket: Ticket
    offer: Offer
    next_check: float
    unguarded_since: float
    lapses: float | None = None
    guards: list[str] = field(default_factory=list)  # by the execution that each one watches
    has_asked_again: bool = False


@dataclass(frozen=True)
class Page:
    """Tickets from the back of a long line. It is the argument of a workflow that keeps them."""

    line: str
    id: str
    tickets: list[Ticket]


@dataclass
class LineState:
    """The argument of a line's workflow."""

    window: float | None = None  # only a rate limit has one
    arrivals: list[Ticket] = field(default_factory=list)  # the ticket of whoever started the line
    limit: int = 1
    limit_since: float = 0
    # When the latest backlog of runs began to join, and when all of it counts as having joined.
    backlog_since: float = 0
    backlog_until: float = 0
    tickets: list[Ticket] = field(default_factory=list)  # those that are in no page, in order
    pages: dict[str, float] = field(default_factory=dict)  # the `since` of each one's first ticket
    holders: dict[str, Holder] = field(default_factory=dict)  # by the number of the offer
    # When used places of a rate limit are free again, and how many.
    spent: list[tuple[float, int]] = field(default_factory=list)


def place_of(launch: Launch) -> Place | None:
    """What a new run waits for, if its workflow has `concurrency`."""
    if not (concurrency := launch.plan.concurrency):
        return None
    key = key_digest(launch.plan.workflow_id, key_of(launch))
    return Place(key, concurrency.limit, launch.limits_queue)


def key_of(launch: Launch) -> object:
    """The value of the run's concurrency key. A secret's marker differs from run to run."""
    concurrency, inputs = launch.plan.concurrency, (launch.state or launch).inputs
    value = inputs.get(concurrency.key) if concurrency and concurrency.key else None
    return secret_markers.shown(value, launch.mask_key)


def key_digest(workflow_id: str, value: object) -> str:
    """A key is run data, so ids and memos have only this hash of it."""
    return digest(workflow_id, key_text(value))


def line_of(place: Place, own_queue: str) -> str:
    return LINE_PREFIX + digest(place.task_queue or own_queue, place.key)


def first_ticket(launch: Launch, place: Place, run_id: str, since: float) -> Ticket:
    return Ticket(
        RunId(run_id),
        since,
        place.limit,
        is_rerun=bool(launch.rerun_of),
        is_guest=launch.memory_queue is not None,
        is_first_try=True,
        after=launch.after,
    )
