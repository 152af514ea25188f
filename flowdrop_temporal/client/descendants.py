"""Finds the runs below a run that may ask a person something."""

from collections.abc import AsyncIterator, Callable, Iterable

from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.graph.plan import Plan, PlanNode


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


async def items_of(
    map_id: str, run: Callable[[str], Run], indexes: Iterable[int]
) -> AsyncIterator[Run]:
    """The runs of these items of a `map`, as far as it has started them."""
    for index in indexes:
        if not await exists(item := run(f"{map_id}-{index}")):
            return
        yield item
