"""Twig's filters for lists and maps. A list stays a list, renumbered; a map keeps its keys."""

import math
from collections.abc import Callable, Iterable
from functools import cmp_to_key
from itertools import islice
from typing import TypeAlias

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.budget import check_items, check_text, hold, tick, time_checked
from flowdrop_temporal.expressions.errors import Fault
from flowdrop_temporal.expressions.terms import MISSING, lookup

Arrow: TypeAlias = Callable[..., Json]
Pairs: TypeAlias = Iterable[tuple[int | str, Json]]


def _collection(value: Json, name: str) -> Json:
    """A missing variable counts as an empty list, as it renders as empty text (LANG-7)."""
    if not isinstance(value, list | dict | None):
        raise Fault(f"{name} needs a list or a map, not a {php.kind(value)}")
    return [] if value is None else value


def _same_kind_as(original: Json, pairs: Pairs) -> Json:
    """Build a map or a list from the pairs, whichever `original` is."""
    if isinstance(original, dict):
        return {str(key): member for key, member in pairs}
    return [member for _, member in pairs]


def _ordered(value: Json) -> Json:
    return php.members(value) if isinstance(value, list | dict) else php.text(value)


def length(value: Json) -> int:
    return len(value if isinstance(value, list | dict) else php.text(value))


def first(value: Json) -> Json:
    return _at(_ordered(value), 0)


def last(value: Json) -> Json:
    return _at(_ordered(value), -1)


def _at(items: Json, at: int) -> Json:
    if items:
        return items[at]
    return "" if isinstance(items, str) else False  # as PHP's `current` of an empty array


def keys(value: Json) -> list[int | str]:
    return [key for key, _ in time_checked(php.pairs(value))]


def join(value: Json, glue: Json = "", and_: Json = None) -> str:
    pieces = [
        member if isinstance(member, str) else hold(php.text(member))
        for member in php.members(value)
    ]
    separator = php.text(glue)
    check_text(sum(map(len, pieces)) + len(separator) * (len(pieces) - 1))
    if and_ is None or len(pieces) < 2:
        return separator.join(pieces)
    return separator.join(pieces[:-1]) + php.text(and_) + pieces[-1]


def merge(value: Json, other: Json) -> Json:
    left, right = _collection(value, "merge"), _collection(other, "merge")
    if isinstance(left, list) and isinstance(right, list):
        return left + right
    return php.extend(dict(php.as_map(left)), right)


def reverse(value: Json) -> Json:
    return dict(reversed(value.items())) if isinstance(value, dict) else _ordered(value)[::-1]


def slice_(value: Json, start: Json, length: Json = None) -> Json:
    items = list(value.items()) if isinstance(value, dict) else _ordered(value)
    begin = php.integer(start)
    begin = max(len(items) + begin, 0) if begin < 0 else begin
    count = len(items) if length is None else php.integer(length)
    part = items[begin : count if count < 0 else begin + count]
    return dict(part) if isinstance(value, dict) else part


def sort(value: Json, arrow: Arrow | None = None) -> Json:
    items = _collection(value, "sort")
    if arrow is None and isinstance(items, list) and _sorts_natively(items):
        return sorted(items)

    def order(left: tuple[Json, Json], right: tuple[Json, Json]) -> int:
        tick()
        comparison = (arrow or php.compare)(left[1], right[1])
        if comparison is False and arrow:  # PHP also takes `a > b` for a comparison
            return -php.truthy(arrow(right[1], left[1]))
        amount = php.number(comparison)
        return (amount > 0) - (amount < 0)

    return _same_kind_as(items, sorted(php.pairs(items), key=cmp_to_key(order)))


def _sorts_natively(items: list[Json]) -> bool:
    """Whether Python's much quicker sort gives PHP's order. That sort cannot be interrupted, so
    only a list of limited size qualifies.
    """
    if len(items) > 1_000_000:
        return False
    if set(map(type, items)) <= {int, float}:
        return True
    words = all(isinstance(item, str) and php.numeric(item) is None for item in time_checked(items))
    return words and sum(map(len, items)) <= 2**24


def column(value: Json, name: Json, index: Json = None) -> Json:
    rows = php.members(_collection(value, "column"))
    cells = [
        (row, cell) for row in time_checked(rows) if (cell := lookup(row, name)) is not MISSING
    ]
    if index is None:
        return [cell for _, cell in cells]
    labelled = ((lookup(row, index), cell) for row, cell in time_checked(cells))
    return {php.key(label): cell for label, cell in labelled if label is not MISSING}


def batch(value: Json, size: Json, fill: Json = None) -> list[Json]:
    pairs, count = iter(php.pairs(_collection(value, "batch"))), math.ceil(php.number(size))
    if count < 1:
        raise Fault("the size of a batch is at least 1")
    batches = []
    while part := _same_kind_as(value, islice(pairs, count)):
        batches.append(hold(part))
    if batches and fill is not None:
        check_items(count)
        batches[-1] = hold(merge(batches[-1], [fill] * (count - len(batches[-1]))))
    return batches


def filter_(value: Json, arrow: Arrow) -> Json:
    pairs = php.pairs(_collection(value, "filter"))
    return _same_kind_as(value, (pair for pair in pairs if php.truthy(arrow(pair[1], pair[0]))))


def map_(value: Json, arrow: Arrow) -> Json:
    pairs = php.pairs(_collection(value, "map"))
    return _same_kind_as(value, ((key, arrow(member, key)) for key, member in pairs))


def find(value: Json, arrow: Arrow) -> Json:
    pairs = php.pairs(_collection(value, "find"))
    return next((member for key, member in pairs if php.truthy(arrow(member, key))), None)


def reduce(value: Json, arrow: Arrow, initial: Json = None) -> Json:
    for key, member in php.pairs(_collection(value, "reduce")):
        initial = arrow(initial, member, key)
    return initial
