"""PHP 8's view of JSON values: which are true, how they print, convert and compare."""

import json
import math
import re
from collections.abc import Iterable
from datetime import datetime

from flowdrop_temporal.core.values import Json, type_name
from flowdrop_temporal.expressions.budget import measure, tick, time_checked
from flowdrop_temporal.expressions.errors import Fault, quote

_NUMBER = re.compile(r"\s*+([+-]?(?:\d++(\.\d*+)?|(\.\d++))([eE][+-]?\d++)?)\s*+", re.ASCII)
_INTEGER_KEY = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WORDS = {"true": True, "yes": True, "false": False, "no": False}


class Markup(str):
    """Text that Twig prints without escaping it."""

    __slots__ = ()


class Escaped(Markup):
    """Text that a filter has escaped, which makes it safe for that strategy and for HTML."""

    __slots__ = ("strategy",)
    strategy: str


class Date(str):
    """Twig's date object. Its text is ISO 8601 in UTC, so that dates compare as their texts do."""

    __slots__ = ("moment",)
    moment: datetime


def kind(value: Json) -> str:
    return "string" if isinstance(value, str) else type_name(value)


def truthy(value: Json) -> bool:
    return bool(value) and value != "0"


def to_text(value: Json) -> str:
    """How Twig prints a value: `true` is `1`, `false` and `null` are empty, a list is JSON."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return "1" if value else ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        digits, _, exponent = f"{value:.14G}".partition("E")
        if not exponent:
            return digits
        return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent):+}"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def text(value: Json) -> str:
    """`to_text` during an evaluation, where a collection may be too large to write out."""
    if isinstance(value, str):
        return value
    return to_text(measure(value) if isinstance(value, list | dict) else value)


def numeric(value: Json) -> int | float | None:
    """The number that a value is, or that a whole string spells."""
    if isinstance(value, str):
        match = _NUMBER.fullmatch(value)
        return _spelled(match) if match else None
    return value if type(value) in (int, float) else None


def number(value: Json) -> int | float:
    """An operand of arithmetic. As in PHP, `"3 apples"` is 3 and `"apples"` is an error."""
    if isinstance(value, float):
        return value
    if value is None or isinstance(value, int):
        return int(value or 0)
    if not isinstance(value, str):
        raise Fault(f"an {kind(value)} is not a number")
    if match := _NUMBER.match(value):
        return fit(_spelled(match))
    raise Fault(f"{quote(value)} is not a number")


def cast(value: Json) -> int | float:
    """PHP's `(float)`, for which text that is no number is 0."""
    return 0 if isinstance(value, str) and not _NUMBER.match(value) else number(value)


def integer(value: Json) -> int:
    return int(number(value))


def _spelled(match: re.Match[str]) -> int | float:
    whole = not any(match.groups()[1:]) and len(match[1]) <= 100
    return int(match[1]) if whole else float(match[1])


def fit(value: int | float) -> int | float:
    """An integer past 64 bits becomes a float, so numbers cannot grow without end."""
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else float(value)
    if not math.isfinite(value):
        raise Fault("a number is too large")
    return value


def key(value: Json) -> str:
    """A map's key. JSON has only string keys, so `1` and `"1"` are the same one, as in PHP."""
    if isinstance(value, list | dict):
        raise Fault(f"an {kind(value)} cannot be a key")
    return str(int(value)) if isinstance(value, int | float) else str(value or "")


def index(name: str) -> int | str:
    """A map's key as PHP has it: an integer if it spells one."""
    return int(name) if _INTEGER_KEY.fullmatch(name) else name


def pairs(value: Json) -> Iterable[tuple[int | str, Json]]:
    """The keys and members of a list or a map. Anything else has none."""
    if isinstance(value, dict):
        return zip(map(index, value), value.values(), strict=True)
    return enumerate(value if isinstance(value, list) else ())


def as_map(value: Json) -> dict[str, Json]:
    if isinstance(value, dict):
        return value
    return {str(at): member for at, member in time_checked(pairs(value))}


def extend(items: dict[str, Json], more: Json) -> dict[str, Json]:
    """Adds to a map. The members of a list get the next free numbers, and so replace nothing."""
    if isinstance(more, list):
        numbers = (at for at, _ in time_checked(pairs(items)) if isinstance(at, int))
        start = max(numbers, default=-1) + 1
        more = {str(at): member for at, member in time_checked(enumerate(more, start))}
    items.update(as_map(more))
    return items


def members(value: Json) -> list[Json]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def as_boolean(value: Json) -> bool | None:
    """The boolean that a value is, or that an author's word for one stands for."""
    if isinstance(value, str):
        return _WORDS.get(value.strip().lower())
    return value if isinstance(value, bool) else None


def is_word_for(left: Json, right: Json) -> bool:
    """Whether one value is a boolean and the other is that boolean, or a word for it."""
    has_boolean = isinstance(left, bool) or isinstance(right, bool)
    return has_boolean and as_boolean(left) is as_boolean(right)


def equals(left: Json, right: Json) -> bool:
    """PHP's `==`, except that "0420" does not equal "420", and "false" does not equal true."""
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    if isinstance(left, list | dict) and isinstance(right, list | dict):
        if len(left) != len(right):
            return False
        others = dict(pairs(right))
        return all(
            at in others and equals(each, others[at]) for at, each in time_checked(pairs(left))
        )
    if as_boolean(left) is not None and as_boolean(right) is not None:
        return is_word_for(left, right)
    return compare(left, right) == 0


def compare(left: Json, right: Json) -> int:
    """PHP's `<=>`, on which `<` and sorting rest. Texts that spell numbers go by their values."""
    if isinstance(left, bool) or isinstance(right, bool):
        return truthy(left) - truthy(right)
    if left is None or right is None:
        return bool(left) - bool(right)
    collections = isinstance(left, list | dict), isinstance(right, list | dict)
    if all(collections):
        return _compare_collections(left, right)
    if any(collections):
        return collections[0] - collections[1]
    if (a := numeric(left)) is not None and (b := numeric(right)) is not None:
        return (a > b) - (a < b)
    first, second = to_text(left), to_text(right)
    return (first > second) - (first < second)


def _compare_collections(left: Json, right: Json) -> int:
    if len(left) != len(right):
        return -1 if len(left) < len(right) else 1
    others = dict(pairs(right))
    for name, member in pairs(left):
        tick()
        if order := compare(member, others[name]) if name in others else 1:
            return order
    return 0


def identical(left: Json, right: Json) -> bool:
    """PHP's `===`."""
    tick()
    if isinstance(left, str) or isinstance(right, str):
        return bool(left == right)
    if type(left) is not type(right):
        return False
    if isinstance(left, dict):
        return list(left) == list(right) and all(map(identical, left.values(), right.values()))
    if isinstance(left, list):
        return len(left) == len(right) and all(map(identical, left, right))
    return bool(left == right)
