"""A job calls one of the team's own Temporal activities."""

from dataclasses import dataclass
from typing import Literal, Self

from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.waits.base import Masker, TeamActivities, TeamCall, Wait


@dataclass(frozen=True, kw_only=True)
class TeamActivityWait(Wait):
    """The activity runs as part of the job, so no signal cuts it off (INT-5).

    This is the one kind of wait that never becomes an interrupt.
    """

    type: Literal["temporal_activity"] = "temporal_activity"
    context: TeamCall

    async def within_job(self, host: TeamActivities, label: str) -> Completed | Failed:
        return await host.call_team_activity(self.context, label)

    def masked(self, secrets: Masker, node: PlanNode) -> Self:
        """The arguments have to arrive whole, so the node has refused any with a secret."""
        return self
