"""JSONPath (RFC 9535) by python-jsonpath, made to keep to the budget.

The library makes a match object for each node that a query visits. Every query here, also one
inside a filter, starts from a `_Match`, whose children tick the budget as they are made.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NoReturn

from jsonpath import JSONPath, JSONPathEnvironment, JSONPathError, JSONPathMatch, NodeList
from jsonpath import token as kinds
from jsonpath.filter import (
    BaseExpression,
    FilterQuery,
    IntegerLiteral,
    RegexLiteral,
    RelativeFilterQuery,
)
from jsonpath.function_extensions import ExpressionType, FilterFunction
from jsonpath.lex import Lexer
from jsonpath.parse import Parser
from jsonpath.selectors import (
    Filter,
    FilterContext,
    IndexSelector,
    JSONPathSelector,
    KeysFilter,
    KeysSelector,
    SliceSelector,
    WildcardSelector,
)
from jsonpath.stream import TokenStream
from jsonpath.token import Token
from jsonpath.unescape import unescape_string

from flowdrop_temporal.core.bounded_regex import Pattern
from flowdrop_temporal.core.values import Json, equal
from flowdrop_temporal.expressions.budget import MAX_ITEMS, check_items, measure, tick, time_checked
from flowdrop_temporal.expressions.errors import Fault, quote
from flowdrop_temporal.expressions.regexes import compile_with_flags, is_found

MAX_QUERY_CHARS = 10_000

_MANY = (WildcardSelector, SliceSelector, Filter, KeysSelector, KeysFilter)
_QUOTES = {kinds.TOKEN_DOUBLE_QUOTE_STRING: '"', kinds.TOKEN_SINGLE_QUOTE_STRING: "'"}
_SPELLINGS = {
    kinds.TOKEN_TRUE: "true",
    kinds.TOKEN_FALSE: "false",
    kinds.TOKEN_NIL: "null",
    kinds.TOKEN_LG: "!=",
}
_PATTERN_PART = re.compile(r"(?s)\\.|\[\^?\]?(?:[^\]\\]|\\.)*+\]?|\.")
_DOT_ALL = re.compile(r"\(\?[a-zA-Z]*s")


class _Match(JSONPathMatch):
    """A match without its path, parent and children, which would cost memory and are never read."""

    __slots__ = ()
    parts = ()
    path = ""

    def __init__(self, obj: object, root: Json, **_: object) -> None:
        tick()
        self.obj = obj
        self.root = root

    def new_child(self, obj: object, key: int | str) -> "_Match":
        return _Match(obj, self.root)

    def add_child(self, *children: JSONPathMatch) -> None:
        pass

    def filter_context(self) -> Json:
        # The library hands this on to the queries inside a filter, which need the root too.
        return {"root": self.root}


class _Path(JSONPath):
    """A query that starts from a `_Match`, so that each step counts against the budget."""

    def finditer(self, data: Json, *, filter_context: Json = None) -> Iterable[JSONPathMatch]:
        root = filter_context["root"] if filter_context else data
        nodes: Iterable[JSONPathMatch] = [_Match(data, root)]
        for segment in self.segments:
            nodes = segment.resolve(nodes)
        return nodes


class _RelativeQuery(RelativeFilterQuery):
    """The library's `@` is a bare value for a scalar, on which `count(@)` and `value(@)` crash."""

    def evaluate(self, context: FilterContext) -> NodeList:
        current: Json = context.current
        return NodeList(self.path.finditer(current, filter_context=context.extra_context))


class _Lexer(Lexer):
    """Refuses the spellings that the library takes beyond RFC 9535, and may misread."""

    # The library's own pattern ends a name at most characters beyond U+10FF, such as Chinese.
    key_pattern = r"[a-zA-Z_\x80-\U0010FFFF][-\w\x80-\U0010FFFF]*"

    def tokenize(self, path: str) -> Iterator[Token]:
        for token in super().tokenize(path):
            if (spelling := _SPELLINGS.get(token.kind, token.value)) != token.value:
                raise Fault(f"write {spelling}, not {token.value}", token.index)
            if token.kind == kinds.TOKEN_INT and re.match(r"-?0\d", token.value):
                raise Fault(f"{quote(token.value)} has a leading zero: is it text?", token.index)
            if token.kind in _QUOTES:  # This raises for half of a surrogate pair.
                unescape_string(token.value, token, _QUOTES[token.kind])
            yield token


class _Index(IndexSelector):
    """An index that selects from arrays only."""

    def resolve(self, node: JSONPathMatch) -> Iterable[JSONPathMatch]:
        return super().resolve(node) if isinstance(node.obj, list) else ()


class _Parser(Parser):
    """Keeps to RFC 9535 where the library does not, and puts nested queries on the budget."""

    def parse_bracketed_selection(self, stream: TokenStream) -> list[JSONPathSelector]:
        """RFC 9535: an index selects from an array only, and not the member `"0"` of an object."""
        return [
            _Index(env=self.env, token=each.token, index=each.index)
            if isinstance(each, IndexSelector)
            else each
            for each in super().parse_bracketed_selection(stream)
        ]

    def parse_singular_query_selector(self, stream: TokenStream) -> NoReturn:
        cause = "brackets hold a name in quotes, an index, a slice, * or a filter"
        raise Fault(cause, stream.current().index)

    def parse_integer_literal(self, stream: TokenStream) -> BaseExpression:
        """Parse an integer exactly. The library uses a float, which changes a long id's digits."""
        if stream.current().value.lstrip("-").isdigit():
            return IntegerLiteral(value=int(stream.next().value))
        return super().parse_integer_literal(stream)

    def parse_absolute_query(self, stream: TokenStream) -> BaseExpression:
        return self._budgeted(super().parse_absolute_query(stream))

    def parse_relative_query(self, stream: TokenStream) -> BaseExpression:
        return _RelativeQuery(self._budgeted(super().parse_relative_query(stream)).path)

    def parse_filter_context_path(self, stream: TokenStream) -> BaseExpression:
        raise Fault("a query in a filter starts with @ or $", stream.current().index)

    def parse_regex(self, stream: TokenStream) -> BaseExpression:
        pattern = stream.next().value
        letters = stream.next().value if stream.current().kind == kinds.TOKEN_RE_FLAGS else ""
        compiled: Any = compile_with_flags(pattern, letters)
        return RegexLiteral(value=compiled)

    def _budgeted(self, query: BaseExpression) -> FilterQuery:
        assert isinstance(query, FilterQuery)
        query.path = _Path(env=self.env, segments=query.path.segments)
        return query


class _PatternTest(FilterFunction):
    """The functions `match` and `search`, with our bounded regular expressions."""

    arg_types = (ExpressionType.VALUE, ExpressionType.VALUE)
    return_type = ExpressionType.LOGICAL

    def __init__(self, method: Literal["fullmatch", "search"]) -> None:
        self.method = method

    def __call__(self, value: object, pattern: object) -> bool:
        if not (isinstance(value, str) and isinstance(pattern, str)):
            return False
        return is_found(_compile_i_regexp(pattern), value, self.method)


def _compile_i_regexp(source: str) -> Pattern:
    """Compile a pattern of RFC 9485, whose dot matches neither a newline nor a carriage return."""
    pattern = compile_with_flags(source)
    if "." not in source or _DOT_ALL.search(source):
        return pattern
    return compile_with_flags(
        _PATTERN_PART.sub(lambda m: r"[^\r\n]" if m[0] == "." else m[0], source)
    )


class _Environment(JSONPathEnvironment):
    """The library's settings, with JSON's equality and a time check in each comparison."""

    lexer_class = _Lexer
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
            return is_test and is_found(right, left, "search")
        # The library compares members as Python does, to which `true` is `1`.
        if operator == "contains":
            left, operator, right = right, "in", left
        if operator == "in" and type(right) is list:
            return any(left == each and equal(left, each) for each in time_checked(right))
        is_nested = type(left) in (list, dict) and left == right
        if is_nested and not equal(left, right):
            return operator == "!="
        try:
            return super().compare(left, operator, right)
        except TypeError:  # `1 in "abc"`: values that cannot be compared do not match
            return False


_ENVIRONMENT = _Environment()


@dataclass(frozen=True)
class Query:
    """A compiled JSONPath query."""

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
