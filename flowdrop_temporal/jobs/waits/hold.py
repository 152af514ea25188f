"""A job that has failed waits for an operator's `retry`, instead of failing its run."""

from dataclasses import dataclass
from typing import Literal

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.waits.base import Wait


@dataclass(frozen=True, kw_only=True)
class HoldWait(Wait):
    """The engine opens a hold by itself, and closes it on a `retry` or when the run ends."""

    type: Literal["hold"] = "hold"
    message: str | None = None
    context: dict[str, Json] | None = None  # has the job's `error`

    answered_by = "retry"
    gives_job = "nothing"  # the node runs again as if for the first time
