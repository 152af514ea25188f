"""Every filter, function and test that a template can name."""

import random
from collections.abc import Callable
from typing import TypeAlias

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import (
    encodings,
    list_filters,
    operators,
    php,
    text_filters,
    twig_dates,
)
from flowdrop_temporal.expressions.errors import Fault, quote

FunctionTable: TypeAlias = dict[str, Callable[..., Json]]

_CONSTANTS: dict[str, Json] = {
    **encodings.JSON_FLAGS,
    "DATE_ATOM": r"Y-m-d\TH:i:sP",
    "DATE_RFC3339": r"Y-m-d\TH:i:sP",
    "DATE_RFC2822": "D, d M Y H:i:s O",
    "PHP_EOL": "\n",
}


def _empty(value: Json) -> bool:
    return not value and php.kind(value) != "number"


def _constant(name: Json) -> Json:
    if php.text(name) not in _CONSTANTS:
        raise Fault(f"there is no constant {quote(php.text(name))}")
    return _CONSTANTS[name]


def _cycle(values: Json, position: Json) -> Json:
    members = php.members(values)
    if not members:
        raise Fault("cycle needs a list that is not empty")
    if php.integer(position) < 0:
        raise Fault("cycle needs a position that is not negative")
    return members[php.integer(position) % len(members)]


def _random(values: Json = None, max: Json = None) -> Json:
    if max is None and isinstance(values, str | list | dict):
        options = values if isinstance(values, str) else php.members(values)
        return random.choice(options) if options else None
    top = 2**31 - 1 if values is None and max is None else php.integer(max)
    return random.randint(*sorted((php.integer(values), top)))


FILTERS: FunctionTable = {
    "abs": lambda value: abs(php.number(value)),
    "batch": list_filters.batch,
    "capitalize": text_filters.capitalize,
    "column": list_filters.column,
    "date": twig_dates.date_filter,
    "date_modify": twig_dates.date_modify,
    "default": lambda value, default="": default if _empty(value) else value,
    "e": encodings.escape_filter,
    "escape": encodings.escape_filter,
    "filter": list_filters.filter_,
    "find": list_filters.find,
    "first": list_filters.first,
    "format": text_filters.sprintf,
    "join": list_filters.join,
    "json_encode": encodings.json_encode,
    "keys": list_filters.keys,
    "last": list_filters.last,
    "length": list_filters.length,
    "lower": text_filters.lower,
    "map": list_filters.map_,
    "merge": list_filters.merge,
    "nl2br": text_filters.nl2br,
    "number_format": text_filters.number_format,
    "reduce": list_filters.reduce,
    "replace": text_filters.replace,
    "reverse": list_filters.reverse,
    "round": text_filters.round_number,
    "slice": list_filters.slice_,
    "sort": list_filters.sort,
    "spaceless": text_filters.spaceless,
    "split": text_filters.split,
    "striptags": text_filters.striptags,
    "title": text_filters.title,
    "trim": text_filters.trim,
    "upper": text_filters.upper,
    "url_encode": encodings.url_encode,
}

FUNCTIONS: FunctionTable = operators.FUNCTIONS | {
    "constant": _constant,
    "cycle": _cycle,
    "date": twig_dates.date_function,
    "random": _random,
    "range": operators.inclusive_range,
}

TESTS: FunctionTable = {
    "divisible by": lambda value, divisor: operators.remainder(value, divisor) == 0,
    "empty": _empty,
    "even": lambda value: php.integer(value) % 2 == 0,
    "iterable": lambda value: isinstance(value, list | dict),
    "mapping": lambda value: isinstance(value, dict),
    "none": lambda value: value is None,
    "null": lambda value: value is None,
    "odd": lambda value: php.integer(value) % 2 == 1,
    "same as": php.identical,
    "sequence": lambda value: isinstance(value, list),
}
