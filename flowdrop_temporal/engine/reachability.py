"""Looks ahead from a run's current state, so that a node waits only for values that can come."""

from collections.abc import Iterator

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.edge_values import EdgeValues, Ports
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge


class Reachability:
    """Which nodes can still run.

    Build a new one when a job is created or ends, or a loop begins a round. `live` is the bit mask
    of the nodes that have a job.
    """

    def __init__(self, topology: Topology, state: State, live: int) -> None:
        self._graph, self._state, self._live = topology, state, live
        self._values = EdgeValues(topology, state)
        self._repeating: dict[NodeId, int] = {}

    def waits_in(self, node_id: NodeId, lacking: Ports) -> Iterator[Loop]:
        """Each loop whose current round has fed the node, while its other values can still come."""
        graph, values = self._graph, self._values
        for loop in graph.loops[node_id] + values.foreaches_under_way(node_id):
            inside = (edge for edge in graph.incoming[node_id] if graph.drives(loop, edge.source))
            absent = [edges for edges in lacking.values() if not self.may_fill(edges, loop)]
            if (
                len(absent) < len(lacking)
                and all(any(map(values.can_fill, edges)) for edges in absent)
                and any(map(values.is_fresh, inside))
            ):
                yield loop

    def may_fill(self, edges: list[PlanEdge], waiting: Loop) -> bool:
        """Whether a source of these edges may run before the loop `waiting` begins a round."""
        return any(self._may_run(edge.source, waiting) for edge in edges)

    def _may_run(self, node_id: NodeId, waiting: Loop) -> bool:
        graph = self._graph
        jobs = (
            graph.bit[node_id] if self._values.has_had_its_job(node_id) else graph.upstream[node_id]
        )
        return bool(self._live & jobs or self._repeating_heads(waiting) & graph.upstream[node_id])

    def _repeating_heads(self, waiting: Loop) -> int:
        """The heads of the loops that may begin a round while `waiting` does not."""
        if waiting.head not in self._repeating:
            graph, rounds = self._graph, self._state.rounds
            loops = [k for k in graph.plan.loops if not graph.drives(k, waiting.head)]
            heads = [k.head for k in loops]
            asked = (k for k in loops if rounds[k.head].reentries or self._values.unfinished(k))
            repeating = sum(graph.bit[k.head] for k in asked)
            while more := ~repeating & sum(
                graph.bit[head] for head in heads if (self._live | repeating) & graph.feeders[head]
            ):
                repeating |= more
            self._repeating[waiting.head] = repeating
        return self._repeating[waiting.head]
