"""Who may answer a prompt, and how their votes are counted.

The interrupt's workflow and the client both count with `Tally`, from the same signals in the same
order. So the client knows how the votes stand while no worker is up.
"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.jobs.verdicts import Decision

GROUP = "group:"

VoteRefusal: TypeAlias = Literal[
    "INTERRUPT_NOT_PENDING", "SELF_APPROVAL", "NOT_ASSIGNED", "ALREADY_ANSWERED"
]


@dataclass(frozen=True)
class Voter:
    """A person who answers. All who give no name count as one person."""

    identity: str = ""
    name: str | None = None  # as it is shown, which never decides anything
    groups: list[str] = field(default_factory=list)
    email: str | None = None  # only an address that has been verified

    def is_called(self, name: str) -> bool:
        return name == self.identity or (self.email or "").lower() == name.lower() != ""

    @property
    def aliases(self) -> set[str]:
        """What else may stand for this person. A token can be named by their address."""
        return {folded(self.identity), folded(self.email or self.identity)}

    def is_among(self, approvers: list[str]) -> bool:
        return bool(self.identity) and any(
            each.removeprefix(GROUP) in self.groups
            if each.startswith(GROUP)
            else self.is_called(each)
            for each in approvers
        )


@dataclass(frozen=True)
class Panel:
    """The people whom a prompt asks, and how they are told. Times are seconds from its opening."""

    approvers: list[str] = field(default_factory=list)  # names and groups; none means everyone
    required: int = 1
    barred: list[str] = field(default_factory=list)  # the run's launchers
    notify: list[str] = field(default_factory=list)  # the names of channels
    remind_every: float | None = None
    escalate_after: float | None = None
    escalate_to: list[str] = field(default_factory=list)
    escalate_notify: list[str] = field(default_factory=list)

    def includes(self, voter: Voter, *, is_escalated: bool) -> bool:
        asked = self.approvers + (self.escalate_to if is_escalated else [])
        return not self.approvers or voter.is_among(asked)

    def shown(self) -> JsonObject:
        """What the panel adds to an interrupt's `context`."""
        names = ("approvers", "required", "escalate_after", "escalate_to")
        return {name: getattr(self, name) for name in names} | {"decisions": []}


@dataclass(frozen=True)
class Vote:
    """One person's answer to a prompt that has a panel."""

    id: str  # made by the sender, who looks for it among the votes that count
    at: float  # when it was received
    value: Json
    voter: Voter
    via: str
    comment: str | None = None
    traceparent: str | None = None

    def decision(self) -> Decision:
        approved = self.value if isinstance(self.value, bool) else None
        voter = self.voter
        return Decision(self.at, self.via, voter.name, voter.identity, approved, self.comment)


@dataclass
class Tally:
    """The votes that count so far, in order. Whether a vote came in time is the caller's check."""

    panel: Panel
    escalates_at: float | None = None
    votes: list[Vote] = field(default_factory=list)

    @classmethod
    def opened(cls, panel: Panel, at: float) -> "Tally":
        return cls(panel, panel.escalate_after and at + panel.escalate_after)

    @property
    def is_decided(self) -> bool:
        """One no decides, as do enough yeses. Either way the last vote's value is the answer."""
        votes = self.votes
        return len(votes) >= self.panel.required or any(each.value is False for each in votes)

    def is_escalated(self, at: float) -> bool:
        return self.escalates_at is not None and at >= self.escalates_at

    def escalate(self, at: float) -> None:
        """Bring the escalation forward, if there is one."""
        self.escalates_at = self.escalates_at and min(self.escalates_at, at)

    def refusal(self, voter: Voter, at: float) -> VoteRefusal | None:
        """Why a vote of this person at this time would not count."""
        if self.is_decided:
            return "INTERRUPT_NOT_PENDING"
        if not voter.aliases.isdisjoint(map(folded, self.panel.barred)):
            return "SELF_APPROVAL"
        if any(voter.aliases & each.voter.aliases for each in self.votes):
            return "ALREADY_ANSWERED"
        if not self.panel.includes(voter, is_escalated=self.is_escalated(at)):
            return "NOT_ASSIGNED"
        return None

    def count(self, vote: Vote) -> bool:
        """Count the vote, unless it is refused. Return whether it counts."""
        if self.refusal(vote.voter, vote.at):
            return False
        self.votes.append(vote)
        return True

    def decisions(self) -> list[Decision]:
        return [each.decision() for each in self.votes]


def folded(name: str) -> str:
    """`Ann` and `ann` are one person. Only in an issuer's `ISSUER#SUBJECT` does case count."""
    return name if "://" in name else name.strip().casefold()
