"""Finds the body of each loop: the nodes between its head and its loopback edges (SG-16)."""

from collections.abc import Iterator

from flowdrop_temporal.graph.plan import PlanEdge


def forward_edges(edges: list[PlanEdge]) -> Iterator[PlanEdge]:
    return (edge for edge in edges if edge.target_port != "loop_back")


def descendants_of(order: list[str], edges: list[PlanEdge]) -> dict[str, set[str]]:
    """Each node with its descendants."""
    targets: dict[str, list[str]] = {id: [] for id in order}
    for edge in forward_edges(edges):
        targets[edge.source].append(edge.target)
    descendants: dict[str, set[str]] = {}
    for id in reversed(order):
        descendants[id] = {id}.union(*(descendants[target] for target in targets[id]))
    return descendants


def loop_bodies(descendants: dict[str, set[str]], edges: list[PlanEdge]) -> dict[str, set[str]]:
    """SG-16: by head, the nodes on a path from it to the source of one of its loopbacks."""
    bodies: dict[str, set[str]] = {}
    for edge in edges:
        if edge.target_port == "loop_back":
            head, tail = edge.target, edge.source
            bodies.setdefault(head, {head}).update(
                id for id in descendants[head] if tail in descendants[id]
            )
    return bodies


def nest_foreach_loops(
    bodies: dict[str, set[str]], descendants: dict[str, set[str]], iterators: set[str]
) -> None:
    """Grow the bodies so that a loop with a `foreach` inside or around it nests properly.

    A `foreach` is left from its head, so its body is on no path to an outer loop's loopback, and
    SG-18 would merge the two loops. Instead, a loop that holds another's head takes in that loop's
    body, with all that feeds it, if either of them is a `foreach`.
    """
    for head in sorted(bodies, key=lambda id: len(descendants[id])):  # the innermost first
        body, others = bodies[head], bodies.keys() if head in iterators else iterators
        while inner := set().union(*(bodies.get(id, ()) for id in body & others)) - body:
            body.update(id for id in descendants[head] if not descendants[id].isdisjoint(inner))


def overlap(one: set[str], other: set[str]) -> bool:
    return not (one.isdisjoint(other) or one < other or other < one)
