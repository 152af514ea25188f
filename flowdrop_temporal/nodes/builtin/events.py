"""The node that waits for a vendor's webhook, which knows nothing of our interrupts."""

from typing import Annotated, TypedDict

from pydantic import Field

from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.waits.event import EventWait
from flowdrop_temporal.nodes.builtin.ports import pure
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import Port, node


class WaitForEventOutputs(TypedDict, total=False):
    value: Json
    active_branches: list[str]


@node(**pure("wait_for_event", "calls", "flowdrop_temporal"))
def wait_for_event(
    context: Context,
    key: Annotated[str, Field(min_length=1, max_length=1000)] | int,
    timeout: Annotated[float, Field(gt=0, le=MAX_WAIT)] = 3600,
    branches: Annotated[list[Json], Port(connectable=False, configurable=False)] = [
        {"name": "received"},
        {"name": "timed_out"},
    ],
) -> WaitForEventOutputs:
    """Waits for an event that is delivered under `key`, for `timeout` seconds at most."""
    if not (answered := context.answered):
        raise WaitFor(EventWait(context={"key": str(key)}, expires_in=timeout, on_expiry="resume"))
    if answered.verdict.status == "expired":
        return WaitForEventOutputs(active_branches=["timed_out"])
    return WaitForEventOutputs(value=answered.verdict.value, active_branches=["received"])
