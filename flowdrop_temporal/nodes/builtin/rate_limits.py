"""The node that lets only so many jobs pass in a window, over all runs and workers."""

from typing import Annotated

from pydantic import Field

from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.jobs.limit_keys import digest, key_text
from flowdrop_temporal.jobs.waits.rate_limit import RateLimitWait
from flowdrop_temporal.nodes.builtin.ports import Setting, pure
from flowdrop_temporal.nodes.builtin.timers import TimerOutputs
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import node


class RateLimitOutputs(TimerOutputs):
    throttled: bool


@node(**pure("rate_limit", "timing", "flowdrop_interrupt"))
def rate_limit(
    context: Context,
    limit: Setting[Annotated[int, Field(ge=1)]],
    window: Setting[Annotated[float, Field(gt=0, le=MAX_WAIT)]],
    identifier: Annotated[str, Field(max_length=1000)] | float | int | None = None,
) -> RateLimitOutputs:
    """Lets at most `limit` jobs pass in any `window` seconds, for each `identifier`."""
    if answered := context.answered:
        verdict = answered.verdict
        due = verdict.value["due"]
        return RateLimitOutputs(
            scheduled_at=int(due),
            resumed_at=int(verdict.at),
            drift_seconds=round(max(verdict.at - due, 0), 3),
            resolved_by_timer=True,
            user_id=None,
            throttled=verdict.value["throttled"],
        )
    name = key_text(identifier)
    counted = digest(name) if name else digest(context.run.workflow_id, context.node_id)
    raise WaitFor(
        RateLimitWait(limit=limit, window=window, identifier=name or None, digest=counted)
    )
