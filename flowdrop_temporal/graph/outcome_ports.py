"""Finds the nodes that tell how a sub-workflow ended on ports that nothing reads."""

from dataclasses import replace

from flowdrop_temporal.graph.plan import Plan

_EXECUTORS = (
    "flowdrop_workflow_executor:workflow_executor",
    "flowdrop_workflow_executor:workflow_results_retriever",
)
_PORTS = ("success", "status", "error_message", "output")


def with_unread_outcomes(plan: Plan) -> Plan:
    """Marks their steps. A trigger edge reads no value, whichever port it leaves."""
    wired = (link for link in plan.links if link.target_port not in ("", "trigger"))
    read = {link.source for link in wired if link.source_port in _PORTS}
    read |= {each.node for each in plan.outputs if each.port in _PORTS}
    steps = [
        replace(step, is_outcome_unread=True)
        if step.executor in _EXECUTORS and step.id not in read
        else step
        for step in plan.steps
    ]
    return replace(plan, steps=steps)
