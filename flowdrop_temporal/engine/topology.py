"""A plan, indexed so that work for one node touches only that node's edges and loops."""

from flowdrop_temporal.engine.iteration import port_is_open
from flowdrop_temporal.graph.plan import Loop, Plan, PlanEdge, PlanNode

TRIGGER, LOOP_BACK, ERROR = "trigger", "loop_back", "error"


class Topology:
    """Sets of nodes are bit masks, with one bit for each step."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.steps: dict[str, PlanNode] = {step.id: step for step in plan.steps}
        self.bit = {node: 1 << position for position, node in enumerate(self.steps)}
        self.incoming: dict[str, list[PlanEdge]] = {node: [] for node in self.steps}  # no loopbacks
        self.outgoing: dict[str, list[PlanEdge]] = {node: [] for node in self.steps}
        self._closed: set[str] = set()  # the targets of loopbacks
        for link in plan.links:
            self.outgoing[link.source].append(link)
            if link.target_port != LOOP_BACK:
                self.incoming[link.target].append(link)
            else:
                self._closed.add(link.target)

        self.upstream: dict[str, int] = {}  # each node's ancestors, and itself (SG-17)
        for node in self.steps:
            self.upstream[node] = self.bit[node]
            for link in self.incoming[node]:
                self.upstream[node] |= self.upstream[link.source]

        self.loops: dict[str, list[Loop]] = {node: [] for node in self.steps}  # outermost first
        # A loop drives its body and all that lies downstream: each round may run those again.
        self.drivers: dict[str, list[Loop]] = {node: [] for node in self.steps}
        self.reach: dict[str, int] = {}  # the nodes that each loop drives, by its head
        self.feeders: dict[str, int] = {}  # each loop's body with its ancestors, by its head
        for loop in plan.loops:
            body = self.feeders[loop.head] = 0
            for node in loop.body:
                self.loops[node].append(loop)
                body |= self.bit[node]
                self.feeders[loop.head] |= self.upstream[node]
            self.reach[loop.head] = 0
            for node in self.steps:
                if self.upstream[node] & body:
                    self.drivers[node].append(loop)
                    self.reach[loop.head] |= self.bit[node]

        # The nodes at which a loop is entered again: its head, and those of loops merged into it.
        self.heads: dict[str, list[str]] = {loop.head: [] for loop in plan.loops}
        for node, loops in self.loops.items():
            if loops and (node in self._closed or node == loops[-1].head):
                self.heads[loops[-1].head].append(node)

        # Were a loop's head a `foreach`: the nodes that its items reach, by its head.
        self.per_item = {loop.head: self._per_item(loop) for loop in plan.loops}

    def _per_item(self, loop: Loop) -> int:
        def carries_an_item(link: PlanEdge) -> bool:
            if link.source != loop.head:
                return bool(reached & self.bit[link.source])
            return port_is_open(link.source_port, active=True, leaves_loop=self.leaves_loop(link))

        reached = 0
        for node, links in self.incoming.items():
            if any(map(carries_an_item, links)):
                reached |= self.bit[node]
        return reached

    def leaves_loop(self, link: PlanEdge) -> bool:
        own = self.loops[link.source][-1:]
        if not own or own[0] in self.loops[link.target]:
            return False
        # A `foreach` with no loopback has no body. What it hands an item to takes that place.
        return not (
            own[0].head == link.source
            and link.source not in self._closed
            and any(
                (other.source, other.source_port) == (link.source, "current_item")
                for other in self.incoming[link.target]
            )
        )

    def shared_loop(self, one: str, other: str) -> Loop | None:
        """The innermost loop that holds both nodes."""
        pairs = zip(self.loops[one], self.loops[other], strict=False)
        return next((a for a, b in reversed(list(pairs)) if a is b), None)

    def drives(self, loop: Loop, node: str) -> bool:
        return bool(self.reach[loop.head] & self.bit[node])

    def used_outputs(self, node: str) -> list[str]:
        """The node's ports whose value an edge carries on, or the workflow exports."""
        wired = (k.source_port for k in self.outgoing[node] if k.target_port not in ("", TRIGGER))
        exported = (each.port for each in self.plan.outputs if each.node == node)
        return sorted({*wired, *exported})

    def handles_errors(self, node: str) -> bool:
        return any(link.source_port == ERROR for link in self.outgoing[node])
