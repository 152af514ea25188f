"""Loops, lists to loop over, and the state that a run's nodes share."""

from typing import Annotated

from flowdrop_temporal.graph.jobs import Iterating
from flowdrop_temporal.graph.node_type import ABSENT, Output
from flowdrop_temporal.nodes.builtin.ports import internal, pure
from flowdrop_temporal.nodes.contract import node
from flowdrop_temporal.values import Json

_ROUND = {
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
    outputs=_ROUND,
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
