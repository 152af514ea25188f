"""The argument, signals and result of an interrupt's workflow."""

from dataclasses import dataclass, field

from temporalio.common import Priority

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.state import (
    Interrupt,
)
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.jobs.verdicts import Decision, Verdict
from flowdrop_temporal.jobs.votes import Tally
from flowdrop_temporal.jobs.waits.prompt import Prompt
from flowdrop_temporal.protocol.notices import Occasion

SLEEP_SECONDS = 10
"""How long the interrupt of a call-and-wait sleeps at most. See `client.sleeping_interrupts`."""

RUN_HAS_VERDICT, RUN_IS_GONE = "answered, and the run has been told", "the run has ended"
"""The reasons of the cancel request by which the sender of an answer wakes an interrupt."""


@dataclass(frozen=True)
class DueNotice:
    """A notice that a channel has yet to take."""

    occasion: Occasion
    pause: float = 0  # seconds before the next attempt; not 0 once the channel is down
    not_before: float = 0


@dataclass
class Voting:
    """What the workflow of a prompt with a panel carries across a continue-as-new."""

    tally: Tally
    next_reminder: float | None = None
    reminders: int = 0
    has_escalated: bool = False
    notices: dict[str, DueNotice] = field(default_factory=dict)  # by channel
    channel_changes: int = 0  # how often a channel has gone down or come back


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
    voting: Voting | None = field(default=None, metadata=ADDED)  # after a continue-as-new

    def voting_so_far(self) -> Voting:
        """How the voting stood when the execution began. The prompt must have a panel."""
        waiting, opened = self.interrupt.waiting, self.interrupt.created
        assert isinstance(waiting, Prompt) and waiting.panel
        every = waiting.panel.remind_every
        return self.voting or Voting(Tally.opened(waiting.panel, opened), every and opened + every)


@dataclass(frozen=True)
class InterruptStart:
    """Asks an activity to start an interrupt asleep, with what it would get as a run's child."""

    argument: InterruptInput
    summary: str | None = None
    priority: Priority = Priority.default


@dataclass(frozen=True)
class Answer:
    """A person's answer, a remote's callback or an event, on its way to an interrupt."""

    id: str  # made by the sender, who compares it with `InterruptResult.winner`
    at: float  # when it was received
    value: Json = None
    by: str | None = None
    traceparent: str | None = None
    # Only an answer with a comment has this. Not `ADDED`, since an older worker would then drop the
    # answer, and not just the comment.
    decision: Decision | None = None

    def verdict_on(self, id: InterruptId) -> Verdict:
        decisions = [self.decision] if self.decision else []
        return Verdict(id, "resolved", self.at, self.value, self.by, self.traceparent, decisions)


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
