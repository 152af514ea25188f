"""The validation rules for nodes that ask a person."""

from collections.abc import Iterator, Mapping

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.graph.asking import TIMED_OUT
from flowdrop_temporal.graph.instances import NodeInstance, named_entries
from flowdrop_temporal.graph.plan import branch_key
from flowdrop_temporal.graph.workflow import Edge, Workflow

_CONFIRMATION = "flowdrop_interrupt:confirmation"
_ANSWER_PORTS = ("confirmed", "active_branches", "output")


def check_asking(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Iterator[Problem]:
    for id, instance in instances.items():
        real = instance.real or instance
        if not real.exits:
            continue
        edges = [edge for edge in workflow.edges if edge.source == id]
        if workflow.origin == "short_form" and real.type.executor == _CONFIRMATION:
            yield from _check_answer_is_read(workflow, real, edges)
        for key in ("escalate_to", "escalate_notify"):
            if real.asking.get(key) and not real.asking.get("escalate_after"):
                message = f"{key} needs escalate_after, or it never applies"
                yield Problem("R6_CONFIG_REQUIRED", message, f"node.{id}.config.escalate_after")
        if real.gate == "skip" and not real.settings.get("expires_in"):
            for edge in (each for each in edges if each.source_port == TIMED_OUT):
                message = f"{edge} is never followed, as {id} has no expires_in"
                yield Problem("W_NEVER_TIMES_OUT", message, edge.locator)


def _check_answer_is_read(
    workflow: Workflow, confirmation: NodeInstance, edges: list[Edge]
) -> Iterator[Problem]:
    """A confirmation goes on after a no too. If nothing reads its answer, that is a mistake."""
    id, branches = confirmation.node.id, set(map(branch_key, confirmation.branches))
    read = [each.get("port") for each in workflow.outputs if each.get("node_id") == id]
    read += (each.source_port for each in edges if each.target_port != "trigger")
    taken = branches & {branch_key(each.source_port) for each in edges}
    named = named_entries(confirmation.settings.get("branches"))
    yes = next((each["name"] for each in named if each.get("value") is True), "True")
    no = next((each["name"] for each in named if each.get("value") is False), "False")
    if taken - {branch_key(no)} or any(port in _ANSWER_PORTS for port in read):
        return
    # Where only the no has an edge of its own, the plain one may be meant for both answers.
    code, unread = ("W_ANSWER_IGNORED", "a yes") if taken else ("CMP_ANSWER_IGNORED", "the answer")
    for edge in edges:
        is_plain = branch_key(edge.source_port) not in ("error", *confirmation.exits, *taken)
        if is_plain and edge.target_port != "tool":
            target = edge.target + ".loop_back" * (edge.target_port == "loop_back")
            message = (
                f"{edge} is followed after a no too, and nothing reads {unread}. Write"
                f" {id}.{yes} -> {target}, and {id}.{no} -> {target} only to go on either way"
            )
            yield Problem(code, message, edge.locator)
