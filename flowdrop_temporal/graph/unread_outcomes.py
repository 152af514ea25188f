"""Finds the nodes that report a sub-workflow's failure only on ports that nothing reads."""

from dataclasses import replace

from flowdrop_temporal.graph.plan import Plan

_EXECUTORS = (
    "flowdrop_workflow_executor:workflow_executor",
    "flowdrop_workflow_executor:workflow_results_retriever",
)
_PORTS = ("success", "status", "error_message", "output")


def with_unread_outcomes(plan: Plan) -> Plan:
    """Set `is_outcome_unread` on those nodes. A trigger edge does not count as reading a port."""
    wired = (edge for edge in plan.edges if edge.target_port not in ("", "trigger"))
    read = {edge.source for edge in wired if edge.source_port in _PORTS}
    read |= {each.node for each in plan.outputs if each.port in _PORTS}
    nodes = [
        replace(node, is_outcome_unread=True)
        if node.executor in _EXECUTORS and node.id not in read
        else node
        for node in plan.nodes
    ]
    return replace(plan, nodes=nodes)
