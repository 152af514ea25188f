"""Which nodes lie below a node, so that its result may reach them."""

from collections.abc import Callable

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.iteration import port_is_open
from flowdrop_temporal.engine.topology import LOOP_BACK, Topology
from flowdrop_temporal.graph.plan import FOREACH


def below(topology: Topology, start: NodeId) -> list[NodeId]:
    """The nodes that follow from `start`, which is one of them only if a loop leads back to it.

    A `foreach` hands out its items whatever its rounds give back. So a loopback into one leads to
    the nodes after the loop, and not to the rest of its body.
    """
    return _reached([start], lambda node_id: _next(topology, node_id))


def above(topology: Topology, ends: list[NodeId]) -> list[NodeId]:
    """The nodes that have one of `ends` below them."""
    before: dict[NodeId, list[NodeId]] = {id: [] for id in topology.nodes}
    for node_id in topology.nodes:
        for following in _next(topology, node_id):
            before[following].append(node_id)
    return _reached(ends, before.__getitem__)


def _reached(starts: list[NodeId], neighbours: Callable[[NodeId], list[NodeId]]) -> list[NodeId]:
    found: dict[NodeId, None] = {}
    unread = list(starts)
    while unread:
        for node_id in neighbours(unread.pop()):
            if node_id not in found:
                found[node_id] = None
                unread.append(node_id)
    return list(found)


def _next(topology: Topology, node_id: NodeId) -> list[NodeId]:
    following = [
        consumer
        for consumer, tools in topology.plan.tools.items()
        if any(tool.node == node_id for tool in tools)
    ]
    for edge in topology.outgoing[node_id]:
        if edge.target_port == LOOP_BACK and topology.nodes[edge.target].executor == FOREACH:
            following += _after_loop(topology, edge.target, [edge.target])
        else:
            following.append(edge.target)
    return following


def _after_loop(topology: Topology, head: NodeId, passed: list[NodeId]) -> list[NodeId]:
    after: list[NodeId] = []
    for edge in topology.outgoing[head]:
        if port_is_open(edge.source_port, active=True, leaves_loop=topology.leaves_loop(edge)):
            continue
        if edge.target_port != LOOP_BACK or topology.nodes[edge.target].executor != FOREACH:
            after.append(edge.target)
        elif edge.target not in passed:  # the inner loop's end is that of an outer one's round
            after += _after_loop(topology, edge.target, [*passed, edge.target])
    return after
