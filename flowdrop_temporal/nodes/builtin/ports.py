"""What built-in nodes are declared with: kinds of port, the options of a pure node, and limits."""

from typing import Annotated, Any, TypeVar

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import Port

T = TypeVar("T")

Setting = Annotated[T, Port(connectable=False)]
"""A parameter that is set in config and cannot be wired."""

Hidden = Annotated[T, Port(exposed=False)]
"""A port that is there only once a node exposes it."""

MAX_ITEMS = 2_000_000
"""The most items in a list that a node generates."""

PURE_SECONDS = 30
"""The timeout of a pure node. Its limits keep it well under this."""


def setting(name: str) -> Port:
    """A setting whose name is not the Python argument's."""
    return Port(name, connectable=False)


def internal(name: str) -> Port:
    """A value that the engine supplies (CFG-8)."""
    return Port(name, connectable=False, configurable=False)


def pure(id: str, category: str, module: str = "flowdrop_node_processor") -> dict[str, Any]:
    """The `@node` options of a pure node, which Drupal's `module` ships under the same id."""
    executor = f"{module}:{id}"
    return {
        "id": id,
        "executor": executor,
        "category": category,
        "pure": True,
        "timeout": PURE_SECONDS,
    }


def must_fit(context: Context, size: int) -> None:
    """Refuse, before building it, an output that multiplies the size of its input."""
    if size > (limit := context.run.max_bytes):
        raise NodeError(too_large("its output", size, limit), code="value_too_large")
