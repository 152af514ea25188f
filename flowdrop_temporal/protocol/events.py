"""The messages by which an event reaches a `wait_for_event`: through a parcel and a mailbox."""

from dataclasses import dataclass, field

from flowdrop_temporal.core.ids import is_among
from flowdrop_temporal.core.stored import ADDED
from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.jobs.waits.event import event_digest
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.protocol.names import MAILBOX_PREFIX


@dataclass(frozen=True)
class Delivery:
    """An event, and the time until which it is kept for a waiter."""

    answer: Answer
    kept_until: float
    # Patterns of the workflows whose runs may take it, if its sender is limited to some.
    workflows: list[str] | None = field(default=None, metadata=ADDED)


@dataclass(frozen=True)
class Parcel:
    """The argument of a parcel's workflow: the value that the parcel keeps."""

    owner: str  # the id of the workflow for which the value is kept
    content: Delivery | list[JournalEntry]
    # The parcel stays open after use, so that a repeat of the event finds its name taken.
    is_remembered: bool = False


@dataclass(frozen=True)
class EventNotice:
    """Tells a mailbox of an event."""

    parcel: str
    kept_until: float


@dataclass(frozen=True)
class MatchRequest:
    """Asks an activity to read a parcel, and to check that the waiter still waits."""

    parcel: str
    waiter: str


@dataclass(frozen=True)
class MatchReply:
    """What the activity found for a `MatchRequest`."""

    is_waiting: bool
    parcel: Parcel | None = None  # None if the event is used or expired
    # If the event is not for this waiter: the workflows that it is for, and the waiter's.
    mismatch: tuple[list[str], str] | None = field(default=None, metadata=ADDED)


@dataclass
class MailboxState:
    """The argument of a mailbox, which also carries its state across continue-as-new."""

    events: dict[str, float] = field(default_factory=dict)  # when each expires, by its parcel
    waiters: list[str] = field(default_factory=list)  # workflow ids
    leaving: list[str] = field(default_factory=list)  # the waiters that have asked to be released
    loose: dict[str, Delivery] = field(default_factory=dict)  # events whose parcel is yet to start
    used: list[str] = field(default_factory=list)  # events that an inline mailbox gave out
    staying: int = field(default=0, metadata=ADDED)  # how many of `leaving` were asked to stay
    # What mismatches have shown: the workflows that an event is for, and a waiter's workflow.
    limits: dict[str, list[str]] = field(default_factory=dict, metadata=ADDED)
    workflow_of: dict[str, str] = field(default_factory=dict, metadata=ADDED)

    def next_pair(self) -> tuple[str, str] | None:
        """The oldest event that some waiter may be able to take, and the oldest such waiter."""
        unwanted: list[list[str]] = []
        for event in self.events if self.waiters else ():
            if (patterns := self.limits.get(event)) is None:
                return event, self.waiters[0]
            if patterns in unwanted:
                continue
            for waiter in self.waiters:
                if waiter not in self.workflow_of or is_among(self.workflow_of[waiter], patterns):
                    return event, waiter
            unwanted.append(patterns)
        return None

    def forget_the_gone(self) -> None:
        self.limits = {k: self.limits[k] for k in self.events if k in self.limits}
        self.workflow_of = {k: self.workflow_of[k] for k in self.waiters if k in self.workflow_of}


@dataclass
class InlineMailboxState:
    """The state of a mailbox of format 1, which holds its events itself."""

    events: list[Delivery] = field(default_factory=list)
    waiters: list[str] = field(default_factory=list)  # workflow ids
    seen: list[str] = field(default_factory=list)  # the ids of recent events


MAX_KEPT_EVENTS = 10_000
"""The events kept for one key before senders are refused. As many again may be on their way."""


def mailbox_id(key: str) -> str:
    """The id of a key's mailbox. The key is hashed, since no codec encrypts ids."""
    return MAILBOX_PREFIX + event_digest(key)


def parcel_name(mailbox: str, event_id: str) -> str:
    return event_digest(mailbox + event_id)[:32]
