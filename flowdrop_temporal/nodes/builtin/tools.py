"""The nodes that bundle tools and call them. `reason` is the node that chooses among them."""

from typing import Any, TypedDict

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.jobs.outcomes import Calling
from flowdrop_temporal.nodes.builtin.loose_values import as_data
from flowdrop_temporal.nodes.builtin.ports import Hidden, pure
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node
from flowdrop_temporal.nodes.tool_calls import Batch


def _options(name: str) -> dict[str, Any]:
    return pure(name, "agents") | {"id": f"flowdrop_node_processor_{name}"}


@node(
    **_options("toolbox"),
    label="Toolbox",
    tool_role="forwards",
)
async def toolbox() -> None:
    """Bundles tools, so that one edge offers them all."""


class InvokeOutputs(TypedDict):
    tool_results: list[JsonObject]
    tool_messages: Hidden[list[JsonObject]]
    tool_artifacts: Hidden[list[JsonObject]]
    ok: Hidden[bool]
    executed: Hidden[list[str]]
    executed_any: bool
    skipped: Hidden[list[str]]


@node(
    **_options("tool_invoke"),
    label="Invoke tools",
    tool_role="takes",
)
async def tool_invoke(context: Context, tool_calls: Json = []) -> InvokeOutputs | Calling:
    """Makes a model's tool calls side by side, each as a job, and each at most once in a run."""
    is_one = isinstance(tool_calls, dict) and tool_calls.keys() & {"name", "function"}
    listed = [tool_calls] if is_one else as_data("tool_calls", tool_calls or [], list)
    batch = Batch(listed, context.task.tools)
    if batch.calls and not context.task.results:
        return Calling(batch.calls)
    answers = batch.answers(context.task.results)
    new = [each for each in answers if not each.is_repeat]
    return InvokeOutputs(
        tool_results=[
            {"name": each.name, "tool_call_id": each.tool_call_id, "content": each.content}
            for each in answers
        ],
        tool_messages=[each.message for each in answers],
        tool_artifacts=[artifact for each in answers for artifact in each.artifacts],
        ok=all(each.is_ok for each in answers),
        executed=[each.tool_call_id for each in new if each.tool_call_id],
        executed_any=bool(new),
        skipped=[each.tool_call_id for each in answers if each.is_repeat],
    )
