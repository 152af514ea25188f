"""What the built-in nodes' declarations have in common."""

from typing import Annotated, Any, TypeVar

from flowdrop_temporal.nodes.contract import Port

T = TypeVar("T")

Setting = Annotated[T, Port(connectable=False)]
"""A parameter that is set in config and cannot be wired."""

Hidden = Annotated[T, Port(exposed=False)]
"""A port that is there only once a node exposes it."""

MAX_WAIT = 10 * 365 * 24 * 3600
"""Seconds that a timer or a deadline may be off."""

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
