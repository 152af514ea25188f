"""A job calls one of the team's own Temporal activities."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.waits.base import (
    TeamActivities,
    TeamCall,
    Wait,
)


@dataclass(frozen=True, kw_only=True)
class TeamActivityWait(Wait):
    """It never becomes an interrupt. It is part of its job, so no signal cuts it off (INT-5)."""

    type: Literal["temporal_activity"] = "temporal_activity"
    context: TeamCall

    async def within_job(self, host: TeamActivities, label: str) -> Completed | Failed:
        return await host.call_team_activity(self.context, label)
