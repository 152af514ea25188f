"""How the plan that a run has differs from the one that it is to move to."""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.topology import ERROR, TRIGGER, Topology
from flowdrop_temporal.graph.plan import PlanEdge
from flowdrop_temporal.graph.sameness import has_same_settings, is_same_type


class Comparison:
    """Answers questions about two plans, whatever the run has done."""

    def __init__(self, old: Topology, new: Topology) -> None:
        self.old, self.new = old, new
        self._old_edges = set(map(_ends, old.plan.edges))
        self._old_sources, self._new_sources = _launch_sources(old), _launch_sources(new)

    def keeps(self, node_id: NodeId) -> bool:
        """Whether both plans have the node, with the same type."""
        old, new = self.old.nodes.get(node_id), self.new.nodes.get(node_id)
        return bool(old and new and is_same_type(old, new))

    def keeps_settings(self, node_id: NodeId) -> bool:
        old, new = self.old.nodes.get(node_id), self.new.nodes.get(node_id)
        return bool(old and new and has_same_settings(old, new))

    def is_rewired(self, node_id: NodeId) -> bool:
        """Whether this node of the new plan is new, or is started or fed in another way."""
        old, new = self.old, self.new
        return not (
            self.keeps(node_id)
            and set(old.incoming[node_id]) == set(new.incoming[node_id])
            and self._old_sources.get(node_id) == self._new_sources.get(node_id)
            and old.nodes[node_id].is_only_called == new.nodes[node_id].is_only_called
        )

    def new_edges(self, node_id: NodeId) -> list[PlanEdge]:
        """The edges into the node that the old plan lacks."""
        return [k for k in self.new.incoming[node_id] if _ends(k) not in self._old_edges]

    def keeps_loops(self, node_id: NodeId, *, but: NodeId | None = None) -> bool:
        """Whether the same loops hold and drive the node, but for the one with the head `but`."""
        return _place(self.old, node_id, but) == _place(self.new, node_id, but)


def carries_data(edge: PlanEdge) -> bool:
    return edge.target_port not in ("", TRIGGER) and edge.source_port != ERROR


def _ends(edge: PlanEdge) -> tuple[str, ...]:
    return edge.source, edge.source_port, edge.target, edge.target_port


def _launch_sources(graph: Topology) -> dict[NodeId, dict[str | None, str]]:
    """The names of the workflow's inputs, by the node and the port that each fills."""
    found: dict[NodeId, dict[str | None, str]] = {}
    for each in graph.plan.contract.inputs:
        if each.node:
            found.setdefault(each.node, {})[each.port] = each.name
    return found


def _place(graph: Topology, node_id: NodeId, but: NodeId | None) -> object:
    holding = [loop.head for loop in graph.loops[node_id] if loop.head != but]
    driving = {loop.head for loop in graph.drivers[node_id] if loop.head != but}
    return holding, driving, [node_id in graph.heads[head] for head in holding]
