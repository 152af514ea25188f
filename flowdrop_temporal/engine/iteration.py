"""The rounds of a `foreach` (SG-4, SG-5).

The items stay in the run's state, so that no round has to send the whole list to a node.
"""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.engine.state import Iteration

NO_RESULT = "__no_result__"
"""Marks the re-entry of a `foreach` after a round that did not reach `loop_back`."""


def next_round(iteration: Iteration) -> PortValues:
    """The outputs for the next item or, when none is left, those of the completing round."""
    active = bool(iteration.remaining)
    index, iteration.index = iteration.index, iteration.index + 1
    item = iteration.remaining.pop() if active else None
    collected: list[Json] = []
    if not active:
        collected, iteration.collected, iteration.done = iteration.collected, [], True
    return {
        "current_item": item,
        "current_index": index,
        "total_count": iteration.total,
        "is_first": active and index == 0,
        "is_last": active and iteration.index == iteration.total,
        "has_more": active and iteration.index < iteration.total,
        "loop_active": active,
        "collected_results": collected,
    }


def port_is_open(port: str, *, active: bool, leaves_loop: bool) -> bool:
    """Whether a port of a `foreach` delivers in this round.

    The body gets each item but not the completion. The nodes after the loop get only the
    completion.
    """
    if port == "loop_active":
        return True
    if port == "collected_results" or (port == "trigger" and leaves_loop):
        return not active
    return active or (port == "total_count" and leaves_loop)


def stopped_early(node_id: NodeId) -> str:
    return f"{node_id} stopped early, as a round did not reach loop_back"
