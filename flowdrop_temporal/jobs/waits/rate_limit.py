"""A job waits until its rate limit lets it pass. `workflows.line` keeps the count."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.waits.base import Masker, OpenWait, Shown, Wait
from flowdrop_temporal.jobs.waits.timer import TimerWait

IN_FLIGHT_SECONDS = 1
"""The job stays in flight this long, so that a run whose job passes at once is never paused."""


@dataclass(frozen=True, kw_only=True)
class RateLimitWait(Wait):
    """The verdict's value tells whether the job was held back."""

    type: Literal["rate_limit"] = "rate_limit"
    limit: int = 1
    window: float = 1
    identifier: str | None = None  # with any secret in it masked
    digest: str = ""  # of what the count is kept for

    is_added = True

    async def open(self, wait: OpenWait) -> None:
        await wait.wait_in_line(deadline=wait.now() + IN_FLIGHT_SECONDS)
        await super().open(wait)

    async def watch(self, wait: OpenWait) -> None:
        await wait.wait_in_line(deadline=None)
        wait.decide("cancelled")

    def shown(self) -> Shown:
        context = {"limit": self.limit, "window": self.window, "identifier": self.identifier}
        return Shown(context=context)

    def bare(self) -> Wait:
        """A timer with no time, since a client of the first release reads memos too."""
        return TimerWait(id=self.id)

    def without_data(self) -> Self:
        return type(self)(id=self.id, limit=self.limit, window=self.window)

    def masked(self, secrets: Masker, node: PlanNode) -> Self:
        return replace(self, identifier=secrets.scrub(self.identifier))

    def made_by_node(self) -> list[object]:
        return [self.identifier]
