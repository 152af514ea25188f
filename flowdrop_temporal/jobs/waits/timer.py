"""A job waits until a moment, on a durable timer of its run."""

from dataclasses import dataclass
from typing import Literal, Self

from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.waits.base import Masker, OpenWait, Wait


@dataclass(frozen=True, kw_only=True)
class TimerWait(Wait):
    type: Literal["timer"] = "timer"
    until: float | None = None

    async def watch(self, wait: OpenWait) -> None:
        await wait.until(deadline=self.until or None)
        wait.decide("cancelled" if wait.is_run_ending else "resolved")

    def bare(self) -> Self:
        return type(self)(id=self.id, expires_in=self.expires_in, until=self.until)

    def masked(self, secrets: Masker, node: PlanNode) -> Self:
        """A secret that is a number may be part of `until` by chance."""
        return self
