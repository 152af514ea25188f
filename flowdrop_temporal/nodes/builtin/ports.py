"""What the built-in nodes have in common: kinds of port, limits, and reading loose values."""

import sys
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import Json, NotJsonError, loads, type_name
from flowdrop_temporal.expressions.php import numeric
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.contract import Port

T = TypeVar("T")

Setting = Annotated[T, Port(connectable=False)]
"""A parameter that is set in config and cannot be wired."""

Hidden = Annotated[T, Port(exposed=False)]
"""A port that is there only once a node exposes it."""

MAX_ITEMS = 2_000_000
"""In a list that a node makes up."""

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


def as_data(port: str, value: Json, kind: type[T]) -> T:
    """A list or an object: as itself, as JSON text, or as any of PHP's ways to leave it unset."""
    if (value := _decoded(value)) in (None, "", [], {}):
        return kind()
    if not isinstance(value, kind):
        message = f"{port} must be of type {type_name(kind())}, not {type_name(value)}"
        raise NodeError(message, code="validation")
    return value


def as_items(port: str, value: Json) -> list[Json]:
    """A list, or the members of an object, which to PHP is a list with names."""
    value = _decoded(value)
    return list(value.values()) if isinstance(value, dict) else as_data(port, value, list)


def _decoded(value: Json) -> Json:
    if isinstance(value, str):
        with suppress(NotJsonError):
            return loads(value.removeprefix("\ufeff"))
    return value


def as_number(place: str, value: Json) -> float:
    """A number, or text that spells one, as a form or a chat gives it."""
    if (number := numeric(value)) is None:
        raise NodeError(f"{place} must be a number, not {type_name(value)}", code="validation")
    if not abs(number) <= sys.float_info.max:
        raise NodeError(f"{place} is beyond ±1.8e308", code="limit_exceeded")
    return whole(number)


def whole(number: float) -> float:
    """`3` for `3.0`, which reads better in a template."""
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def must_fit(context: Context, size: int) -> None:
    """Refuse, before building it, an output that multiplies the size of its input."""
    if size > (limit := context.run.max_bytes):
        raise NodeError(too_large("its output", size, limit), code="value_too_large")
