"""JSONPath (RFC 9535) by python-jsonpath, made to keep to the budget.

The library makes a match object for each node that a query visits. Every query here, also one
inside a filter, starts from a `_Node`, whose children tick the budget as they are made.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError, JSONPathMatch, NodeList
from jsonpath.filter import BaseExpression, FilterQuery, RegexLiteral, RelativeFilterQuery
from jsonpath.function_extensions import ExpressionType, FilterFunction
from jsonpath.parse import Parser
from jsonpath.selectors import (
    Filter,
    FilterContext,
    KeysFilter,
    KeysSelector,
    SliceSelector,
    WildcardSelector,
)
from jsonpath.stream import TokenStream
from jsonpath.token import TOKEN_RE_FLAGS

from flowdrop_temporal.expressions.budget import MAX_ITEMS, check_items, measure, tick
from flowdrop_temporal.expressions.errors import Fault
from flowdrop_temporal.expressions.patterns import compile_with, found
from flowdrop_temporal.patterns import Pattern
from flowdrop_temporal.values import Json

MAX_QUERY_CHARS = 10_000

_MANY = (WildcardSelector, SliceSelector, Filter, KeysSelector, KeysFilter)


class _Node(JSONPathMatch):
    """A match that keeps no path and no family, which would cost memory and are never read."""

    __slots__ = ()
    parts = ()
    path = ""

    def __init__(self, obj: object, root: Json, **_: object) -> None:
        tick()
        self.obj = obj
        self.root = root

    def new_child(self, obj: object, key: int | str) -> "_Node":
        return _Node(obj, self.root)

    def add_child(self, *children: JSONPathMatch) -> None:
        pass

    def filter_context(self) -> Json:
        # The library hands this on to the queries inside a filter, which need the root too.
        return {"root": self.root}


class _Path(JSONPath):
    def finditer(self, data: Json, *, filter_context: Json = None) -> Iterable[JSONPathMatch]:
        root = filter_context["root"] if filter_context else data
        nodes: Iterable[JSONPathMatch] = [_Node(data, root)]
        for segment in self.segments:
            nodes = segment.resolve(nodes)
        return nodes


class _RelativeQuery(RelativeFilterQuery):
    """The library's `@` is a bare value for a scalar, on which `count(@)` and `value(@)` crash."""

    def evaluate(self, context: FilterContext) -> NodeList:
        current: Json = context.current
        return NodeList(self.path.finditer(current, filter_context=context.extra_context))


class _Parser(Parser):
    def parse_absolute_query(self, stream: TokenStream) -> BaseExpression:
        return self._budgeted(super().parse_absolute_query(stream))

    def parse_relative_query(self, stream: TokenStream) -> BaseExpression:
        return _RelativeQuery(self._budgeted(super().parse_relative_query(stream)).path)

    def parse_filter_context_path(self, stream: TokenStream) -> BaseExpression:
        raise Fault("a query in a filter starts with @ or $", stream.current().index)

    def parse_regex(self, stream: TokenStream) -> BaseExpression:
        pattern = stream.next().value
        letters = stream.next().value if stream.current().kind == TOKEN_RE_FLAGS else ""
        compiled: Any = compile_with(pattern, letters)
        return RegexLiteral(value=compiled)

    def _budgeted(self, query: BaseExpression) -> FilterQuery:
        assert isinstance(query, FilterQuery)
        query.path = _Path(env=self.env, segments=query.path.segments)
        return query


class _PatternTest(FilterFunction):
    arg_types = (ExpressionType.VALUE, ExpressionType.VALUE)
    return_type = ExpressionType.LOGICAL

    def __init__(self, method: Literal["fullmatch", "search"]) -> None:
        self.method = method

    def __call__(self, value: object, pattern: object) -> bool:
        if not (isinstance(value, str) and isinstance(pattern, str)):
            return False
        return found(compile_with(pattern), value, self.method)


class _Environment(JSONPathEnvironment):
    parser_class = _Parser

    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions["match"] = _PatternTest("fullmatch")
        self.function_extensions["search"] = _PatternTest("search")

    def getitem(self, obj: Json, key: Json) -> Json:
        return [] if isinstance(obj, str) else obj[key]  # RFC 9535: a string has no slices

    def is_truthy(self, obj: object) -> bool:
        tick()
        return super().is_truthy(obj)

    def compare(self, left: Json, operator: str, right: Json) -> bool:
        tick()
        if operator == "=~":
            is_test = isinstance(left, str) and isinstance(right, Pattern)
            return is_test and found(right, left, "search")
        try:
            return super().compare(left, operator, right)
        except TypeError:  # `1 in "abc"`: values that cannot be compared do not match
            return False


_ENVIRONMENT = _Environment()


@dataclass(frozen=True)
class Query:
    path: _Path
    selects_many: bool

    def find(self, data: Json) -> list[Json]:
        try:
            values = [node.obj for node in islice(self.path.finditer(data), MAX_ITEMS + 1)]
        except JSONPathError as error:
            raise _fault(error) from None
        check_items(len(values))
        # Several matches can repeat or contain each other, and so outgrow the data.
        return measure(values) if len(values) > 1 else values


def compile_query(source: str) -> Query:
    if len(source) > MAX_QUERY_CHARS:
        raise Fault(f"a query may have at most {MAX_QUERY_CHARS:,} characters")
    try:
        path = _ENVIRONMENT.compile(source)
    except JSONPathError as error:
        raise _fault(error, len(source)) from None
    except (ValueError, OverflowError):
        raise Fault("a number or an escape in it is malformed") from None
    if not isinstance(path, JSONPath):
        raise Fault("queries cannot be joined with | or &")
    many = any(isinstance(s, _MANY) for segment in path.segments for s in segment.selectors)
    return Query(_Path(env=_ENVIRONMENT, segments=path.segments), many)


def _fault(error: JSONPathError, end: int | None = None) -> Fault:
    known = error.token is not None and error.token.index >= 0
    return Fault(str(error.message)[:200], error.token.index if error.token and known else end)
