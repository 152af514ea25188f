"""Whether a node of one plan stands for a node of another, and whether it does the same."""

from flowdrop_temporal.core.values import NodeConfig, equal
from flowdrop_temporal.graph.plan import PlanNode


def is_same_type(old: PlanNode, new: PlanNode) -> bool:
    """The type of a node that starts a sub-workflow includes which workflow that is."""
    return _type(old) == _type(new)


def has_same_settings(old: PlanNode, new: PlanNode) -> bool:
    """Whether the two would do, and ask, the same with the same inputs.

    A label, the retries and the edges that leave the node do not count.
    """
    return (
        is_same_type(old, new)
        and old.gate == new.gate
        and _agree(old.settings, new.settings)
        and _agree(old.asking, new.asking)
    )


def _type(node: PlanNode) -> tuple[str, str, str | None]:
    return node.type, node.executor, node.child.workflow_id if node.child else None


def _agree(old: NodeConfig, new: NodeConfig) -> bool:
    """A setting that only one side has counts unless it is empty, as a new release's default is."""
    return all(
        equal(old[name], new[name]) if name in old and name in new else not value
        for name, value in (old | new).items()
    )
