"""Which edges a node's latest result follows, and what travels on them."""

from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.engine.state import NodeResult
from flowdrop_temporal.engine.topology import ERROR, TRIGGER
from flowdrop_temporal.graph.plan import PlanEdge, PlanNode, branch_key


def branch_is_open(branches: list[str], outputs: PortValues, port: str) -> bool:
    """BR-1 to BR-3: a decision closes the branch ports that it does not name, and no others."""
    taken = outputs.get("active_branches")
    if taken is None or not port or branch_key(port) not in map(branch_key, branches):
        return True
    return branch_key(port) in decision(outputs)


def is_followed(edge: PlanEdge, node: PlanNode, result: NodeResult) -> bool:
    if result.failed or edge.source_port == ERROR:  # ERR-10
        return result.failed and edge.source_port == ERROR
    if node.exits:
        taken = decision(result.outputs)
        if (port := branch_key(edge.source_port)) in node.exits:
            return port in taken
        if any(name in node.exits for name in taken):
            return edge.is_open_after_exit
    return branch_is_open(node.branches, result.outputs, edge.source_port)


def decision(outputs: PortValues) -> list[str]:
    taken = outputs.get("active_branches")
    names = taken if isinstance(taken, list) else [taken]
    return [branch_key(name) for name in names if isinstance(name, str)]


def delivery(edge: PlanEdge, node: PlanNode, result: NodeResult) -> PortValues:
    """The target's port and its value, or nothing. A `null` is a value (DATA-1)."""
    outputs = result.outputs
    if edge.target_port in ("", TRIGGER):  # DATA-3
        return {}
    if edge.source_port in outputs:
        return {edge.target_port: outputs[edge.source_port]}
    if edge.source_port == "output" and node.unified_output:  # DATA-9
        ports = (port for port in outputs if port != TRIGGER and not port.startswith("_"))
        return {edge.target_port: {port: outputs[port] for port in ports}}
    return {}
