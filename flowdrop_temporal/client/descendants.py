"""Finds the runs below a run that may ask a person something."""

from collections.abc import AsyncGenerator

from temporalio.client import Client

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.protocol.names import MAP_WORKFLOW, RUN_WORKFLOW


def asks_below(plan: Plan) -> bool:
    """Whether a sub-workflow can stop for a person, also at a tool that the plan lends to it."""
    tools = {tool.node for each in plan.tools.values() for tool in each}
    below = [node for child in plan.children.values() for node in child.nodes]
    return bool(below) and any(map(_asks, below + [k for k in plan.nodes if k.id in tools]))


def _asks(node: PlanNode) -> bool:
    is_prompt = node.executor.startswith(("flowdrop_interrupt:", "flowdrop_temporal:approval"))
    return is_prompt or node.gate != "skip" or node.hold


async def exists(run: Run) -> bool:
    try:
        await run.summary()
    except NotFoundError:
        return False
    return True


async def started_items(
    client: Client, map_id: str, *, follow: bool = False
) -> AsyncGenerator[str, None]:
    """The id of each run that a `map` has started. Raises `NotFoundError` if there is no such map.

    Only its history knows them, as an item has no run if it is done in a batch or kept in a rerun.
    """
    described = await rpc.describe(rpc.handle(client, map_id), (MAP_WORKFLOW,), "")
    following, timeout = described.raw_info.first_run_id, None if follow else rpc.TIMEOUT
    while following:
        execution, following = rpc.handle(client, map_id, following), ""
        with rpc.translated():
            events = execution.fetch_history_events(wait_new_event=follow, rpc_timeout=timeout)
            async for event in events:
                child = event.child_workflow_execution_started_event_attributes
                if child.workflow_type.name == RUN_WORKFLOW:
                    yield child.workflow_execution.workflow_id
                continued = event.workflow_execution_continued_as_new_event_attributes
                following = continued.new_execution_run_id  # which only a last event has
