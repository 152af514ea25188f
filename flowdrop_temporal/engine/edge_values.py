"""What lies on each edge, and how old it is.

An execution is *stale* if a loop that drives its node has begun a round since. A stale one
triggers nothing, but it can still fill a data port. It cannot if it is *behind*: from an earlier
round of a loop that also holds the consumer (SG-19). Nor can it, wherever the consumer lies, if it
is from an earlier item of a `foreach` that is still under way, or from an item of an earlier list.
"""

from flowdrop_temporal.engine import edges, iteration
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.state import NodeResult, State
from flowdrop_temporal.engine.topology import ERROR, TRIGGER, Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge

Ports = dict[str, list[PlanEdge]]
"""The edges into a node, by port."""


class EdgeValues:
    def __init__(self, topology: Topology, state: State) -> None:
        self._graph, self._state = topology, state

    def source(self, link: PlanEdge) -> NodeResult | None:
        """The latest execution of the link's source (BR-6), if it follows this link."""
        execution = self._state.latest.get(link.source)
        if not execution or not edges.is_followed(link, self._graph.steps[link.source], execution):
            return None
        if foreach := self._state.iterations.get(link.source):
            leaves = self._graph.leaves_loop(link)
            if not iteration.port_is_open(
                link.source_port, active=not foreach.done, leaves_loop=leaves
            ):
                return None
        return execution

    def lacking(self, node: str) -> Ports:
        """The ports that keep a node from being ready, as nothing fresh lies on their edges."""
        ports: Ports = {}
        for link in self._graph.incoming[node]:
            if (link.source_port == ERROR or link.target_port == TRIGGER) and self.is_fresh(link):
                return {}
            ports.setdefault(link.target_port, []).append(link)
        if TRIGGER in ports:
            return {TRIGGER: ports[TRIGGER]}
        return {port: links for port, links in ports.items() if not any(map(self.is_fresh, links))}

    def is_fresh(self, link: PlanEdge) -> bool:
        source = self.source(link)
        return source is not None and not self._is_stale(link.source, source.order)

    def has_had_its_job(self, node: str) -> bool:
        """In this round of the loops that drive it."""
        visited = self._state.visited
        return node in visited and not self._is_stale(node, visited[node])

    def is_behind(self, link: PlanEdge) -> bool:
        loop = self._graph.shared_loop(link.source, link.target)
        return loop is not None and self._is_before(link, loop)

    def is_usable(self, link: PlanEdge) -> bool:
        graph, node = self._graph, link.source
        if not self._is_stale(node, self._state.latest[node].order):
            return True
        barriers = self.foreaches_under_way(node)
        for loop in graph.drivers[node]:
            if loop.head in self._state.iterations and graph.per_item[loop.head] & graph.bit[node]:
                barriers += (outer for outer in graph.drivers[loop.head] if outer is not loop)
        return not (self.is_behind(link) or any(self._is_before(link, loop) for loop in barriers))

    def can_fill(self, link: PlanEdge) -> bool:
        is_data = link.source_port != ERROR and link.target_port != TRIGGER
        return is_data and self.source(link) is not None and self.is_usable(link)

    def foreaches_under_way(self, node: str) -> list[Loop]:
        """Of the loops that drive the node."""
        going, loops = self._state.iterations, self._graph.drivers[node]
        return [loop for loop in loops if loop.head in going and not going[loop.head].done]

    def unfinished(self, loop: Loop) -> list[str]:
        """The `foreach` heads of the loop that get another round, whatever this round does."""
        state = self._state
        if Change.EVERY_ITEM not in state.changes or any(map(self.is_fresh, loop.exits)):
            return []
        return [
            node
            for node in self._graph.heads[loop.head]
            if node in state.iterations
            and not state.iterations[node].done
            and not self._is_stale(node, state.latest[node].order)
        ]

    def is_of_an_earlier_item(self, link: PlanEdge) -> bool:
        return any(self._is_before(link, loop) for loop in self.foreaches_under_way(link.source))

    def _is_stale(self, node: str, order: int) -> bool:
        return any(order < self._state.rounds[k.head].began for k in self._graph.drivers[node])

    def _is_before(self, link: PlanEdge, loop: Loop) -> bool:
        return self._state.latest[link.source].order < self._state.rounds[loop.head].began
