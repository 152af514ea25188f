"""How an interrupt ended, and what it tells its run before that."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.values import Json, JsonObject

InterruptStatus: TypeAlias = Literal["pending", "resolved", "cancelled", "expired"]
NewsType: TypeAlias = Literal["voted", "reminded", "escalated", "notice_failed", "notice_sent"]

CLOSING_EVENTS = ("interrupt.resolved", "interrupt.expired", "interrupt.cancelled")


@dataclass(frozen=True)
class Decision:
    """The record of one person's answer."""

    at: float
    via: str  # the way by which it came, which says how far `by` can be trusted
    by: str | None = None
    identity: str = ""
    approved: bool | None = None  # None if the answer is no yes or no
    comment: str | None = None

    def shown(self) -> JsonObject:
        """`identity` is there if it is not just the name, since two people may share a name."""
        time = datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds")
        shown = {"by": self.by, "via": self.via, "approved": self.approved, "comment": self.comment}
        more = {} if self.identity in ("", self.by) else {"identity": self.identity}
        return shown | {"time": time} | more


@dataclass(frozen=True)
class News:
    """Something that has happened to a pending prompt. Its run announces it as an event."""

    interrupt_id: InterruptId
    type: NewsType
    data: JsonObject = field(default_factory=dict)
    decision: Decision | None = None


@dataclass(frozen=True)
class Verdict:
    """How an interrupt ended. Only a resolved one has a value."""

    interrupt_id: InterruptId
    status: InterruptStatus
    at: float
    value: Json = None
    by: str | None = None
    traceparent: str | None = None  # of the answer
    # The votes, or an answer that has a comment. Not `ADDED`, since older clients must read this.
    decisions: list[Decision] = field(default_factory=list)
