"""The condition of a filter: the expression language, with operators that are safe on a table.

To PHP, `null < 5`, `"n/a" > 5` and `"1,200" < 5` are all true, and `null == 0`. Here a cell is
compared by what it means in its column, and an empty one is neither more nor less than anything.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from time import thread_time
from typing import ClassVar

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, equal
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.budget import limited, time_checked
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.expression_language import Grammar, compile_expression
from flowdrop_temporal.expressions.operators import Operators
from flowdrop_temporal.expressions.terms import Evaluator
from flowdrop_temporal.expressions.tokens import Token, tokenize
from flowdrop_temporal.nodes.dataframes.columns import Column, Meaning, is_blank
from flowdrop_temporal.nodes.dataframes.dates import iso_date, may_be_date
from flowdrop_temporal.nodes.dataframes.frames import Frame, spelt

MAX_CPU_SECONDS = 60
ROW = "row"

_WHOLE_ROW = {"empty": True, "not empty": False}  # FlowDrop's own two conditions


class _Cell(str):
    """A cell's text. Its column is read only if an operator asks what the text means."""

    __slots__ = ("at", "column")
    column: Column
    at: int


class _YesOrNo(str):
    """A cell of a column of such words. It stays text for `contains`, as `NO` is also Norway."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return bool(php.as_boolean(self))


def _plain(value: Json) -> Json:
    return bool(value) if isinstance(value, _YesOrNo) else value


def _meaning(value: Json) -> Meaning:
    if isinstance(value := _plain(value), _Cell):
        return value.column.meanings.get(value.at)
    if (number := php.numeric(value)) is not None:
        return Decimal(str(number))
    return None if is_blank(value) else spelt(value)


def _equals(left: Json, right: Json) -> bool:
    left, right = _plain(left), _plain(right)
    if is_blank(left) or is_blank(right):
        return is_blank(left) and is_blank(right)
    if isinstance(left, str) and isinstance(right, str):
        if may_be_date(left) and may_be_date(right) and left != right:
            with suppress(Fault):
                return _ordering(operator.eq)(left, right)
        return left.strip() == right.strip()
    if isinstance(left, list | dict) or isinstance(right, list | dict):
        return equal(left, right)
    first, second = (int(each) if isinstance(each, bool) else each for each in (left, right))
    return php.is_word_for(left, right) or _meaning(first) == _meaning(second)


def _among(value: Json, collection: Json) -> bool:
    if not isinstance(collection, list | dict | None):
        raise Fault('"in" needs a list or a map on its right; for text, use "contains"')
    return any(_equals(value, member) for member in time_checked(php.members(collection)))


def _contains(whole: Json, part: Json) -> bool:
    return _among(part, whole) if isinstance(whole, list) else spelt(part) in spelt(whole)


def _ordering(holds: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    def compare(left: Json, right: Json) -> bool:
        pair: list[Json] = [_meaning(left), _meaning(right)]
        if None in pair:
            return False
        if any(isinstance(each, datetime) for each in pair):
            return holds(*(each if isinstance(each, datetime) else _date(each) for each in pair))
        if type(pair[0]) is not type(pair[1]):
            text, number = pair if isinstance(pair[0], str) else reversed(pair)
            raise Fault(f"{quote(text)} is not a number, and so not more or less than {number}")
        return holds(*(each.casefold() if isinstance(each, str) else each for each in pair))

    return compare


def _date(meaning: Meaning) -> datetime:
    try:
        return iso_date(str(meaning))
    except ValueError:
        raise Fault(f"{quote(str(meaning))} is not a date such as 2031-01-31") from None


def _arithmetic(calculate: Callable[..., Json]) -> Callable[..., Json]:
    """Calculate in decimal, so that `0.1 * 3 == 0.3`. With an empty cell there is no result."""

    def apply(*operands: Json) -> Json:
        numbers = list(map(_meaning, operands))
        for operand, number in zip(operands, numbers, strict=True):
            if not isinstance(number, Decimal | None):
                raise Fault(f"{quote(spelt(operand))} is not a number")
        if None in numbers:
            return None
        try:
            exact = calculate(*numbers)
        except (ArithmeticError, TypeError):
            raise Fault("it divides by zero, or has no result that is a number") from None
        rough = php.fit(float(exact))
        return int(exact) if exact == exact.to_integral_value() else rough

    return apply


def _with(table: Operators, replaced: Mapping[str, Callable[..., Json]]) -> Operators:
    return table | {name: (table[name][0], function) for name, function in replaced.items()}


_ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SUMS |= {"%": operator.mod, "**": operator.pow}


class _RowGrammar(Grammar):
    functions: ClassVar = {"min": _arithmetic(min), "max": _arithmetic(max)}
    unary: ClassVar = _with(
        Grammar.unary, {"-": _arithmetic(operator.neg), "+": _arithmetic(operator.pos)}
    )
    binary: ClassVar = _with(
        Grammar.binary,
        {name: _ordering(each) for name, each in _ORDERS.items()}
        | {name: _arithmetic(each) for name, each in _SUMS.items()}
        | {"==": _equals, "!=": lambda a, b: not _equals(a, b), "contains": _contains}
        | {"in": _among, "not in": lambda a, b: not _among(a, b)},
    )


def compiled(condition: str) -> Evaluator | None:
    """Raises `ExpressionError`. A blank condition, and FlowDrop's own two, need no compiling."""
    if condition.strip() in ("", *_WHOLE_ROW):
        return None
    with limited("the condition failed to compile", condition):
        return compile_expression(condition, _RowGrammar)


def needed_columns(condition: str) -> list[str]:
    """The columns that a condition reads, but for those that it gives a fallback with `??`."""
    if not compiled(condition):
        return []
    with limited("the condition failed to compile", condition):
        grammar = _RowGrammar(tokenize(condition, twig=False))
        grammar.expression()
    variables = (each.value for each in grammar.required if each.value != ROW)
    return [*variables, *_members_of_row(grammar.tokens)]


def matching(frame: Frame, columns: Mapping[str, Column], condition: str) -> Iterator[int]:
    """The places of the rows for which the condition holds."""
    if not (holds := compiled(condition)):
        wanted = _WHOLE_ROW.get(condition.strip())
        for at, row in enumerate(frame.rows):
            if wanted in (None, all(map(is_blank, row.values()))):
                yield at
        return
    with limited("the condition failed to compile", condition):
        words = {token.value for token in tokenize(condition, twig=False)}
    used = [columns[name] for name in columns.keys() & words]
    deadline = thread_time() + MAX_CPU_SECONDS
    for at in range(len(frame.rows)):
        cells = {column.name: _value(column, at) for column in used}
        with limited(f"the condition failed in row {at + 1}", condition):
            is_kept = php.truthy(holds({ROW: cells} | cells))
        if is_kept:
            yield at
        if thread_time() > deadline:
            message = f"the condition takes more than {MAX_CPU_SECONDS} s of CPU time"
            raise NodeError(message, code="limit_exceeded")


def _members_of_row(tokens: list[Token]) -> Iterator[str]:
    for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if (first.kind, first.value) == ("name", ROW) and second.value in ("[", "."):
            yield third.value


def _value(column: Column, at: int) -> Json:
    if not isinstance(cell := column.cells.get(at), str):
        return cell
    if column.is_boolean:
        return _YesOrNo(cell.strip())
    made = _Cell(cell.strip())
    made.column, made.at = column, at
    return made
