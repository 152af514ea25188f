"""Which value lies on each edge, and how old that value is.

A node's result is *stale* if a loop that drives the node has begun a round since. A stale result
triggers nothing, but can still fill a data port, with two exceptions. The first is a result that is
*behind*: from an earlier round of a loop that also holds the consumer (SG-19). The second, wherever
the consumer lies, is a result from an earlier item of a `foreach` that is still under way, or from
an item of an earlier list.
"""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine import iteration, routing
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.state import NodeResult, State
from flowdrop_temporal.engine.topology import ERROR, TRIGGER, Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge

Ports = dict[str, list[PlanEdge]]
"""The edges into a node, by port."""


class EdgeValues:
    """Answers questions about the values on edges. It reads the state and never changes it."""

    def __init__(self, topology: Topology, state: State) -> None:
        self._graph, self._state = topology, state

    def source(self, edge: PlanEdge) -> NodeResult | None:
        """The latest result of the edge's source (BR-6), if that result follows this edge."""
        graph, state = self._graph, self._state
        if (result := state.latest.get(edge.source)) is None:
            return None
        if edge.source in graph.unbranched:
            if result.failed != (edge.source_port == ERROR):  # ERR-10
                return None
        elif not routing.is_followed(edge, graph.nodes[edge.source], result):
            return None
        if foreach := state.iterations.get(edge.source):
            active, leaves = not foreach.done, graph.leaves_loop(edge)
            if not iteration.port_is_open(edge.source_port, active=active, leaves_loop=leaves):
                return None
        return result

    def lacking(self, node_id: NodeId) -> Ports:
        """The ports that keep a node from being ready, as nothing fresh lies on their edges."""
        incoming = self._graph.incoming[node_id]
        if len(incoming) == 1:  # as for most nodes
            return {} if self.is_fresh(incoming[0]) else {incoming[0].target_port: incoming[:]}
        ports: Ports = {}
        for edge in incoming:
            if (edge.source_port == ERROR or edge.target_port == TRIGGER) and self.is_fresh(edge):
                return {}
            ports.setdefault(edge.target_port, []).append(edge)
        if TRIGGER in ports:
            return {TRIGGER: ports[TRIGGER]}
        return {port: edges for port, edges in ports.items() if not any(map(self.is_fresh, edges))}

    def unfilled(self, node_id: NodeId) -> Ports:
        """The data ports on whose edges nothing fresh lies."""
        ports: Ports = {}
        for edge in self._graph.incoming[node_id]:
            if edge.target_port not in ("", TRIGGER) and edge.source_port != ERROR:
                ports.setdefault(edge.target_port, []).append(edge)
        return {port: edges for port, edges in ports.items() if not any(map(self.is_fresh, edges))}

    def is_fresh(self, edge: PlanEdge) -> bool:
        source = self.source(edge)
        return source is not None and not self._is_stale(edge.source, source.order)

    def has_had_its_job(self, node_id: NodeId) -> bool:
        """Whether the node has had a job in the current round of the loops that drive it."""
        visited = self._state.visited
        return node_id in visited and not self._is_stale(node_id, visited[node_id])

    def is_behind(self, edge: PlanEdge) -> bool:
        loop = self._graph.shared_loop(edge.source, edge.target)
        return loop is not None and self._is_before(edge, loop)

    def is_usable(self, edge: PlanEdge) -> bool:
        """Whether the source's latest result, fresh or stale, may fill a data port."""
        graph, node_id = self._graph, edge.source
        if not self._is_stale(node_id, self._state.latest[node_id].order):
            return True
        barriers = self.foreaches_under_way(node_id)
        for loop in graph.drivers[node_id]:
            if (
                loop.head in self._state.iterations
                and graph.per_item[loop.head] & graph.bit[node_id]
            ):
                barriers += (outer for outer in graph.drivers[loop.head] if outer is not loop)
        return not (self.is_behind(edge) or any(self._is_before(edge, loop) for loop in barriers))

    def can_fill(self, edge: PlanEdge) -> bool:
        is_data = edge.source_port != ERROR and edge.target_port != TRIGGER
        return is_data and self.source(edge) is not None and self.is_usable(edge)

    def foreaches_under_way(self, node_id: NodeId) -> list[Loop]:
        """The `foreach` loops that drive the node and have not finished."""
        going, loops = self._state.iterations, self._graph.drivers[node_id]
        return [loop for loop in loops if loop.head in going and not going[loop.head].done]

    def unfinished(self, loop: Loop) -> list[NodeId]:
        """The `foreach` heads of the loop that get another round, whatever this round does."""
        state = self._state
        if Change.EVERY_ITEM not in state.changes or any(map(self.is_fresh, loop.exits)):
            return []
        return [
            node_id
            for node_id in self._graph.heads[loop.head]
            if node_id in state.iterations
            and not state.iterations[node_id].done
            and not self._is_stale(node_id, state.latest[node_id].order)
        ]

    def is_of_an_earlier_item(self, edge: PlanEdge) -> bool:
        return any(self._is_before(edge, loop) for loop in self.foreaches_under_way(edge.source))

    def _is_stale(self, node_id: NodeId, order: int) -> bool:
        for loop in self._graph.drivers[node_id]:  # `any` would take three times as long
            if order < self._state.rounds[loop.head].began:
                return True
        return False

    def _is_before(self, edge: PlanEdge, loop: Loop) -> bool:
        return self._state.latest[edge.source].order < self._state.rounds[loop.head].began
