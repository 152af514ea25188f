"""Keeps a plan from running once a client of the first release has stripped it.

That client reruns a plan without the fields that it does not know, such as a gate's approvers. So
a node that depends on those also requires a parameter, in a field that the client keeps. Nothing
supplies it, so a worker of that release fails the node's job. Ours refuse the whole run.
"""

from dataclasses import replace

from flowdrop_temporal.graph.asking import APPROVAL
from flowdrop_temporal.graph.plan import Plan, PlanNode

NEWER_RELEASE = "a newer release"
"""The name of that parameter, as an older worker's error shows it."""


def with_newer_nodes_marked(plan: Plan) -> Plan:
    callers = {*plan.tools, *(node.part_of for node in plan.nodes)}
    broken_off = {edge.target for edge in plan.edges if edge.breaks}
    marked = callers | broken_off | {node.id for node in plan.nodes[:1] if plan.concurrency}
    nodes = [
        replace(node, is_marked=True, required=node.required | {NEWER_RELEASE: "fail"})
        if node.id in marked or _asks_in_a_newer_way(node)
        else node
        for node in plan.nodes
    ]
    return replace(plan, nodes=nodes)


def is_stripped(plan: Plan) -> bool:
    nodes = (node for each in (plan, *plan.children.values()) for node in each.nodes)
    return any(NEWER_RELEASE in node.required and not node.is_marked for node in nodes)


def _asks_in_a_newer_way(node: PlanNode) -> bool:
    is_prompt = node.executor.startswith("flowdrop_interrupt:")
    has_approvers = is_prompt and (node.settings.get("approvers") or "approvers" in node.ports)
    return bool(node.executor == APPROVAL or node.asking or node.exits or has_approvers)
