"""What is still to come in a run under a plan."""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.state import State
from flowdrop_temporal.engine.topology import ERROR, LOOP_BACK, TRIGGER, Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge


class Prospects:
    """Looks ahead within the current rounds. Build a new one when the state has changed."""

    def __init__(self, graph: Topology, state: State) -> None:
        self._graph, self._state = graph, state
        self.values = EdgeValues(graph, state)
        self.open = {job.node for job in state.jobs.values() if not job.parent}
        self._may_run: set[NodeId] = set()
        for node_id in graph.nodes:  # upstream nodes come first
            if node_id in self.open or (not self.is_past(node_id) and self._may_start(node_id)):
                self._may_run.add(node_id)

    def is_past(self, node_id: NodeId) -> bool:
        """Whether the node has a job in this round, or has had one."""
        return self.values.has_had_its_job(node_id)

    def may_run(self, node_id: NodeId) -> bool:
        """Whether the node has a job that has not ended, or may get one."""
        return node_id in self._may_run

    def may_deliver(self, edge: PlanEdge) -> bool:
        return self.may_run(edge.source) or self.values.source(edge) is not None

    def is_reached(self, node_id: NodeId) -> bool:
        """Whether the run would have considered the node, had it always had this plan."""
        if self.is_past(node_id) or self._graph.nodes[node_id].is_only_called:
            return False
        edges = self._graph.incoming[node_id]
        return (
            any(map(self.values.is_fresh, edges)) if edges else node_id not in self._state.visited
        )

    def behind(self, ahead: set[NodeId]) -> set[NodeId]:
        """The nodes that lead only to jobs which the run has had. None of `ahead` is among them."""
        graph, found = self._graph, set[NodeId]()
        exported = {each.node for each in graph.plan.outputs}
        for node_id in reversed(graph.nodes):
            edges = [k for k in graph.outgoing[node_id] if k.source_port != ERROR]
            if not edges or node_id in ahead or node_id in exported or self.is_past(node_id):
                continue
            if all(k.target in found or self._comes_too_late(k) for k in edges):
                found.add(node_id)
        return found

    def _comes_too_late(self, edge: PlanEdge) -> bool:
        graph = self._graph
        if edge.target_port == LOOP_BACK or not self.is_past(edge.target):
            return False
        # A later round would need the value, and would not run the edge's source for it.
        others = (k for k in graph.drivers[edge.target] if not graph.drives(k, edge.source))
        return edge.target_port == TRIGGER or not any(map(self._may_go_round, others))

    def _may_go_round(self, loop: Loop) -> bool:
        if foreach := self._state.iterations.get(loop.head):
            return not foreach.done
        return bool(self._state.rounds[loop.head].reentries) or any(map(self.may_run, loop.body))

    def _may_start(self, node_id: NodeId) -> bool:
        if self._graph.nodes[node_id].is_only_called:
            return False
        ports: dict[str, bool] = {}
        for edge in self._graph.incoming[node_id]:
            may_deliver = self.may_deliver(edge)
            if may_deliver and edge.source_port == ERROR:
                return True
            ports[edge.target_port] = ports.get(edge.target_port, False) or may_deliver
        return ports.get(TRIGGER, all(ports.values()))
