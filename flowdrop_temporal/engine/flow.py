"""Which nodes get a job, and with what inputs: readiness, delivery and loop rounds.

When a job ends, each node that a followed edge reaches is considered, and gets a job if it is
ready (DATA-4, ERR-10). A node runs at most once between two rounds of the loops that drive it,
and so just once if there are none. A loop begins its next round only when no job that it drives
is left. So rounds never overlap, and the graph never gives a node two jobs at once. A `foreach`
also waits for a node that has its item but not yet a value from outside, or that node would miss
the item.

A `foreach` goes on to its next item even if a round does not reach `loop_back`: that round just
leaves no result. An edge into `break` takes away the items that are left. Any other loop begins
another round only if a loopback asks for one.
"""

from collections.abc import Iterator
from operator import itemgetter

from flowdrop_temporal.core.ids import JobId, NodeId
from flowdrop_temporal.core.values import Json, PortValues, dumps
from flowdrop_temporal.engine import iteration, routing
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.edge_values import EdgeValues, Ports
from flowdrop_temporal.engine.iteration import NO_RESULT
from flowdrop_temporal.engine.reachability import Reachability
from flowdrop_temporal.engine.rounds import Ready, Rounds
from flowdrop_temporal.engine.state import Iteration, Job, NodeResult, Round, State
from flowdrop_temporal.engine.topology import ERROR, LOOP_BACK, TRIGGER, Topology
from flowdrop_temporal.graph.manifest import initial_data
from flowdrop_temporal.graph.plan import Loop, PlanEdge
from flowdrop_temporal.jobs.outcomes import Failed

MAX_EARLIER_BYTES = 250_000
"""How much of its nodes' earlier results a run keeps, besides the latest of each."""

_ORDER = itemgetter(0)


class Flow:
    """Decides which nodes are ready when a job ends, and which inputs their jobs get."""

    def __init__(self, topology: Topology, state: State) -> None:
        self._graph, self._state = topology, state
        self._values = EdgeValues(topology, state)
        self._rounds = Rounds(topology, state)
        self._initial = initial_data(topology.plan.contract, state.inputs, state.message)
        self.note_jobs()
        for loop in topology.plan.loops:
            state.rounds.setdefault(loop.head, Round())

    def note_jobs(self) -> None:
        """Work out which nodes have a job now, as a bit mask. Calls do not count."""
        jobs = self._state.jobs.values()
        self._live = sum(self._graph.bit[job.node] for job in jobs if not job.parent)
        self._reachability: Reachability | None = None

    def roots(self) -> list[Ready]:
        """The nodes that no edge leads to, with which a run begins."""
        incoming, nodes = self._graph.incoming, self._graph.nodes
        roots = (id for id in incoming if not (incoming[id] or nodes[id].is_only_called))
        return [self._claim(Ready(node_id)) for node_id in roots]

    def stamp(self, node_id: NodeId) -> dict[NodeId, int]:
        """The current round of each loop that holds the node (SG-17)."""
        loops, rounds = self._graph.loops[node_id], self._state.rounds
        return {loop.head: rounds[loop.head].number for loop in loops} if loops else {}

    def inputs(self, job: Job) -> PortValues:
        """The job's inputs. Edges beat launch data (DATA-6), and the latest edge wins (DATA-2)."""
        offers = []
        for edge in self._graph.incoming[job.node]:
            source = self._values.source(edge)
            if source and (job.reentry is not None or self._values.is_usable(edge)):
                node = self._graph.nodes[edge.source]
                offers.append((source.order, routing.delivery(edge, node, source)))
        offers.sort(key=_ORDER)
        delivered: PortValues = {}
        for _, offer in offers:
            for port in offer:  # one at most
                if port in delivered:
                    self._state.warn(_overwritten(job.node, port))
                delivered[port] = offer[port]
        inputs = {**self._initial.get(job.node, {}), **delivered, **(job.reentry or {})}
        if job.node in self._graph.plan.contract.chat_nodes:
            inputs = self._state.chat | inputs
        if job.reentry is not None and job.node in self._state.iterations:
            # Otherwise the record of each round would hold the whole list.
            inputs.pop("items", None)
            inputs.pop(NO_RESULT, None)
        return inputs

    def values_for(self, tool: NodeId) -> PortValues:
        """What edges and the launch give a node that is called now."""
        return self.inputs(Job(JobId(""), tool, created=0))

    def expects_values(self, tool: NodeId, caller: NodeId) -> bool:
        """Whether a job other than the caller's may yet bring a value to the tool."""
        graph, upstream = self._graph, 0
        for edge in graph.incoming[tool]:
            if edge.target_port not in ("", TRIGGER) and not self._values.is_fresh(edge):
                upstream |= graph.upstream[edge.source]
                for loop in graph.drivers[edge.source]:
                    upstream |= 0 if graph.drives(loop, caller) else graph.feeders[loop.head]
        return bool(upstream & self._live & ~graph.bit[caller])

    def expects_late_values(self, node_id: NodeId) -> bool:
        """Whether a job may yet bring a value on one of the node's `late_edges`."""
        edges = (edge for edge in self._state.late_edges if edge.target == node_id)
        unfilled = (edge for edge in edges if not self._values.is_fresh(edge))
        return any(self._live & self._graph.upstream[edge.source] for edge in unfilled)

    def iterate(self, job: Job, items: list[Json] | None = None) -> PortValues:
        """The outputs of a `foreach`: for the first of `items`, or for its next round."""
        iterations = self._state.iterations
        if items is not None:
            self._drop_items(job.node)
            iterations[job.node] = Iteration(len(items), items[::-1])
        elif NO_RESULT not in (job.reentry or ()):
            result = job.inputs.get("item_result", job.inputs.get(LOOP_BACK))  # SG-5
            iterations[job.node].collected.append(result)
        outputs = iteration.next_round(iterations[job.node])
        hidden = self._graph.nodes[job.node].hidden
        return (
            {port: outputs[port] for port in outputs if port not in hidden} if hidden else outputs
        )

    def after(self, job: Job) -> list[Ready]:
        """Record the end of a job, and return the nodes that are ready because of it."""
        state = self._state
        self._live, self._reachability = self._live & ~self._graph.bit[job.node], None
        reached: dict[NodeId, None] = {}  # SG-6: once each, however many edges lead there
        if job.status == "skipped" and not (job.node in state.latest or job.node in state.skipped):
            state.skipped.append(job.node)
        if job.outputs is not None:
            result = NodeResult(job.node, job.repeat, state.tick(), job.outputs, job.routed)
            self._record(result)
            for edge in self._graph.outgoing[job.node]:
                if not self._values.source(edge) or self._graph.nodes[edge.target].is_only_called:
                    continue
                if edge.target_port != LOOP_BACK:
                    reached[edge.target] = None
                elif not edge.breaks:
                    self._ask_for_a_round(edge, result)
                else:
                    self._rounds.leave(edge)
        return [] if state.ending else self.ready_now(reached)

    def ready_now(self, reached: dict[NodeId, None]) -> list[Ready]:
        """The nodes that get a job: of these, of those that were held, and for new rounds."""
        state = self._state
        ready = self._ready_among(reached) if reached or state.held else []
        if self._graph.plan.loops:
            self._grant_rounds(ready)
        # Nothing runs, so the nodes wait in vain, as when two loops wait for each other's end.
        if state.held and not self._live:
            state.held.clear()
            self._grant_rounds(ready)
        return ready

    def _ready_among(self, reached: dict[NodeId, None]) -> list[Ready]:
        """Consider the nodes that an edge has just reached, and those that were held."""
        state, values = self._state, self._values
        if state.held:
            reached, state.held = reached | dict.fromkeys(state.held), []
        # Nodes that lack nothing get their jobs first. The others are then considered upstream
        # first, since a job that starts there can make a later node wait.
        at_once, others = [], []
        for node_id in sorted(reached, key=self._graph.bit.__getitem__):
            if values.has_had_its_job(node_id):
                continue
            if (lacking := values.lacking(node_id)) or self._unfilled(node_id):
                others.append((node_id, lacking))
            else:
                at_once.append(Ready(node_id))
        ready = list(map(self._claim, at_once))
        for node_id, lacking in others:
            if found := self._consider(node_id, lacking):
                ready.append(self._claim(found))
        return ready

    def _claim(self, ready: Ready) -> Ready:
        """Note that the node is getting a job."""
        if ready.reentry is None and self._rounds.would_lose_items(ready.node):
            message = "it got a new list before its last item, as its loop overlaps another"
            ready = Ready(ready.node, error=Failed(message, "loops_overlap", escaped=True))
        self._live, self._reachability = self._live | self._graph.bit[ready.node], None
        self._state.visited[ready.node] = self._state.tick()
        return ready

    def _drop_items(self, node_id: NodeId) -> None:
        if (foreach := self._state.iterations.pop(node_id, None)) and not foreach.done:
            self._state.warn(iteration.stopped_early(node_id))

    def _record(self, result: NodeResult) -> None:
        state = self._state
        if result.failed:  # the items that a failed `foreach` had left belong to an earlier round
            self._drop_items(result.node)
        previous = state.latest.get(result.node)
        # The node was skipped only in earlier rounds, so the run does not list it as skipped.
        if not previous and result.node in state.skipped:
            state.skipped.remove(result.node)
        if previous and state.earlier is not None:
            state.earlier.append(previous)
            state.earlier_bytes += len(dumps(previous))
            if state.earlier_bytes > MAX_EARLIER_BYTES:
                state.earlier = None
        state.latest[result.node] = result

    # Readiness.

    def _consider(self, node_id: NodeId, lacking: Ports) -> Ready | None:
        """Decide whether a node without fresh values waits, uses old ones, or does not run."""
        state, values = self._state, self._values
        if not lacking:
            if not self._on_their_way(node_id):
                return Ready(node_id)
            state.held.append(node_id)
            return None
        if any(self._reachable().waits_in(node_id, lacking)):
            state.held.append(node_id)
            return None
        unfilled = lacking.values()
        old = [
            [k for k in edges if k.source_port != ERROR and values.source(k)] for edges in unfilled
        ]
        if TRIGGER in lacking or not all(old):
            # A source has yet to run, or never will. If it runs, the node is considered again.
            return None
        if any(self._live & self._graph.upstream[k.source] for edges in unfilled for k in edges):
            state.held.append(node_id)
            return None
        for edges in old:
            if not any(map(values.is_usable, edges)):
                return self._starved(node_id, edges) if all(map(values.is_behind, edges)) else None
        return Ready(node_id)

    def _starved(self, node_id: NodeId, edges: list[PlanEdge]) -> Ready | None:
        """Fail the node if nothing can fill its port in this round any more (SG-20)."""
        graph, state, edge = self._graph, self._state, edges[0]
        loop = graph.shared_loop(edge.source, node_id)
        assert loop
        if self._reachable().may_fill(edges, loop):
            state.held.append(node_id)
            return None
        # Whether any of the loop's nodes has run in the current round of the outer loops.
        was_entered = any(map(self._values.has_had_its_job, loop.body))
        if (
            not was_entered
            or (Change.EVERY_ITEM in state.changes and self._values.is_of_an_earlier_item(edge))
            or any(other.source_port == ERROR for other in graph.incoming[node_id])
            or any(done.done for head, done in state.iterations.items() if head in loop.body)
            or not all(
                graph.shared_loop(other.source, node_id)
                for other in graph.incoming[node_id]
                if other.target_port == edge.target_port
            )
        ):
            return None
        gateways = (
            into.source
            for into in graph.incoming[edge.source]
            if graph.nodes[into.source].branches
            and into.source in state.latest
            and not self._values.source(into)
        )
        cause = next((f"was skipped by gateway '{gateway}'" for gateway in gateways), None)
        message = (
            f"port '{edge.target_port}' cannot be filled in round {state.rounds[loop.head].number}:"
            f" its source '{edge.source}' {cause or 'can give no value in this round'}"
        )
        return Ready(node_id, error=Failed(message, "port_unsatisfiable"))

    def _waits_in(self, node_id: NodeId) -> Iterator[Loop]:
        lacking = self._values.lacking(node_id) or self._on_their_way(node_id)
        return self._reachable().waits_in(node_id, lacking)

    def _unfilled(self, node_id: NodeId) -> Ports:
        """The empty data ports of a memory or model node, which a trigger does not hurry.

        Drupal runs one job at a time, so real graphs count on such a value being there: a buffer
        takes a model's reply, and is triggered by the buffer that took the question.
        """
        node = self._graph.nodes[node_id]
        return self._values.unfilled(node_id) if node.uses_memory or node.streams else {}

    def _on_their_way(self, node_id: NodeId) -> Ports:
        """Those of them that a job in flight may yet fill."""
        return {
            port: edges
            for port, edges in self._unfilled(node_id).items()
            if any(self._live & self._graph.upstream[edge.source] for edge in edges)
        }

    def _reachable(self) -> Reachability:
        self._reachability = self._reachability or Reachability(
            self._graph, self._state, self._live
        )
        return self._reachability

    # Rounds.

    def _ask_for_a_round(self, edge: PlanEdge, result: NodeResult) -> None:
        value = routing.delivery(edge, self._graph.nodes[edge.source], result)
        reentries = self._state.rounds[self._graph.loops[edge.target][-1].head].reentries
        if value and reentries.get(edge.target) and edge.target in self._state.iterations:
            self._state.warn(_overwritten(edge.target, LOOP_BACK))
        reentries[edge.target] = value or reentries.get(edge.target, {})

    def _grant_rounds(self, ready: list[Ready]) -> None:
        """Begin the rounds that are due, and add their heads to `ready`.

        Inner and later loops go first, so that the loops that drive them go on waiting.
        """
        graph = self._graph
        for loop in reversed(graph.plan.loops):
            if not self._live & graph.reach[loop.head]:
                ready += self._next_round(loop)

    def _next_round(self, loop: Loop) -> list[Ready]:
        """Begin a round of this loop, none of whose jobs is left, if one is due."""
        graph, state = self._graph, self._state
        current = state.rounds[loop.head]
        is_asked = all(map(current.reentries.__contains__, graph.heads[loop.head]))
        unfinished = () if is_asked else self._values.unfinished(loop)
        unasked = [k for k in unfinished if k not in current.reentries]
        if not (current.reentries or unasked) or self._rounds.would_restart_a_foreach(loop):
            return []
        for node_id in state.held:
            heads = (each.head for each in self._waits_in(node_id))
            if any(head in state.iterations and graph.drives(loop, head) for head in heads):
                return []
        asked, current.reentries, self._reachability = current.reentries, {}, None
        is_idle = not asked and self._rounds.ran_no_node(loop)
        for node_id in unasked:
            if is_idle:  # No later round would run a node either, so skip the items.
                state.iterations[node_id].remaining.clear()
            asked[node_id] = {NO_RESULT: True}
        granted = []
        for node_id, value in asked.items():
            if reentry := self._rounds.reentry(loop, node_id, value):
                granted.append(reentry)
        if granted:
            self._rounds.begin(loop)
            granted = list(map(self._claim, granted))
        if granted and state.held:
            state.held = [
                k for k in state.held if not graph.drives(loop, k) or any(self._waits_in(k))
            ]
        return granted


def _overwritten(node_id: NodeId, port: str) -> str:
    return f"several edges filled {node_id}.{port}, and the latest won"
