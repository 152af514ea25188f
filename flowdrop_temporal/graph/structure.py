"""The shape of a valid graph: which nodes run, in what order, and in which loops (CMP, SG)."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.loops import (
    descendants_of,
    forward_edges,
    loop_bodies,
    nest_foreach_loops,
    overlap,
)
from flowdrop_temporal.graph.plan import PlanEdge, branch_key
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.tools import CONTROL_PORTS, is_tool_edge, tool_only
from flowdrop_temporal.graph.workflow import Edge, Workflow


@dataclass
class Structure:
    """The nodes that run, in topological order, with their edges and loops."""

    order: list[str] = field(default_factory=list)
    edges: list[PlanEdge] = field(default_factory=list)
    loops: dict[str, list[str]] = field(default_factory=dict)  # bodies, by head
    only_called: set[str] = field(default_factory=set)  # tools, which are in `order` too
    warnings: list[Problem] = field(default_factory=list)


def plan_edge(edge: Edge, instances: Mapping[str, NodeInstance]) -> PlanEdge:
    """Compile an edge. Only on a `foreach` is an edge into `break` a loopback."""
    source_id, target_id = NodeId(edge.source), NodeId(edge.target)
    target = instances.get(target_id)
    if edge.target_port == "break" and target and target.is_foreach:
        return PlanEdge(source_id, edge.source_port, target_id, "loop_back", breaks=True)
    return PlanEdge(source_id, edge.source_port, target_id, edge.target_port)


def is_stale(edge: Edge, instances: Mapping[str, NodeInstance]) -> bool:
    """Whether an edge should bring a value or a decision, but leaves a port that does not exist.

    A run leaves such an edge out. Otherwise its target would count as ready with no value, or
    would run whichever branch is taken.
    """
    source, target = instances.get(edge.source), instances.get(edge.target)
    if not (source and target and edge.source_port) or is_tool_edge(edge, instances):
        return False
    source, port = source.real or source, edge.target_port
    if (
        source.is_exposed("output", edge.source_port) is not None
        or source.takes_any("output")
        or branch_key(edge.source_port) in map(branch_key, source.branches)
    ):
        return False
    if port in ("", "trigger", "loop_back") or plan_edge(edge, instances).breaks:
        is_a_choice = source.branches or did_you_mean(edge.source_port.lower(), ["error"])
        if is_a_choice:
            return True
        return port == "loop_back" and target.is_foreach  # SG-5
    return target.takes_any("input") or target.is_exposed("input", port) is not None


def cycle_in(edges: Iterable[PlanEdge]) -> list[str]:
    """CMP-5: the nodes of a cycle that no loopback closes, if there is one."""
    graph = TopologicalSorter[str]()
    for edge in edges:
        if edge.target_port != "loop_back" and edge.source != edge.target:
            graph.add(edge.target, edge.source)
    try:
        graph.prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def structure_of(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Structure:
    """Order the nodes and find the loops. The graph must have passed `cycle_in`."""
    structure = Structure(only_called=tool_only(workflow, instances))
    nodes = [
        id
        for id, instance in instances.items()
        if instance.type.role != "annotation"  # CMP-6
        and not (id in structure.only_called and instance.tool_role == "forwards")
    ]
    edges = [
        plan_edge(each, instances)
        for each in workflow.edges
        if not (is_stale(each, instances) or is_tool_edge(each, instances))
        and not (each.target in structure.only_called and each.target_port in CONTROL_PORTS)
    ]
    edges = _among(nodes, edges)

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
    """Sort the nodes topologically (CMP-8), with ties in the file's order."""
    position = {id: index for index, id in enumerate(nodes)}
    graph = TopologicalSorter[int](dict.fromkeys(position.values(), ()))
    for edge in forward_edges(edges):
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
    workflow: Workflow,
    instances: Mapping[str, NodeInstance],
    order: list[str],
    edges: list[PlanEdge],
) -> list[str]:
    """The nodes that never run, because they lie in or behind a loop that nothing enters.

    CMP-6 drops a node whose only incoming edges are loopbacks, while DATA-5 runs it. We run it if
    anything enters its loop, as in FlowDrop's own agent loops, or if the file is in the short form.
    """
    if workflow.origin == "short_form":
        return []
    fed = [entry.get("node_id") for entry in workflow.inputs]
    fed += [id for id in order if instances[id].type.role in ("chat_input", "iterator")]
    unentered = {
        head
        for head, body in loop_bodies(descendants_of(order, edges), edges).items()
        if not any(id in fed for id in body)
        and not any(
            edge.target in body and edge.source not in body for edge in forward_edges(edges)
        )
    }
    sources: dict[str, dict[str, set[str]]] = {id: {} for id in order}
    for edge in forward_edges(edges):
        sources[edge.target].setdefault(edge.target_port, set()).add(edge.source)
    dropped: dict[str, None] = {}
    for id in order:
        ports = sources[id]
        needed = [ports["trigger"]] if "trigger" in ports else ports.values()
        if id in unentered or any(each <= dropped.keys() for each in needed):
            dropped[id] = None
    return list(dropped)


def _find_loops(structure: Structure, iterators: set[str]) -> None:
    def warn(code: str, message: str, head: str) -> None:
        structure.warnings.append(Problem(code, message, f"node.{head}"))

    order = structure.order
    descendants = descendants_of(order, structure.edges)
    bodies = loop_bodies(descendants, structure.edges)
    for edge in structure.edges:
        is_loopback = edge.target_port == "loop_back" and not edge.breaks
        if is_loopback and edge.source not in bodies[edge.target]:
            fault = f"its loopback closes no cycle, as no edges lead from it to {edge.source}"
            warn("W_LOOP_NO_CYCLE", fault, edge.target)
    nest_foreach_loops(bodies, descendants, iterators)
    for head in order:  # a `foreach` goes over its items even if nothing comes back
        if head in iterators:
            bodies.setdefault(head, {head})

    # SG-18: loops that overlap without nesting are one, under the head with the largest body.
    rank = {head: (-len(body), head) for head, body in bodies.items()}
    heads: list[str] = []
    for head in sorted(bodies, key=rank.__getitem__):
        while other := next((each for each in heads if overlap(bodies[each], bodies[head])), None):
            heads.remove(other)
            head, merged = sorted((head, other), key=rank.__getitem__)
            bodies[head] |= bodies.pop(merged)
            warn("W_LOOPS_MERGED", f"its loop overlaps that of {head}, so they are one", merged)
        heads.append(head)

    listed = {head: [id for id in order if id in body] for head, body in bodies.items()}
    for head in sorted(heads, key=lambda h: (order.index(listed[h][0]), -len(listed[h]))):
        structure.loops[head] = listed[head]
