"""The messages by which an event reaches a `wait_for_event`: through a parcel and a mailbox."""

from dataclasses import dataclass, field

from flowdrop_temporal.engine.state import JournalEntry
from flowdrop_temporal.jobs.waits.event import event_digest
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.protocol.names import MAILBOX_PREFIX


@dataclass(frozen=True)
class Delivery:
    answer: Answer
    kept_until: float


@dataclass(frozen=True)
class Parcel:
    owner: str  # the workflow that knows its name
    content: Delivery | list[JournalEntry]
    is_remembered: bool = False  # it stays open after use, so that a repeat finds its name taken


@dataclass(frozen=True)
class EventNotice:
    """Tells a mailbox of an event."""

    parcel: str
    kept_until: float


@dataclass(frozen=True)
class MatchRequest:
    parcel: str
    waiter: str


@dataclass(frozen=True)
class MatchReply:
    is_waiting: bool
    parcel: Parcel | None = None  # None if the event is used or expired


@dataclass
class MailboxState:
    events: dict[str, float] = field(default_factory=dict)  # when each expires, by its parcel
    waiters: list[str] = field(default_factory=list)  # workflow ids
    leaving: list[str] = field(default_factory=list)
    loose: dict[str, Delivery] = field(default_factory=dict)  # events whose parcel is yet to start
    used: list[str] = field(default_factory=list)  # events that an inline mailbox gave out


@dataclass
class InlineMailboxState:
    """The state of an inline mailbox."""

    events: list[Delivery] = field(default_factory=list)
    waiters: list[str] = field(default_factory=list)  # workflow ids
    seen: list[str] = field(default_factory=list)  # the ids of recent events


MAX_KEPT_EVENTS = 10_000
"""For one key. Senders are refused from here on, but up to as many again may be on their way."""


def mailbox_id(key: str) -> str:
    """A key may be a customer's number, and ids are not encrypted."""
    return MAILBOX_PREFIX + event_digest(key)


def parcel_name(mailbox: str, event_id: str) -> str:
    return event_digest(mailbox + event_id)[:32]
