"""What may yet run, as a run stands at one moment."""

from collections.abc import Iterator

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.edge_values import EdgeValues, Ports
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge


class Reachability:
    """It holds until `live`, the nodes that have a job, changes, or a loop goes round."""

    def __init__(self, topology: Topology, state: State, live: int) -> None:
        self._graph, self._state, self._live = topology, state, live
        self._values = EdgeValues(topology, state)
        self._turning: dict[NodeId, int] = {}

    def waits_in(self, node_id: NodeId, lacking: Ports) -> Iterator[Loop]:
        """Each loop whose round has fed the node, while all else that it needs is on its way."""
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
        """Whether one of their sources may run while the loop `waiting` stands still."""
        return any(self._is_coming(edge.source, waiting) for edge in edges)

    def _is_coming(self, node_id: NodeId, waiting: Loop) -> bool:
        graph = self._graph
        jobs = (
            graph.bit[node_id] if self._values.has_had_its_job(node_id) else graph.upstream[node_id]
        )
        return bool(self._live & jobs or self._heads_that_turn(waiting) & graph.upstream[node_id])

    def _heads_that_turn(self, waiting: Loop) -> int:
        if waiting.head not in self._turning:
            graph, rounds = self._graph, self._state.rounds
            loops = [k for k in graph.plan.loops if not graph.drives(k, waiting.head)]
            heads = [k.head for k in loops]
            asked = (k for k in loops if rounds[k.head].reentries or self._values.unfinished(k))
            turning = sum(graph.bit[k.head] for k in asked)
            while more := ~turning & sum(
                graph.bit[head] for head in heads if (self._live | turning) & graph.feeders[head]
            ):
                turning |= more
            self._turning[waiting.head] = turning
        return self._turning[waiting.head]
