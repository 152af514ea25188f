"""The state that a run's nodes share (SG-1 to SG-3), and the other internal inputs."""

from flowdrop_temporal.core.values import Json, PortValues
from flowdrop_temporal.engine.state import Job, State
from flowdrop_temporal.graph.plan import PlanNode

EMPTY: dict[str, Json] = {"messages": [], "data": {}, "metadata": {}}


def merged(current: dict[str, Json], update: dict[str, Json]) -> dict[str, Json]:
    """SG-1: `messages` is appended to, `data` and `metadata` merge by key, the rest is replaced."""
    result = EMPTY | current
    for name, value in update.items():
        if name == "messages":
            result[name] = result[name] + (value if isinstance(value, list) else [value])
        elif name in EMPTY:
            result[name] = result[name] | (value if isinstance(value, dict) else {})
        else:
            result[name] = value
    return result


def is_read_by(node: PlanNode) -> bool:
    """Whether the node reads the shared state. Such jobs take turns, so no update is lost."""
    return any(port in node.ports for port in ("__state__", "__data__", "__messages__"))


def internal_inputs(wanted: list[str], state: State, job: Job) -> PortValues:
    """The values of a node's internal ports (SG-2). A job's record leaves them out."""
    if not wanted:
        return {}
    shared = EMPTY | state.shared
    offered = {
        "__state__": shared,
        "__data__": shared["data"],
        "__messages__": shared["messages"],
        "__launch__": {"inputs": state.inputs, "message": state.message},
    }
    if job.answered:
        offered["__interrupt_id__"] = job.answered.verdict.interrupt_id
    for head in job.rounds:  # the innermost `foreach` wins
        if head in state.iterations and head != job.node:
            offered["__iterator__"] = state.latest[head].outputs
            offered["__current_item__"] = state.latest[head].outputs.get("current_item")
    return {port: offered[port] for port in wanted if port in offered}
