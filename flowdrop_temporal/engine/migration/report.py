"""What callers are told of a migration."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from flowdrop_temporal.core.ids import NodeId

MigrationStatus: TypeAlias = Literal[
    "migrated", "unchanged", "possible", "pending", "stored", "refused"
]

IN_WORDS: dict[MigrationStatus, str] = {
    "migrated": "has moved to the version {}",
    "unchanged": "has the version {} already",
    "possible": "can move to the version {}",
    "pending": "is to move to the version {}, and is judged when its jobs in flight have ended",
    "stored": "is to move to the version {}, and is judged when a worker sees that",
}
"""What is said of a run, for each status that is no refusal."""


@dataclass(frozen=True)
class Migration:
    """How a request to move a run stands, and what the move does beyond changing the plan.

    `unchanged`: the run has that version already. `possible`: a dry run found no obstacle.
    `pending`: it is judged once the jobs in flight have ended. `stored`: no worker has seen it.
    """

    status: MigrationStatus
    from_version: str
    version: str
    refusal: str | None = None
    asked_afresh: list[NodeId] = field(default_factory=list)  # their questions differ
    passed_over: list[NodeId] = field(default_factory=list)  # new, and the run is past them

    @property
    def is_undecided(self) -> bool:
        """Whether the run has yet to move, and may still refuse to."""
        return self.status in ("pending", "stored")


class CannotMigrate(Exception):
    """The message is the reason, as a clause about the run."""
