"""The messages by which an event reaches a `wait_for_event`: through a parcel and a mailbox."""

from dataclasses import dataclass, field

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


@dataclass
class MailboxState:
    """The argument of a mailbox, which also carries its state across continue-as-new."""

    events: dict[str, float] = field(default_factory=dict)  # when each expires, by its parcel
    waiters: list[str] = field(default_factory=list)  # workflow ids
    leaving: list[str] = field(default_factory=list)  # the waiters that have asked to be released
    loose: dict[str, Delivery] = field(default_factory=dict)  # events whose parcel is yet to start
    used: list[str] = field(default_factory=list)  # events that an inline mailbox gave out
    staying: int = field(default=0, metadata=ADDED)  # how many of `leaving` were asked to stay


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
