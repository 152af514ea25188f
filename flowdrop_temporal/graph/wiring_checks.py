"""The validation rules for what binds to ports: edges, and a workflow's inputs and outputs."""

import re
from collections.abc import Iterator, Mapping

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.graph.ambiguous_paths import ambiguous_paths
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.plan import GATE_PORT, STUB
from flowdrop_temporal.graph.structure import Structure, cycle_in, is_stale, plan_edge
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.tools import ToolWiring, is_tool_edge
from flowdrop_temporal.graph.workflow import Edge, ManifestEntry, Side, Workflow

_ENTRY_NAME = re.compile(r"[a-z0-9_-]+")
_RESERVED_NAME = re.compile(r"__\w+__")
_ENDS: dict[Side, str] = {"output": "SOURCE", "input": "TARGET"}


def check_edges(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Iterator[Problem]:
    nodes = [node.id for node in workflow.nodes if node.id]
    known, ids = set(nodes), set()
    firsts: dict[tuple[str, ...], Edge] = {}
    live = {(e.target, e.target_port) for e in workflow.edges if not is_stale(e, instances)}
    for edge in workflow.edges:
        at = edge.locator
        if not edge.id:
            yield Problem("R3_EDGE_MISSING_ID", f"{edge} has no id", at)
        elif edge.id in ids:
            yield Problem("R3_EDGE_DUPLICATE_ID", f"an earlier edge has the id {edge.id!r}", at)
        ids.add(edge.id)

        ends: tuple[tuple[Side, str, str], ...] = (
            ("output", edge.source, edge.source_port),
            ("input", edge.target, edge.target_port),
        )
        for side, node, port in ends:
            if node not in known:
                message = f"{edge}: there is no node {node!r}{did_you_mean(node, nodes)}"
                yield Problem(f"R8_EDGE_{_ENDS[side]}_MISSING", message, at)
            elif side == "output" and (edge.target, edge.target_port) not in live:
                lack = _no_such_port(instances[node].real or instances[node], side, port)
                message = f"{edge}: nothing else fills {edge.target_port or 'trigger'}, and {lack}"
                yield Problem("R7_EDGE_PORT_UNKNOWN", message, at)
            elif port and node in instances:
                yield from _check_end(workflow, edge, instances, side)

        if edge.source and edge.source == edge.target:
            yield Problem("R12_EDGE_SELF", f"{edge} leads from a node to itself", at)
        first = firsts.setdefault(
            (edge.source, edge.target, edge.source_handle, edge.target_handle), edge
        )
        if first is not edge and edge.source and edge.target:
            yield Problem("R13_EDGE_PARALLEL_DUPLICATE", f"{edge} repeats {first.locator}", at)
        if edge.source in instances and instances[edge.source].type.terminal:
            yield Problem("W_TERMINAL_SOURCE", f"{edge} leaves a node that ends the run", at)
        if edge.has_condition:
            message = f"{edge} is followed whatever its condition says: use a gateway"
            yield Problem("W_EDGE_CONDITION", message, at)

    yield from ToolWiring(workflow, instances).problems()
    edges = (
        plan_edge(edge, instances)
        for edge in workflow.edges
        if {edge.source, edge.target} <= known and not is_tool_edge(edge, instances)
    )
    if cycle := cycle_in(edges):
        message = f"{' -> '.join(cycle)} is a cycle. A loop is closed by an edge into loop_back"
        yield Problem("CMP_CYCLE", message, f"node.{cycle[0]}")


def check_loops(
    workflow: Workflow, instances: Mapping[str, NodeInstance], structure: Structure
) -> Iterator[Problem]:
    """Each path in the body of a `foreach` has to say whether the loop goes on."""
    drawn = {plan_edge(each, instances): each for each in workflow.edges}
    branches = {id: instance.branches for id, instance in instances.items()}
    terminals = [id for id, instance in instances.items() if instance.type.terminal]
    bodies = {id: body for body in structure.loops.values() for id in body}  # the innermost
    reported = set()
    for head in reversed(structure.order):  # inner loops first, as fixing one may fix the outer too
        if instances[head].type.role != "iterator":
            continue
        for edge in structure.edges:
            if edge.breaks and edge.target == head and edge.source not in bodies[head]:
                message = f"{drawn[edge]}: only a node that {head} leads to can leave its loop"
                yield Problem("CMP_BREAK_OUTSIDE_LOOP", message, drawn[edge].locator)
        for found in ambiguous_paths(head, bodies[head], structure.edges, branches, terminals):
            if (start_edge := drawn[found[0]]) not in reported:
                reported.add(start_edge)
                start = f"{start_edge.source}.{start_edge.source_port}"
                message = (
                    f"{start_edge} may mean to go on or to leave the loop of {head}. Add"
                    f" {start} -> {head}.loop_back to go on to the next item,"
                    f" or {start} -> {head}.break to leave"
                )
                yield Problem("CMP_LOOP_BRANCH_AMBIGUOUS", message, start_edge.locator)


def _check_end(
    workflow: Workflow, edge: Edge, instances: Mapping[str, NodeInstance], side: Side
) -> Iterator[Problem]:
    is_source = side == "output"
    node, port = (edge.source, edge.source_port) if is_source else (edge.target, edge.target_port)
    instance, at = instances[node], edge.locator
    exposed = instance.is_exposed(side, port)
    is_open = instance.type.role == "annotation" or instance.takes_any(side)
    if instance.type.executor == STUB or (is_open and exposed is None):
        return
    if is_tool_edge(edge, instances):
        if side == "input" and not instance.takes_tools(port):  # CMP-10
            yield Problem("CMP_TOOLS_NOT_ACCEPTED", f"{edge}: {node} takes no tools", at)
    elif exposed is False or (exposed is None and port == GATE_PORT):  # RT-GATE-9
        message = f"{edge}: the {side} {port} is not exposed on {node}"
        yield Problem(f"R7_EDGE_{_ENDS[side]}_NOT_EXPOSED", message, at)
    elif exposed is None:
        message = f"{edge}: {_no_such_port(instance, side, port)}"
        code = "R7_EDGE_PORT_UNKNOWN" if workflow.origin == "short_form" else "W_EDGE_PORT_UNKNOWN"
        yield Problem(code, message, at)  # R7.d


def check_manifest(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Iterator[Problem]:
    nodes = [node.id for node in workflow.nodes]
    sides: dict[Side, list[ManifestEntry]] = {
        "input": workflow.inputs,
        "output": workflow.outputs,
    }
    for side, entries in sides.items():
        names = set()
        for index, entry in enumerate(entries):
            at, name = f"schema.{side}.{index}", entry.get("name")
            if not (isinstance(name, str) and _ENTRY_NAME.fullmatch(name)):
                message = f"the name {name!r} must be lower-case letters, digits, _ and -"
                yield Problem("R4_NAME_FORMAT", message, at)
            elif _RESERVED_NAME.fullmatch(name):
                yield Problem("R4_NAME_RESERVED", f"{name} is a reserved name", at)
            if isinstance(name, str):
                if name in names:
                    yield Problem("R4_NAME_DUPLICATE", f"two {side}s are named {name!r}", at)
                names.add(name)
            if not entry.keys() & {"node_id", "port"}:
                continue

            node, port = entry.get("node_id"), entry.get("port")
            if not (node and node in nodes and isinstance(port, str) and port):
                message = (
                    f"{name} is bound to {node}.{port}, and needs a node that exists and a port"
                )
                yield Problem("R4_NODE_MISSING", message, at)
            elif (instance := instances.get(node)) and not instance.takes_any(side):
                if (exposed := instance.is_exposed(side, port)) is None:
                    message = f"{name}: {_no_such_port(instance, side, port)}"
                    yield Problem("R4_PORT_UNKNOWN", message, at)
                elif not exposed:
                    message = f"{name} is bound to {port}, which is not exposed on {node}"
                    yield Problem("R10_EXPOSURE_HIDDEN_PORT", message, at)


def _no_such_port(instance: NodeInstance, side: Side, port: str) -> str:
    node = instance.node.id
    if side == "input" and port in instance.parameters:
        return f"{port} is a setting of {node}, and cannot be wired"
    ports = instance.ports(side)
    hint = did_you_mean(port, ports) or f". It has {', '.join(ports[:30])}"
    return f"{node} has no {side} {port}{hint}"
