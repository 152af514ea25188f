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
    reserved: int = 0  # bytes: the answer goes on to its node in one message with the job's inputs
    # Not `ADDED`, since older clients read a ticket. An older worker sends without asking.
    is_paced: bool = False  # by the run's `Room`


@dataclass(frozen=True)
class Answer:
    id: str  # made by the sender, who learns by it whether this answer won
    at: float  # when it was received
    value: Json = None
    by: str | None = None
    traceparent: str | None = None


@dataclass(frozen=True)
class InterruptResult:
    """An interrupt workflow's result."""

    verdict: Verdict
    winner: str | None = None


@dataclass(frozen=True)
class Extension:
    interrupt_id: InterruptId
    at: float  # when it was asked for
    until: float
