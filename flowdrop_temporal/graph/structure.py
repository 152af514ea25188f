"""The shape of a valid graph: which nodes run, in what order, and in which loops (CMP, SG)."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.graph.instances import Instance
from flowdrop_temporal.graph.plan import PlanEdge, branch_key
from flowdrop_temporal.graph.spelling import did_you_mean
from flowdrop_temporal.graph.workflow import Edge, Workflow


@dataclass
class Structure:
    order: list[str] = field(default_factory=list)
    edges: list[PlanEdge] = field(default_factory=list)
    loops: dict[str, list[str]] = field(default_factory=dict)  # bodies, by head
    warnings: list[Problem] = field(default_factory=list)


def plan_edge(edge: Edge, instances: Mapping[str, Instance]) -> PlanEdge:
    """`break` is a loopback on a `foreach` alone. Any other node may have an input of that name."""
    target = instances.get(edge.target)
    if edge.target_port == "break" and target and target.is_foreach:
        return PlanEdge(edge.source, edge.source_port, edge.target, "loop_back", breaks=True)
    return PlanEdge(edge.source, edge.source_port, edge.target, edge.target_port)


def is_stale(edge: Edge, instances: Mapping[str, Instance]) -> bool:
    """Whether it should bring a value or a decision, but leaves a port that does not exist.

    A run leaves such an edge out. Otherwise its target would count as ready with no value, or
    would run whichever branch is taken.
    """
    source, target = instances.get(edge.source), instances.get(edge.target)
    if not (source and target and edge.source_port):
        return False
    source, port = source.real or source, edge.target_port
    if (
        source.is_exposed("output", edge.source_port) is not None
        or source.takes_any("output")
        or branch_key(edge.source_port) in map(branch_key, source.branches)
    ):
        return False
    if port in ("", "trigger", "tool", "loop_back") or plan_edge(edge, instances).breaks:
        is_a_choice = source.branches or did_you_mean(edge.source_port.lower(), ["error"])
        if is_a_choice and port != "tool":
            return True
        return port == "loop_back" and target.is_foreach  # SG-5
    return target.takes_any("input") or target.is_exposed("input", port) is not None


def cycle_in(edges: Iterable[PlanEdge]) -> list[str]:
    """CMP-5: the nodes of a cycle that no loopback or tool edge closes, if there is one."""
    graph = TopologicalSorter[str]()
    for edge in edges:
        if edge.target_port not in ("loop_back", "tool") and edge.source != edge.target:
            graph.add(edge.target, edge.source)
    try:
        graph.prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def structure_of(workflow: Workflow, instances: Mapping[str, Instance]) -> Structure:
    """For a graph with no such cycle."""
    edges = [plan_edge(each, instances) for each in workflow.edges if not is_stale(each, instances)]
    tool_only = {edge.source for edge in edges if edge.target_port == "tool"}  # EDGE-7
    tool_only -= {edge.source for edge in edges if edge.target_port != "tool"}
    nodes = [
        id
        for id, instance in instances.items()
        if instance.type.role != "annotation" and id not in tool_only  # CMP-6
    ]
    edges = _among(nodes, (edge for edge in edges if edge.target_port != "tool"))

    structure = Structure()
    order = _ordered(nodes, edges)
    unreachable = _never_entered(workflow, instances, order, edges)
    for id in unreachable:
        message = "it never runs, as it lies in or behind a loop that no edge enters"
        structure.warnings.append(Problem("W_NODE_NEVER_RUNS", message, f"node.{id}"))
    structure.order = [id for id in order if id not in unreachable]
    structure.edges = _among(structure.order, edges)
    _find_loops(structure, {id for id in order if instances[id].type.role == "iterator"})
    return structure


def _among(nodes: list[str], edges: Iterable[PlanEdge]) -> list[PlanEdge]:
    known = set(nodes)
    return [edge for edge in edges if edge.source in known and edge.target in known]


def _ordered(nodes: list[str], edges: list[PlanEdge]) -> list[str]:
    """CMP-8, with ties as in the file."""
    position = {id: index for index, id in enumerate(nodes)}
    graph = TopologicalSorter[int](dict.fromkeys(position.values(), ()))
    for edge in _forward(edges):
        graph.add(position[edge.target], position[edge.source])
    graph.prepare()
    ready: list[int] = []
    order = []
    while graph.is_active():
        for each in graph.get_ready():
            heapq.heappush(ready, each)
        graph.done(first := heapq.heappop(ready))
        order.append(nodes[first])
    return order


def _never_entered(
    workflow: Workflow, instances: Mapping[str, Instance], order: list[str], edges: list[PlanEdge]
) -> list[str]:
    """CMP-6 drops a node with loopbacks alone coming in. DATA-5 runs it. We run it if anything
    enters its loop, as in FlowDrop's own agent loops, or if it was written by hand. What depends
    on a dropped node is dropped too.
    """
    if workflow.origin == "short_form":
        return []
    fed = [entry.get("node_id") for entry in workflow.inputs]
    fed += [id for id in order if instances[id].type.role in ("chat_input", "iterator")]
    unentered = {
        head
        for head, body in _bodies(_below(order, edges), edges).items()
        if not any(id in fed for id in body)
        and not any(edge.target in body and edge.source not in body for edge in _forward(edges))
    }
    sources: dict[str, dict[str, set[str]]] = {id: {} for id in order}
    for edge in _forward(edges):
        sources[edge.target].setdefault(edge.target_port, set()).add(edge.source)
    dropped: dict[str, None] = {}
    for id in order:
        ports = sources[id]
        needed = [ports["trigger"]] if "trigger" in ports else ports.values()
        if id in unentered or any(each <= dropped.keys() for each in needed):
            dropped[id] = None
    return list(dropped)


def _forward(edges: list[PlanEdge]) -> Iterator[PlanEdge]:
    return (edge for edge in edges if edge.target_port != "loop_back")


def _below(order: list[str], edges: list[PlanEdge]) -> dict[str, set[str]]:
    """Each node with its descendants."""
    targets: dict[str, list[str]] = {id: [] for id in order}
    for edge in _forward(edges):
        targets[edge.source].append(edge.target)
    below: dict[str, set[str]] = {}
    for id in reversed(order):
        below[id] = {id}.union(*(below[target] for target in targets[id]))
    return below


def _bodies(below: dict[str, set[str]], edges: list[PlanEdge]) -> dict[str, set[str]]:
    """SG-16: by head, the nodes on a path from it to the source of one of its loopbacks."""
    bodies: dict[str, set[str]] = {}
    for edge in edges:
        if edge.target_port == "loop_back":
            head, tail = edge.target, edge.source
            bodies.setdefault(head, {head}).update(id for id in below[head] if tail in below[id])
    return bodies


def _nest(bodies: dict[str, set[str]], below: dict[str, set[str]], iterators: set[str]) -> None:
    """A `foreach` is left from its head, so its body is on no path to an outer loop's loopback.
    SG-18 would merge the two. Instead, a loop that holds another's head takes in that one's body,
    with all that feeds it, if either is a `foreach`.
    """
    for head in sorted(bodies, key=lambda id: len(below[id])):  # the innermost first
        body, others = bodies[head], bodies.keys() if head in iterators else iterators
        while inner := set().union(*(bodies.get(id, ()) for id in body & others)) - body:
            body.update(id for id in below[head] if not below[id].isdisjoint(inner))


def _find_loops(structure: Structure, iterators: set[str]) -> None:
    def warn(code: str, message: str, head: str) -> None:
        structure.warnings.append(Problem(code, message, f"node.{head}"))

    order = structure.order
    below = _below(order, structure.edges)
    bodies = _bodies(below, structure.edges)
    for edge in structure.edges:
        is_loopback = edge.target_port == "loop_back" and not edge.breaks
        if is_loopback and edge.source not in bodies[edge.target]:
            fault = f"its loopback closes no cycle, as no edges lead from it to {edge.source}"
            warn("W_LOOP_NO_CYCLE", fault, edge.target)
    _nest(bodies, below, iterators)
    for head in order:  # a `foreach` goes over its items even if nothing comes back
        if head in iterators:
            bodies.setdefault(head, {head})

    # SG-18: loops that overlap without nesting are one, under the head with the largest body.
    rank = {head: (-len(body), head) for head, body in bodies.items()}
    heads: list[str] = []
    for head in sorted(bodies, key=rank.__getitem__):
        while other := next((each for each in heads if _overlap(bodies[each], bodies[head])), None):
            heads.remove(other)
            head, merged = sorted((head, other), key=rank.__getitem__)
            bodies[head] |= bodies.pop(merged)
            warn("W_LOOPS_MERGED", f"its loop overlaps that of {head}, so they are one", merged)
        heads.append(head)

    listed = {head: [id for id in order if id in body] for head, body in bodies.items()}
    for head in sorted(heads, key=lambda h: (order.index(listed[h][0]), -len(listed[h]))):
        structure.loops[head] = listed[head]


def _overlap(one: set[str], other: set[str]) -> bool:
    return not (one.isdisjoint(other) or one < other or other < one)
