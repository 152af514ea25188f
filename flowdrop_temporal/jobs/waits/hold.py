"""A job that has failed waits for an operator's `retry`, instead of failing its run."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from flowdrop_temporal.jobs.outcomes import JobError
from flowdrop_temporal.jobs.waits.base import UNCHANGED, OpenWait, Wait


class HeldFailure(TypedDict):
    """The failure for which a job is held."""

    error: JobError


@dataclass(frozen=True, kw_only=True)
class HoldWait(Wait):
    """The engine opens a hold by itself, and closes it on a `retry` or when the run ends."""

    type: Literal["hold"] = "hold"
    message: str | None = None
    context: Annotated[HeldFailure | None, UNCHANGED] = None

    answered_by = "retry"
    gives_job = "nothing"  # the node runs again as if for the first time

    async def watch(self, wait: OpenWait) -> None:
        """The engine gives the verdict, so there is nothing to watch."""
