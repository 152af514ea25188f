"""Finds the paths in the body of a `foreach` that may mean "next item" as well as "leave the loop".

Such a path begins where a node chooses: a gateway among its branches, or any node between success
and its error edge. Another choice leads back to the head, and this one leads to other nodes only.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

from flowdrop_temporal.graph.plan import PlanEdge, branch_key

_AT_THE_LAST_ITEM = {"is_last": "true", "has_more": "false"}
"""By output of the head, the branch that a `boolean_gateway` on it takes for the last item only."""


def dead_ends(
    head: str,
    body: Sequence[str],
    edges: Sequence[PlanEdge],
    branches: Mapping[str, Sequence[str]],
    terminals: Collection[str] = (),
) -> Iterator[list[PlanEdge]]:
    """The first edges of each such path.

    `body` is in topological order. `terminals` end the run, which leaves no doubt either. Nor does
    the `break` of an outer loop, or a branch that is taken when no item is left.
    """
    loop = _Body(head, body, edges, branches)
    returning, finishing = loop.leading_back(), loop.leading_back(terminals, loop.outer_breaks())
    harmless = {head, *loop.returning_anyway()}
    for node in body:
        if node in harmless or loop.follows_the_end(node):
            continue
        choices = loop.choices(node)
        errors = [edge for edge in loop.outgoing[node] if edge.source_port == "error"]
        if any(map(returning, chain(errors, *choices))):
            in_doubt = (chosen for chosen in choices if not loop.is_for_the_last_item(chosen[0]))
            yield from (chosen for chosen in in_doubt if not any(map(finishing, chosen)))


class _Body:
    def __init__(
        self,
        head: str,
        body: Sequence[str],
        edges: Sequence[PlanEdge],
        branches: Mapping[str, Sequence[str]],
    ) -> None:
        self._head, self._body = head, body
        self._branches = {node: set(map(branch_key, branches.get(node, ()))) for node in body}
        self.outgoing: dict[str, list[PlanEdge]] = {node: [] for node in body}
        self._incoming: dict[str, list[PlanEdge]] = {}
        for edge in edges:
            self.outgoing.get(edge.source, []).append(edge)
            self._incoming.setdefault(edge.target, []).append(edge)

    def follows_the_end(self, node: str) -> bool:
        """A gateway on `loop_active` takes its other branch only once the loop is over."""
        ends = ((edge.source, edge.source_port) for edge in self._incoming.get(node, ()))
        return bool(self._branches[node]) and (self._head, "loop_active") in ends

    def is_for_the_last_item(self, branch: PlanEdge) -> bool:
        deciding = [k for k in self._incoming.get(branch.source, ()) if k.target_port == "value"]
        return bool(deciding) and all(
            edge.source == self._head
            and _AT_THE_LAST_ITEM.get(edge.source_port) == branch_key(branch.source_port)
            for edge in deciding
        )

    def outer_breaks(self) -> set[PlanEdge]:
        """The edges into `break` of the loops that lead to this one."""
        above, unread = {self._head}, [self._head]
        while unread:
            for edge in self._incoming.get(unread.pop(), ()):
                if edge.target_port != "loop_back" and edge.source not in above:
                    above.add(edge.source)
                    unread.append(edge.source)
        return {
            k for node in above - {self._head} for k in self._incoming.get(node, ()) if k.breaks
        }

    def choices(self, node: str) -> list[list[PlanEdge]]:
        """The edges of each wired branch. For a node with no branches, those of its success."""
        wired: dict[str, list[PlanEdge]] = {}
        for edge in self.outgoing[node]:
            if self._is_branch(edge):
                wired.setdefault(branch_key(edge.source_port), []).append(edge)
            elif edge.source_port != "error" and not self._branches[node]:
                wired.setdefault("", []).append(edge)
        return list(wired.values())

    def leading_back(
        self, terminals: Collection[str] = (), breaks: Collection[PlanEdge] = ()
    ) -> Callable[[PlanEdge], bool]:
        """Tells whether an edge leads to the head, or to one of these ends, with no failure."""
        found = {self._head, *terminals, *(k.source for k in breaks if k.source_port != "error")}
        unread = list(found)

        def leads_back(edge: PlanEdge) -> bool:
            if edge in breaks:
                return True
            if edge.target_port == "loop_back":  # that of an outer loop begins no round of this one
                return edge.target in found and edge.target in self.outgoing
            return edge.target in found and edge.target != self._head

        while unread:
            for edge in self._incoming.get(unread.pop(), ()):
                if edge.source_port != "error" and edge.source not in found and leads_back(edge):
                    found.add(edge.source)
                    unread.append(edge.source)
        return leads_back

    def returning_anyway(self) -> set[str]:
        """The nodes after whose success the round comes back by edges that are no branches."""
        everyone = set(self._body)
        runs_after: dict[str, set[str]] = {}  # for each node, those whose success makes it run

        def followed_after(edge: PlanEdge) -> set[str]:
            if edge.source not in everyone:
                return everyone
            is_plain = edge.source_port != "error" and not self._is_branch(edge)
            return runs_after[edge.source] if is_plain else set()

        for node in self._body:
            ports: dict[str, set[str]] = {}
            for edge in self._incoming.get(node, ()):
                if edge.target_port != "loop_back":
                    ports.setdefault(edge.target_port, set()).update(followed_after(edge))
            ready = ports.get("trigger", everyone.intersection(*ports.values()))
            runs_after[node] = everyone if node == self._head else ready | {node}
        back = (k for k in self._incoming.get(self._head, ()) if k.target_port == "loop_back")
        return set().union(*(followed_after(edge) for edge in back if edge.source in everyone))

    def _is_branch(self, edge: PlanEdge) -> bool:
        return branch_key(edge.source_port) in self._branches[edge.source]
