"""Picks the engine for an expression, compiles it once, and runs it on a budget.

Each engine is imported when it is first used, so that importing the package is nearly free.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Protocol, TypeVar, get_args

from flowdrop_temporal.core import values
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions.budget import limited
from flowdrop_temporal.expressions.errors import ExpressionError, quote

Engine = Literal["expression_language", "twig", "jsonpath", "property_path"]

MAX_SOURCE_CHARS = 2**20

T = TypeVar("T")

_CACHED_CHARS = 2**14
_EXTRACTING = ("jsonpath", "property_path")


@dataclass(frozen=True)
class Extraction:
    """What a path found. A stored `null` is a match (LANG-9)."""

    value: Json
    matched: bool
    count: int


class _Path(Protocol):
    """A compiled JSONPath query or property path."""

    @property
    def selects_many(self) -> bool: ...

    def find(self, data: Json) -> list[Json]: ...


def validate(engine: Engine, expression: str) -> None:
    """Raise `ExpressionError` unless the expression compiles. Nothing is evaluated."""
    if _is_empty(engine, expression):
        return
    if engine not in _EXTRACTING:
        _program(engine, expression)
    elif engine == "property_path" or _is_query(expression):  # LANG-12
        _path(expression.strip())


def evaluate(engine: Engine, expression: str, context: Json) -> Json:
    """The expression's value. An empty expression and a path that finds nothing give `None`."""
    if _is_empty(engine, expression):
        return None
    if engine in _EXTRACTING:
        matches, many = _find(expression, context)
        return matches if len(matches) > 1 or (matches and many) else next(iter(matches), None)
    program = _program(engine, expression)
    with limited(f"{engine} failed to evaluate", expression):
        return program(context if isinstance(context, dict) else {"data": context})  # LANG-4


def render_plain(template: str, variables: dict[str, Json]) -> str:
    """Render a Twig template as if all of it were in `{% autoescape false %}`."""
    if _is_empty("twig", template):
        return ""
    program = _plain_template(template)
    with limited("twig failed to evaluate", template):
        return str(program(variables))


def extract(engine: Engine, path: str, data: Json, *, extract_all: bool = False) -> Extraction:
    """The first match of a path, or a list of all. An empty path gives the data, unmatched."""
    if _is_empty(engine, path):
        return Extraction(data, matched=False, count=0)
    if engine in _EXTRACTING:
        matches, many = _find(path, data)
    else:
        value = evaluate(engine, path, _decoded(data))
        matches, many = [] if value is None else [value], False
    # LANG-23: only the jsonpath engine reduces a query to its first match.
    whole = engine == "property_path" and (len(matches) > 1 or (matches and many))
    value = matches if extract_all or whole else next(iter(matches), None)
    return Extraction(value, matched=bool(matches), count=len(matches))


def search(pattern: str, text: str, *, ignore_case: bool = False) -> bool:
    """Whether a regular expression, with or without PHP's delimiters and flags, occurs in text."""
    from flowdrop_temporal.expressions import regexes

    with limited("the pattern failed", pattern):
        return regexes.search(pattern, text, ignore_case=ignore_case)


def _is_empty(engine: str, source: str) -> bool:
    """Whether the source is blank. Raises for an unknown engine, or a source that is too long."""
    if engine not in get_args(Engine):
        known = ", ".join(get_args(Engine))
        raise ExpressionError(f"there is no engine {quote(str(engine))}: use one of {known}")
    if len(source) > MAX_SOURCE_CHARS:
        raise ExpressionError(
            f"{engine} failed to compile: it has more than {MAX_SOURCE_CHARS:,} characters"
        )
    return not (source if engine == "twig" else source.strip())


def _is_query(path: str) -> bool:
    return path.lstrip().startswith("$")  # LANG-14


def _decoded(data: Json) -> Json:
    try:
        return values.loads(data) if isinstance(data, str) else data  # LANG-16
    except values.NotJsonError:
        return data


def _find(source: str, data: Json) -> tuple[list[Json], bool]:
    """The matches, and whether the path's form selects many (LANG-15)."""
    source = source.strip()
    try:
        path = _path(source)
    except ExpressionError:
        if _is_query(source):
            raise
        return [], False  # LANG-8
    data = _decoded(data)
    with limited("jsonpath failed to evaluate", source):
        return path.find(data), path.selects_many


def _cached_if_short(compile_: Callable[..., T]) -> Callable[..., T]:
    """Cache only short sources: compiled code is hundreds of times larger, and a cache is outside
    every budget.
    """
    cached = lru_cache(maxsize=256)(compile_)
    return lambda *key: (cached if len(key[-1]) <= _CACHED_CHARS else compile_)(*key)


@_cached_if_short
def _path(source: str) -> _Path:
    if _is_query(source):
        from flowdrop_temporal.expressions.json_path import compile_query

        with limited("jsonpath failed to compile", source):
            return compile_query(source)
    from flowdrop_temporal.expressions.property_path import compile_path

    with limited("property_path failed to compile", source):
        return compile_path(source)


@_cached_if_short
def _plain_template(source: str) -> Callable[[dict[str, Json]], Json]:
    from flowdrop_temporal.expressions.twig import compile_template

    with limited("twig failed to compile", source):
        return compile_template(source, autoescape=False)


@_cached_if_short
def _program(engine: Engine, source: str) -> Callable[[dict[str, Json]], Json]:
    from flowdrop_temporal.expressions.expression_language import compile_expression
    from flowdrop_temporal.expressions.twig import compile_template

    with limited(f"{engine} failed to compile", source):
        return compile_template(source) if engine == "twig" else compile_expression(source)
