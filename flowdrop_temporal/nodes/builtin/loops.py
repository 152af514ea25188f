"""Loops, lists to loop over, and the state that a run's nodes share."""

import math
from fractions import Fraction
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.node_type import ABSENT, Output
from flowdrop_temporal.jobs.outcomes import Iterating
from flowdrop_temporal.nodes.builtin.loose_values import as_data, as_number, whole
from flowdrop_temporal.nodes.builtin.ports import (
    MAX_ITEMS,
    Hidden,
    Setting,
    internal,
    must_fit,
    pure,
)
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node

_FOREACH_OUTPUTS = {
    "current_item": Output(),
    "current_index": Output(schema={"type": "integer"}),
    "total_count": Output(schema={"type": "integer"}),
    "is_first": Output(schema={"type": "boolean"}),
    "is_last": Output(schema={"type": "boolean"}),
    "has_more": Output(schema={"type": "boolean"}),
    "loop_active": Output(schema={"type": "boolean"}),
    "collected_results": Output(schema={"type": "array"}),
    "state_update": Output(schema={"type": "object"}),
}


@node(
    **pure("foreach", "logic", "flowdrop_stategraph"),
    label="For each",
    role="iterator",
    outputs=_FOREACH_OUTPUTS,
    text_use="hands_on",
)
def foreach(
    items: Json,
    loop_back: Json = ABSENT,
    item_result: Json = ABSENT,
    iterator: Annotated[Json, internal("__iterator__")] = ABSENT,
) -> Iterating:
    """Runs its loop once for each item, and collects what comes back on `loop_back`."""
    if items is None or items == {}:  # PHP writes an empty list as either
        return Iterating([])
    return Iterating(items if isinstance(items, list) else [items])  # SG-4


class RepeatOutputs(TypedDict):
    items: list[Json]
    count: int
    value: Json


@node(**pure("repeat", "tools"), text_use="hands_on")
def repeat(
    context: Context, count: Annotated[int, Field(ge=0, le=MAX_ITEMS)], value: Json = None
) -> RepeatOutputs:
    """Makes a list of one value, `count` times over."""
    must_fit(context, count * (len(dumps(value)) + 1))
    return RepeatOutputs(items=[value] * count, count=count, value=value)


class RangeOutputs(TypedDict):
    items: list[float]
    count: int
    start: float
    end: float
    step: float


# A float is exact for whole numbers in this range.
Limit = Annotated[float, Field(ge=-1e15, le=1e15)]


@node(**pure("range", "tools"))
def number_range(end: Limit, start: Limit = 1, step: Limit = 1) -> RangeOutputs:
    """Makes a list of the numbers from `start` to `end`, both included."""
    if step == 0:
        raise NodeError("step is 0, so the range would never end", code="validation")
    # Count in exact decimals, since in floats 0.1 + 0.2 would overshoot 0.3.
    first, last, stride = (Fraction(str(number)) for number in (start, end, step))
    if (count := max(0, (last - first) // stride + 1)) > MAX_ITEMS:
        raise NodeError(f"the range has more than {MAX_ITEMS:,} numbers", code="limit_exceeded")
    scale = math.lcm(first.denominator, stride.denominator)
    scaled = range(int(first * scale), int((first + count * stride) * scale), int(stride * scale))
    items: list[float] = list(scaled) if scale == 1 else [number / scale for number in scaled]
    return RangeOutputs(
        items=items, count=count, start=whole(start), end=whole(end), step=whole(step)
    )


class StateStorageOutputs(TypedDict):
    value: Json
    exists: bool
    key: str
    operation: str
    state_update: Hidden[dict[str, Json]]


@node(**pure("state_storage", "logic", "flowdrop_stategraph"))
def state_storage(
    key: Annotated[str, Field(min_length=1)],
    operation: Setting[Literal["get", "set", "increment", "decrement", "append"]] = "get",
    value: Json = None,
    default: Json = None,
    amount: Json = 1,
    data: Annotated[Json, internal("__data__")] = {},
) -> StateStorageOutputs:
    """Reads or changes one key of the run's state."""
    current = data.get(key, default)
    match operation:
        case "get":
            value = current
        case "increment" | "decrement":
            change = as_number("amount", amount) * (1 if operation == "increment" else -1)
            value = as_number("the result", as_number(f"the state's {key}", current or 0) + change)
        case "append":
            value = [*as_data(f"the state's {key}", current, list), value]
    return StateStorageOutputs(
        value=value,
        exists=key in data or operation != "get",
        key=key,
        operation=operation,
        state_update={} if operation == "get" else {"data": {key: value}},
    )
