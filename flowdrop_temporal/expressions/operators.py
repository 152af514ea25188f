"""The operators that Twig and the expression language share, each with its precedence."""

import math
from collections.abc import Callable
from typing import TypeAlias

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions.budget import check_text, time_checked
from flowdrop_temporal.expressions.errors import Fault
from flowdrop_temporal.expressions.php import (
    compare,
    equals,
    fit,
    identical,
    integer,
    number,
    text,
    truthy,
)

MAX_RANGE_ITEMS = 1_000_000

Operators: TypeAlias = dict[str, tuple[int, Callable[..., Json]]]


def add(left: Json, right: Json) -> Json:
    if isinstance(left, dict) and isinstance(right, dict):
        return left | right | left
    if isinstance(left, list) and isinstance(right, list):
        return left + right[len(left) :]  # PHP's union keeps the first value of each key
    return fit(number(left) + number(right))


def divide(left: Json, right: Json) -> int | float:
    a, b = number(left), number(right)
    exact = isinstance(a, int) and isinstance(b, int) and a % b == 0
    return fit(a // b if exact else a / b)


def remainder(left: Json, right: Json) -> int:
    a, b = integer(left), integer(right)
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


def power(left: Json, right: Json) -> int | float:
    base, exponent = number(left), number(right)
    if base < 0 and exponent % 1:
        raise Fault(f"{text(base)} to the power of {text(exponent)} is not a number")
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    # A float overflows at once, where an integer power could take minutes.
    rough = math.pow(base, exponent)
    whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return fit(base**exponent if whole else rough)


def concatenate(*values: Json) -> str:
    pieces, length = [], 0
    for value in values:
        pieces.append(text(value))
        length += len(pieces[-1])
        check_text(length)
    return "".join(pieces)


def inclusive_range(low: Json, high: Json, step: Json = 1) -> list[Json]:
    """PHP's `range`: it includes both ends, and counts down if it must."""
    if all(isinstance(end, str) and len(end) == 1 for end in (low, high)) and number(step) % 1 == 0:
        return [chr(code) for code in inclusive_range(ord(low), ord(high), integer(step))]
    start, end, stride = number(low), number(high), abs(number(step))
    if not stride:
        raise Fault("the step of a range cannot be 0")
    count = math.floor(abs(end - start) / stride + 1e-9) + 1
    if count > MAX_RANGE_ITEMS:
        raise Fault(f"a range may have at most {MAX_RANGE_ITEMS:,} items")
    stride = stride if start <= end else -stride
    return [fit(start + at * stride) for at in time_checked(range(count))]


def matches(subject: Json, pattern: Json) -> bool:
    from flowdrop_temporal.expressions.regexes import search

    return search(text(pattern), text(subject))


def _extreme(sign: int) -> Callable[..., Json]:
    def extreme(*values: Json) -> Json:
        if len(values) == 1 and isinstance(values[0], list | dict):
            values = tuple(values[0].values() if isinstance(values[0], dict) else values[0])
        if not values:
            raise Fault("min and max need at least one value")
        best = values[0]
        for value in time_checked(values):
            if compare(value, best) == sign:
                best = value
        return best

    return extreme


FUNCTIONS: dict[str, Callable[..., Json]] = {"min": _extreme(-1), "max": _extreme(1)}

UNARY: Operators = {
    "not": (50, lambda a: not truthy(a)),
    "-": (500, lambda a: fit(-number(a))),
    "+": (500, number),
}

BINARY: Operators = {
    "xor": (12, lambda a, b: truthy(a) != truthy(b)),
    "==": (20, equals),
    "!=": (20, lambda a, b: not equals(a, b)),
    "===": (20, identical),
    "!==": (20, lambda a, b: not identical(a, b)),
    "<": (20, lambda a, b: compare(a, b) < 0),
    ">": (20, lambda a, b: compare(b, a) < 0),
    "<=": (20, lambda a, b: compare(a, b) <= 0),
    ">=": (20, lambda a, b: compare(b, a) <= 0),
    "starts with": (20, lambda a, b: text(a).startswith(text(b))),
    "ends with": (20, lambda a, b: text(a).endswith(text(b))),
    "matches": (20, matches),
    "..": (25, inclusive_range),
    "+": (30, add),
    "-": (30, lambda a, b: fit(number(a) - number(b))),
    "~": (40, concatenate),
    "*": (60, lambda a, b: fit(number(a) * number(b))),
    "/": (60, divide),
    "%": (60, remainder),
    "**": (200, power),
}
