"""Reads lists, objects and numbers from values as forms, chats and PHP send them."""

import sys
from contextlib import suppress
from typing import TypeVar

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, NotJsonError, loads, type_name
from flowdrop_temporal.expressions.php import numeric

T = TypeVar("T")


def as_data(port: str, value: Json, kind: type[T]) -> T:
    """Read a list or an object, also from JSON text or from any of PHP's empty values."""
    if (value := decoded(value)) in (None, "", [], {}):
        return kind()
    if not isinstance(value, kind):
        message = f"{port} must be of type {type_name(kind())}, not {type_name(value)}"
        raise NodeError(message, code="validation")
    return value


def as_items(port: str, value: Json) -> list[Json]:
    """A list, or the members of an object, which to PHP is a list with names."""
    value = decoded(value)
    return list(value.values()) if isinstance(value, dict) else as_data(port, value, list)


def decoded(value: Json) -> Json:
    """The value that JSON text stands for. Any other value is left as it is."""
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
    """Turn `3.0` into `3`, which reads better in a template."""
    return int(number) if abs(number) < 2**53 and number == int(number) else number
