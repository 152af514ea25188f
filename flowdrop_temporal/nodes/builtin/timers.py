"""Nodes that wait for a time. The run holds a durable timer, so no worker is kept busy."""

import time
from datetime import UTC
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.expressions import parse_date
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.waits.timer import TimerWait
from flowdrop_temporal.nodes.builtin.ports import Setting, pure
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import node

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}


class TimerOutputs(TypedDict):
    scheduled_at: int
    resumed_at: int
    drift_seconds: float
    resolved_by_timer: bool
    user_id: str | None


@node(**pure("delay", "timing", "flowdrop_interrupt"))
def delay(
    context: Context,
    value: Annotated[float, Field(ge=0)],
    unit: Setting[Literal["seconds", "minutes", "hours", "days"]] = "seconds",
) -> TimerOutputs:
    """Waits for a length of time."""
    if context.answered:
        return _resumed(context.answered)
    raise _timer(time.time() + value * _SECONDS[unit])


@node(**pure("schedule", "timing", "flowdrop_interrupt"))
def schedule(context: Context, when: str | float) -> TimerOutputs:
    """Waits until a date and time, which is in UTC unless it says otherwise."""
    if context.answered:
        return _resumed(context.answered)
    if not str(when).strip():  # which would otherwise mean now
        raise NodeError("when is empty: give it a date and time", code="validation")
    raise _timer(parse_date(when, UTC).timestamp())


def _timer(until: float) -> Exception:
    if until - time.time() > MAX_WAIT:
        return NodeError("a timer can be at most 10 years off", code="limit_exceeded")
    return WaitFor(TimerWait(until=until))


def _resumed(answered: Answered) -> TimerOutputs:
    verdict, until = answered.verdict, answered.waiting.shown().until or 0
    return TimerOutputs(
        scheduled_at=int(until),
        resumed_at=int(verdict.at),
        drift_seconds=round(verdict.at - until, 3),
        resolved_by_timer=verdict.by is None,
        user_id=verdict.by,
    )
