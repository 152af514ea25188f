"""Nodes that work on lists of records, on numbers and on dates."""

import operator
import statistics
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from functools import reduce
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, identity
from flowdrop_temporal.expressions import parse_date, php_date, to_text
from flowdrop_temporal.expressions.dates import zone_named
from flowdrop_temporal.expressions.php import is_word_for, numeric
from flowdrop_temporal.nodes.builtin.loose_values import as_items, as_number
from flowdrop_temporal.nodes.builtin.ports import Setting, pure
from flowdrop_temporal.nodes.decorator import node

_EXACT = Context(prec=400, rounding=ROUND_HALF_UP, traps=[])
"""A decimal context with enough digits for the largest float at the most decimal places."""

_ARITHMETIC: dict[str, Callable[[list[Decimal]], Decimal]] = {
    "add": lambda numbers: sum(numbers, Decimal()),
    "subtract": lambda numbers: reduce(operator.sub, numbers),
    "multiply": lambda numbers: reduce(operator.mul, numbers),
    "divide": lambda numbers: reduce(operator.truediv, numbers),
    "power": lambda numbers: numbers[0] ** numbers[1] if numbers[1] else Decimal(1),
    "sqrt": lambda numbers: numbers[0].sqrt(),
    "average": lambda numbers: sum(numbers, Decimal()) / len(numbers),
    "min": min,
    "max": max,
    "median": statistics.median,
    "mode": statistics.mode,
}
_OPERANDS = {"power": 2, "sqrt": 1}


class CalculatorOutputs(TypedDict):
    result: float
    operation: str
    values: list[float]
    precision: int


@node(**pure("calculator", "tools"))
def calculator(
    values: Json = None,
    operation: Annotated[str, Field(json_schema_extra={"enum": [*_ARITHMETIC]})] = "add",
    precision: Annotated[int, Field(ge=0, le=20)] = 2,
) -> CalculatorOutputs:
    """Does arithmetic on a list of numbers, and rounds to `precision` places, halves up."""
    listed = [values] if numeric(values) is not None else as_items("values", values)
    numbers = [as_number(f"values.{at}", value) for at, value in enumerate(listed)]
    if len(numbers) != _OPERANDS.get(operation, len(numbers)):
        message = f"values has {len(numbers)} numbers, and {operation} takes {_OPERANDS[operation]}"
        raise NodeError(message, code="validation")
    if not numbers and operation != "add":
        raise NodeError(f"values is empty, and {operation} needs a number", code="validation")
    result = _calculate(operation, numbers, precision)
    return CalculatorOutputs(
        result=result, operation=operation, values=numbers, precision=precision
    )


def _calculate(operation: str, numbers: list[float], places: int) -> float:
    """Calculate in exact decimals, so that 1.005 rounds to 1.01, as in PHP."""
    if operation == "divide" and 0 in numbers[1:]:
        raise NodeError("it divides by zero", code="arithmetic_error")
    with localcontext(_EXACT):
        exact = _ARITHMETIC[operation]([Decimal(str(number)) for number in numbers])
        if exact.is_nan():
            raise NodeError(f"the {operation} is not a real number", code="arithmetic_error")
        as_number("the result", float(exact))
        rounded = round(exact, places)
    return int(rounded) if rounded == int(rounded) else float(rounded)


def _rank(value: Json) -> tuple[int, Json]:
    """A key that orders null first, then numbers (also those in text), then all else as text."""
    if (number := numeric(value)) is not None:
        return 1, number
    return (0, 0) if value is None else (2, _spelled(value))


def _sort_key(value: Json) -> tuple[int, Json, str]:
    """The sort key. Texts that spell the same number, such as "0420" and "420", sort as text."""
    return *_rank(value), value if isinstance(value, str) else ""


def _spelled(value: Json) -> str:
    """The value as an author would type it into a setting."""
    return str(value).lower() if isinstance(value, bool) else to_text(value)


def _equals(found: Json, wanted: Json) -> bool:
    """Two texts are equal only as text. A number also equals the text that spells it."""
    found, wanted = ("" if each is None else each for each in (found, wanted))
    if isinstance(found, str) and isinstance(wanted, str):
        return found == wanted
    return is_word_for(found, wanted) or _rank(found) == _rank(wanted)


def _contains(found: Json, wanted: Json) -> bool:
    if isinstance(found, list):
        return any(_equals(member, wanted) for member in found)
    return is_word_for(found, wanted) or _spelled(wanted) in _spelled(found)


def _is_less(left: Json, right: Json) -> bool:
    """Whether `left` is less and of the same kind: `"n/a"` is neither more nor less than 5."""
    first, second = _rank(left), _rank(right)
    return first[0] == second[0] and first < second


_CONDITIONS: dict[str, Callable[[Json, Json], bool]] = {
    "equals": _equals,
    "not_equals": lambda found, wanted: not _equals(found, wanted),
    "contains": _contains,
    "starts_with": lambda found, wanted: _spelled(found).startswith(_spelled(wanted)),
    "ends_with": lambda found, wanted: _spelled(found).endswith(_spelled(wanted)),
    "greater_than": lambda found, wanted: _is_less(wanted, found),
    "less_than": _is_less,
}


class DataOperationsOutputs(TypedDict):
    result: Json
    operation: str
    input_count: int
    output_count: int


@node(**pure("data_operations", "data"))
def data_operations(
    data: Json = None,
    operation: Setting[
        Literal["filter", "sort", "group", "map", "reduce", "unique", "merge", "slice"]
    ] = "filter",
    key: Setting[str | None] = "",
    value: Setting[Json] = "",
    condition: Setting[
        Annotated[str, Field(json_schema_extra={"enum": [*_CONDITIONS]})]
    ] = "equals",
) -> DataOperationsOutputs:
    """Filters, sorts, groups, maps, sums, deduplicates, merges or slices a list.

    `key` is the dotted path of the field to go by; without one, the item itself counts. `value` is
    what `filter` compares with, `desc` to reverse a `sort`, or `offset,length` for `slice`.
    """
    items = as_items("data", data)
    fields = [_field(item, key) for item in items]
    pairs = list(zip(fields, items, strict=True))
    result: Json
    match operation:
        case "filter":
            result = [item for field, item in pairs if _CONDITIONS[condition](field, value)]
        case "sort":
            pairs.sort(
                key=lambda pair: _sort_key(pair[0]), reverse=to_text(value).lower() == "desc"
            )
            result = [item for _, item in pairs]
        case "group":
            result = {}
            for field, item in pairs:
                result.setdefault(_spelled(field), []).append(item)
        case "map":
            result = fields
        case "reduce":
            addends = [as_number(f"data.{at}", field or 0) for at, field in enumerate(fields)]
            result = _calculate("add", addends, places=20)
        case "unique":
            firsts: dict[object, Json] = {}
            for field, item in pairs:
                firsts.setdefault(identity(field), item)
            result = list(firsts.values())
        case "merge":
            result = _merged(fields)
        case "slice":
            result = _sliced(items, to_text(value))
    count = len(result) if isinstance(result, list | dict) else 1
    return DataOperationsOutputs(
        result=result, operation=operation, input_count=len(items), output_count=count
    )


def _field(item: Json, key: str | None) -> Json:
    while key:
        if isinstance(item, list):
            item = {str(at): member for at, member in enumerate(item)}
        if not isinstance(item, dict):
            return None
        name, _, key = (key, "", "") if key in item else key.partition(".")
        item = item.get(name)
    return item


def _merged(parts: list[Json]) -> Json:
    """Objects become one object, in which the later member wins. Anything else, one list."""
    parts = [part for part in parts if part not in (None, [], {})]
    if parts and all(isinstance(part, dict) for part in parts):
        return {name: member for part in parts for name, member in part.items()}
    return [member for part in parts for member in (part if isinstance(part, list) else [part])]


def _sliced(items: list[Json], bounds: str) -> list[Json]:
    """As PHP's `array_slice`: a negative offset or length counts from the end."""
    offset, _, length = bounds.strip("[] ").partition(",")
    try:
        return items[int(offset or 0) :][: int(length) if length else None]
    except ValueError:
        message = "value must be an offset, or an offset and a length, such as 0,10"
        raise NodeError(message, code="validation") from None


class DateTimeOutputs(TypedDict):
    datetime: str
    timestamp: int
    iso: str
    format: str
    timezone: str
    operation: str


@node(**pure("date_time", "tools"), label="Date and time")
def date_time(
    datetime: Json = None,
    operation: Setting[Literal["current", "format", "parse"]] = "current",
    format: Setting[str] = "Y-m-d H:i:s",
    timezone: Setting[str] = "UTC",
) -> DateTimeOutputs:
    """Gives the time in a PHP date format: that of `datetime` if one arrives, or else now."""
    if (zone := zone_named(timezone)) is None:
        message = f"there is no timezone {timezone!r}: use one like Europe/Paris"
        raise NodeError(message, code="validation")
    if not to_text(datetime).strip() and operation != "current":
        raise NodeError(f"datetime is empty, so there is nothing to {operation}", code="validation")
    moment = parse_date(datetime, zone)
    return DateTimeOutputs(
        datetime=php_date(format, moment),
        timestamp=int(php_date("U", moment)),
        iso=php_date("c", moment),
        format=format,
        timezone=timezone,
        operation=operation,
    )
