"""Exits: the branches `timed_out` and `rejected`, after which a node starts nothing else.

A node's values still travel after an exit, but only to nodes that they cannot start. So
`sign_off.decisions` can tell a customer why, and never pays after a no.
"""

from collections import defaultdict
from dataclasses import replace

from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.graph.plan import Plan, PlanEdge, PlanNode, branch_key

_Incoming = dict[NodeId, dict[str, list[PlanEdge]]]


def with_edges_after_exits(plan: Plan) -> Plan:
    """Set `is_open_after_exit` on the edges that only bring a value to a node that others start."""
    incoming: _Incoming = {node.id: defaultdict(list) for node in plan.nodes}
    for edge in plan.edges:
        if edge.target_port != "loop_back":
            incoming[edge.target][edge.target_port].append(edge)
    still_open = {
        edge
        for node in plan.nodes
        if node.exits
        for edge in _open_after_exit(node, incoming)
        if edge.source_port not in node.branches
    }
    edges = [replace(k, is_open_after_exit=True) if k in still_open else k for k in plan.edges]
    return replace(plan, edges=edges)


def _open_after_exit(node: PlanNode, incoming: _Incoming) -> list[PlanEdge]:
    behind: set[NodeId] = set()  # the nodes that run only if an exit is taken

    def needs_an_exit(edge: PlanEdge) -> bool:
        is_exit = edge.source == node.id and branch_key(edge.source_port) in node.exits
        return is_exit or edge.source in behind

    found: list[PlanEdge] = []
    for target, ports in incoming.items():  # upstream nodes come first
        needed = [ports["trigger"]] if "trigger" in ports else ports.values()
        if any(all(map(needs_an_exit, edges)) for edges in needed):
            behind.add(target)
        if "trigger" in ports or target in behind:
            data = (k for port, edges in ports.items() if port != "trigger" for k in edges)
            found += (k for k in data if k.source == node.id and not needs_an_exit(k))
    return found
