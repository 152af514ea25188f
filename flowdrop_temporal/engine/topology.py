"""A plan, indexed so that work for one node touches only that node's edges and loops."""

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.engine.iteration import port_is_open
from flowdrop_temporal.graph.plan import Loop, Plan, PlanEdge, PlanNode

TRIGGER, LOOP_BACK, ERROR = "trigger", "loop_back", "error"


class Topology:
    """The lookup tables of a plan. A set of nodes is a bit mask, with one bit for each node."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.nodes: dict[NodeId, PlanNode] = {node.id: node for node in plan.nodes}
        self.bit = {node_id: 1 << position for position, node_id in enumerate(self.nodes)}
        # `incoming` leaves out loopbacks, and `outgoing` has them.
        self.incoming: dict[NodeId, list[PlanEdge]] = {node_id: [] for node_id in self.nodes}
        self.outgoing: dict[NodeId, list[PlanEdge]] = {node_id: [] for node_id in self.nodes}
        self._closed: set[NodeId] = set()  # the targets of loopbacks
        for edge in plan.edges:
            self.outgoing[edge.source].append(edge)
            if edge.target_port != LOOP_BACK:
                self.incoming[edge.target].append(edge)
            else:
                self._closed.add(edge.target)

        self.upstream: dict[NodeId, int] = {}  # each node's ancestors, and itself (SG-17)
        for node_id in self.nodes:
            self.upstream[node_id] = self.bit[node_id]
            for edge in self.incoming[node_id]:
                self.upstream[node_id] |= self.upstream[edge.source]

        # The loops that hold each node, outermost first.
        self.loops: dict[NodeId, list[Loop]] = {node_id: [] for node_id in self.nodes}
        # A loop drives its body and all that lies downstream: each round may run those again.
        self.drivers: dict[NodeId, list[Loop]] = {node_id: [] for node_id in self.nodes}
        self.reach: dict[NodeId, int] = {}  # the nodes that each loop drives, by its head
        self.feeders: dict[NodeId, int] = {}  # each loop's body with its ancestors, by its head
        for loop in plan.loops:
            body = self.feeders[loop.head] = 0
            for node_id in loop.body:
                self.loops[node_id].append(loop)
                body |= self.bit[node_id]
                self.feeders[loop.head] |= self.upstream[node_id]
            self.reach[loop.head] = 0
            for node_id in self.nodes:
                if self.upstream[node_id] & body:
                    self.drivers[node_id].append(loop)
                    self.reach[loop.head] |= self.bit[node_id]

        # The nodes at which a loop is entered again: its head, and those of loops merged into it.
        self.heads: dict[NodeId, list[NodeId]] = {loop.head: [] for loop in plan.loops}
        for node_id, loops in self.loops.items():
            if loops and (node_id in self._closed or node_id == loops[-1].head):
                self.heads[loops[-1].head].append(node_id)

        # These two spare each job some questions whose answers never change.
        self.unbranched = {node.id for node in plan.nodes if not (node.branches or node.exits)}
        self.internal_ports = {
            node.id: [port for port in node.ports if port.startswith("__")] for node in plan.nodes
        }

        # The nodes that a loop's items reach, by its head. This is read only for a `foreach`.
        self.per_item = {loop.head: self._per_item(loop) for loop in plan.loops}

    def _per_item(self, loop: Loop) -> int:
        def carries_an_item(edge: PlanEdge) -> bool:
            if edge.source != loop.head:
                return bool(reached & self.bit[edge.source])
            return port_is_open(edge.source_port, active=True, leaves_loop=self.leaves_loop(edge))

        reached = 0
        for node_id, edges in self.incoming.items():
            if any(map(carries_an_item, edges)):
                reached |= self.bit[node_id]
        return reached

    def leaves_loop(self, edge: PlanEdge) -> bool:
        own = self.loops[edge.source][-1:]
        if not own or own[0] in self.loops[edge.target]:
            return False
        # A `foreach` with no loopback has no body, so a node that gets its item counts as inside.
        return not (
            own[0].head == edge.source
            and edge.source not in self._closed
            and any(
                (other.source, other.source_port) == (edge.source, "current_item")
                for other in self.incoming[edge.target]
            )
        )

    def shared_loop(self, one: NodeId, other: NodeId) -> Loop | None:
        """The innermost loop that holds both nodes."""
        pairs = zip(self.loops[one], self.loops[other], strict=False)
        return next((a for a, b in reversed(list(pairs)) if a is b), None)

    def drives(self, loop: Loop, node_id: NodeId) -> bool:
        return bool(self.reach[loop.head] & self.bit[node_id])

    def used_outputs(self, node_id: NodeId) -> list[str]:
        """The node's ports whose value an edge carries on, or the workflow exports."""
        wired = (
            k.source_port for k in self.outgoing[node_id] if k.target_port not in ("", TRIGGER)
        )
        exported = (each.port for each in self.plan.outputs if each.node == node_id)
        return sorted({*wired, *exported})

    def handles_errors(self, node_id: NodeId) -> bool:
        return any(edge.source_port == ERROR for edge in self.outgoing[node_id])
