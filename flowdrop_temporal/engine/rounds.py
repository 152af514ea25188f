"""Whether a loop may begin another round, and what starts over when it does (SG-7, SG-18)."""

from dataclasses import dataclass

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.state import Round, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Loop, PlanEdge
from flowdrop_temporal.jobs.outcomes import Failed


@dataclass
class Ready:
    """A node that gets a job. With `error`, the job fails without running (SG-7, SG-20)."""

    node: NodeId
    reentry: PortValues | None = None
    error: Failed | None = None


class Rounds:
    """Begins and ends the rounds of loops, within their budgets."""

    def __init__(self, topology: Topology, state: State) -> None:
        self._graph, self._state = topology, state
        self._values = EdgeValues(topology, state)

    def reentry(self, loop: Loop, head: NodeId, value: PortValues) -> Ready | None:
        """SG-7: the head's job for the next round, if there is to be one."""
        state, limit = self._state, loop.max_rounds
        if foreach := state.iterations.get(head):
            return None if foreach.done else Ready(head, value)
        if (rounds := state.rounds[loop.head].number + 1) < limit:
            return Ready(head, value)
        if not loop.is_default_budget:
            state.warn(f"the loop at {loop.head} stopped at its limit of {limit} rounds")
            return None
        message = (
            f"the loop has not ended after {limit} rounds, its default budget."
            f" To end it at a limit of your own, set maxIterations on {head}"
        )
        # An error edge that leads back into the loop has not handled this, and is followed once.
        failure = Failed(message, "max_iterations_exceeded", escaped=rounds > limit)
        return Ready(head, value, failure)

    def begin(self, loop: Loop) -> None:
        state, graph = self._state, self._graph
        began, number = state.tick(), state.rounds[loop.head].number + 1
        for other in graph.plan.loops:  # SG-18: the loops inside it, and after it, start over
            if graph.reach[other.head] & ~graph.reach[loop.head] == 0:
                state.rounds[other.head] = Round(began=began)
        state.rounds[loop.head].number = number

    def leave(self, edge: PlanEdge) -> None:
        """Drop the items left to the `foreach` of this `break`, and to each inner one it leaves."""
        going, left = self._state.iterations, self._graph.loops[edge.target][-1]
        around = (loop.head for loop in self._values.foreaches_under_way(edge.source))
        inner = (head for head in around if head != left.head and head in left.body)
        for head in (edge.target, *inner):
            if head in going:
                going[head].remaining.clear()

    def ran_no_node(self, loop: Loop) -> bool:
        """Whether this round has run no node but the loop's own `foreach` heads."""
        graph, state = self._graph, self._state
        return not any(
            order > state.rounds[loop.head].began
            and graph.drives(loop, node_id)
            and not (node_id in state.iterations and node_id in graph.heads[loop.head])
            for node_id, order in state.visited.items()
        )

    def would_restart_a_foreach(self, loop: Loop) -> bool:
        """Whether a round of `loop` would start a `foreach` over that still has items.

        A `foreach` in a merged loop can be waiting for jobs that `loop` does not drive.
        """
        graph = self._graph
        if len(graph.plan.loops) == 1:
            return False
        others = (other for other in graph.plan.loops if not graph.drives(other, loop.head))
        return any(
            graph.drives(loop, k) for other in others for k in self._values.unfinished(other)
        )

    def would_lose_items(self, node_id: NodeId) -> bool:
        """Whether a new list would replace items that this `foreach` has yet to hand out.

        That happens when merging (SG-18) puts the loop that feeds a `foreach` inside its rounds.
        """
        foreach, loops = self._state.iterations.get(node_id), self._graph.loops[node_id]
        if not (foreach and loops) or foreach.done or Change.EVERY_ITEM not in self._state.changes:
            return False
        return len(self._graph.heads[loops[-1].head]) > 1 and not loops[-1].exits
