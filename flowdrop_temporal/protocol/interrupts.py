"""The argument, signals and result of an interrupt's workflow."""

from dataclasses import dataclass

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.state import (
    Interrupt,
)
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.verdicts import Verdict


@dataclass(frozen=True)
class InterruptInput:
    """An interrupt workflow's argument."""

    interrupt: Interrupt
    run: RunInfo
    # The size of the job's task in bytes, since the answer reaches the node in the same message.
    reserved: int = 0
    # Whether a large answer asks the run's `HistoryRoom` first. This is not `ADDED`, since older
    # clients must read this message. An older worker sends the answer without asking.
    is_paced: bool = False


@dataclass(frozen=True)
class Answer:
    """A person's answer, a remote's callback or an event, on its way to an interrupt."""

    id: str  # made by the sender, who compares it with `InterruptResult.winner`
    at: float  # when it was received
    value: Json = None
    by: str | None = None
    traceparent: str | None = None


@dataclass(frozen=True)
class InterruptResult:
    """An interrupt workflow's result."""

    verdict: Verdict
    winner: str | None = None  # the id of the answer that won


@dataclass(frozen=True)
class Extension:
    """Moves an interrupt's deadline to `until`."""

    interrupt_id: InterruptId
    at: float  # when it was asked for
    until: float
