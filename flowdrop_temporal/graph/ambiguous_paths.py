"""Finds the paths in the body of a `foreach` that may mean "next item" as well as "leave the loop".

Such a path begins where a node chooses: a gateway among its branches, or any node between success
and its error edge. Another choice leads back to the head, and this one leads to other nodes only.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain

from flowdrop_temporal.graph.plan import PlanEdge, branch_key

_AT_THE_LAST_ITEM = {"is_last": "true", "has_more": "false"}
"""For each output of the head, the branch that a gateway on it takes only at the last item."""


def ambiguous_paths(
    head: str,
    body: Sequence[str],
    edges: Sequence[PlanEdge],
    branches: Mapping[str, Sequence[str]],
    terminals: Collection[str] = (),
) -> Iterator[list[PlanEdge]]:
    """Yield the first edges of each ambiguous path.

    `body` is in topological order. A path is not ambiguous if it reaches one of `terminals`, which
    end the run, or the `break` of an outer loop, or if it is taken only when no item is left.
    """
    loop = _LoopBody(head, body, edges, branches)
    returning, finishing = loop.leading_back(), loop.leading_back(terminals, loop.outer_breaks())
    harmless = {head, *loop.returning_anyway()}
    for node in body:
        if node in harmless or loop.tests_loop_active(node):
            continue
        choices = loop.choices(node)
        errors = [edge for edge in loop.outgoing[node] if edge.source_port == "error"]
        if any(map(returning, chain(errors, *choices))):
            in_doubt = (chosen for chosen in choices if not loop.is_for_the_last_item(chosen[0]))
            yield from (chosen for chosen in in_doubt if not any(map(finishing, chosen)))


class _LoopBody:
    """The nodes and edges of one loop, with the questions that the search asks about them."""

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

    def tests_loop_active(self, node: str) -> bool:
        """Whether the node is a gateway on `loop_active`, which changes only after the loop."""
        ends: list[tuple[str, str]] = [
            (edge.source, edge.source_port) for edge in self._incoming.get(node, ())
        ]
        return bool(self._branches[node]) and (self._head, "loop_active") in ends

    def is_for_the_last_item(self, branch: PlanEdge) -> bool:
        deciding = [
            each for each in self._incoming.get(branch.source, ()) if each.target_port == "value"
        ]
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
            each
            for node in above - {self._head}
            for each in self._incoming.get(node, ())
            if each.breaks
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
        """A test of whether an edge leads, with no failure, to the head or to the given ends."""
        found = {
            self._head,
            *terminals,
            *(each.source for each in breaks if each.source_port != "error"),
        }
        unread = list(found)

        def leads_back(edge: PlanEdge) -> bool:
            if edge in breaks:
                return True
            # An outer loop's loopback begins no round of this loop.
            if edge.target_port == "loop_back":
                return edge.target in found and edge.target in self.outgoing
            return edge.target in found and edge.target != self._head

        while unread:
            for edge in self._incoming.get(unread.pop(), ()):
                if edge.source_port != "error" and edge.source not in found and leads_back(edge):
                    found.add(edge.source)
                    unread.append(edge.source)
        return leads_back

    def returning_anyway(self) -> set[str]:
        """The nodes whose success brings the loop back to its head, whichever branch is taken."""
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
        back = (
            each for each in self._incoming.get(self._head, ()) if each.target_port == "loop_back"
        )
        return set().union(*(followed_after(edge) for edge in back if edge.source in everyone))

    def _is_branch(self, edge: PlanEdge) -> bool:
        return branch_key(edge.source_port) in self._branches[edge.source]
