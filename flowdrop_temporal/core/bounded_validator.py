"""The JSON Schema library's validator, kept within limits of time and memory.

The library's own versions of the keywords here can take exponential or quadratic time, or keep
every error of every branch. These remember which schemas a value fits, so references that fan out
are followed once. All keywords count against one allowance of CPU time.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from flowdrop_temporal.core.bounded_regex import PatternError, compile_pattern
from flowdrop_temporal.core.cpu_allowance import CpuAllowance
from flowdrop_temporal.core.values import Json, JsonSchema, dumps, identity, type_name

if TYPE_CHECKING:
    from referencing._core import Resolver

PATTERN_SECONDS = 2
"""The time limit for one pattern on one string. Passing it ends the whole check."""

_ESCAPE_CLASS_OR_END = re.compile(r"(?s)\\.|\[(?:\\.|[^\]\\])*+\]?|\$")
_MAX_KNOWN_FITS = 100_000
_LIBRARY_KEYWORDS = Draft202012Validator.VALIDATORS

Subschema: TypeAlias = JsonSchema | bool
_Errors = Iterator[ValidationError]
_Validator: TypeAlias = Any  # its class is made at run time, and we use its private resolver
_Keyword = Callable[[_Validator, Json, Json, JsonSchema], _Errors]
T = TypeVar("T")


class _CheckState:
    """What one check of a value has spent, and what it has found out so far."""

    def __init__(self, value: Json, allowance: CpuAllowance, *, remembers: bool) -> None:
        self.known_fits: dict[tuple[str, int, int], bool] = {}
        self._unmeasured, self._remembers = [value], remembers
        self._allowance = allowance

    def tick(self) -> None:
        if self._allowance.is_spent():
            if self._unmeasured:  # few checks last long enough to need the value's size
                self._allowance.extend(len(dumps(self._unmeasured.pop())))
            self._allowance.check()

    def remember(self, key: tuple[str, int, int], fits: bool) -> None:
        if len(self.known_fits) >= _MAX_KNOWN_FITS:
            self.known_fits.clear()
        if self._remembers:
            self.known_fits[key] = fits


_check: ContextVar[_CheckState] = ContextVar("schema check")


class BoundedValidator:
    """Validates against one schema, within the limits.

    The schema must have no `$schema`, which would bring back the library's own keywords.
    """

    def __init__(self, schema: Json, *, checks_formats: bool = True) -> None:
        formats = _FORMATS if checks_formats else None
        self._validator = _Bounded(schema, _resolver=resolver_of(schema), format_checker=formats)
        # What a dynamic reference leads to depends on the way by which it was reached.
        self._remembers = b'"$dynamicAnchor":"' not in dumps(schema)

    def errors(
        self,
        value: Json,
        most: int,
        describe: Callable[[ValidationError], T],
        allowance: CpuAllowance,
    ) -> list[T]:
        """The first `most` errors, each converted by `describe`.

        The library's errors are not kept, since each holds the whole value written out.
        """
        token = _check.set(_CheckState(value, allowance, remembers=self._remembers))
        try:
            return list(map(describe, islice(self._validator.iter_errors(value), most)))
        finally:
            _check.reset(token)


def resolver_of(schema: Subschema) -> "Resolver[Any]":
    """A resolver that looks up references within the schema alone, and fetches nothing."""
    root = DRAFT202012.create_resource(schema)
    registry: Registry[Any] = Registry().with_resource(root.id() or "", root)
    # Unless it is crawled now, each reference to an anchor searches the whole schema again.
    with suppress(AttributeError, TypeError):  # a site's schemas are not all well formed
        registry = registry.crawl()
    return registry.resolver(root.id() or "")


def _fits(validator: _Validator, value: Json, schema: Subschema) -> bool:
    check, key = _check.get(), ("whole", id(schema), id(value))
    check.tick()
    if isinstance(schema, bool):
        return schema
    if (fits := check.known_fits.get(key)) is None:
        check.remember(key, fits := next(validator.descend(value, schema), None) is None)
    return fits


def _matches(pattern: str, text: str) -> bool:
    _check.get().tick()
    return compile_pattern(_ending_strictly(pattern)).is_found(text, PATTERN_SECONDS)


@lru_cache(maxsize=256)
def _ending_strictly(pattern: str) -> str:
    """Replace `$`, which in a schema is the very end, but in Python lets a newline follow."""
    if "(?m" in pattern:
        return pattern
    return _ESCAPE_CLASS_OR_END.sub(lambda part: r"\Z" if part[0] == "$" else part[0], pattern)


def _ref(validator: _Validator, ref: str, value: Json, schema: JsonSchema) -> _Errors:
    check, key, fits = _check.get(), ("$ref", id(schema), id(value)), True
    if key in check.known_fits:
        return
    for error in _LIBRARY_KEYWORDS["$ref"](validator, ref, value, schema):
        fits = False
        yield error
    if fits:
        check.remember(key, True)


def _any_of(validator: _Validator, schemas: list[Subschema], value: Json, _: JsonSchema) -> _Errors:
    if not any(_fits(validator, value, schema) for schema in schemas):
        yield ValidationError("fits none")


def _one_of(validator: _Validator, schemas: list[Subschema], value: Json, _: JsonSchema) -> _Errors:
    if sum(_fits(validator, value, schema) for schema in schemas) != 1:
        yield ValidationError("fits none, or several")


def _not(validator: _Validator, schema: Subschema, value: Json, _: JsonSchema) -> _Errors:
    if _fits(validator, value, schema):
        yield ValidationError("fits")


def _if(validator: _Validator, condition: Subschema, value: Json, schema: JsonSchema) -> _Errors:
    branch = "then" if _fits(validator, value, condition) else "else"
    yield from validator.descend(value, schema.get(branch, True))


def _pattern(_: _Validator, pattern: str, value: Json, __: JsonSchema) -> _Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("does not match")


def _pattern_properties(
    validator: _Validator, patterns: dict[str, Subschema], value: Json, _: JsonSchema
) -> _Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, schema in patterns.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], schema, path=name)


def _is_named(name: str, schema: JsonSchema) -> bool:
    patterns = schema.get("patternProperties", ())
    return name in schema.get("properties", ()) or any(_matches(each, name) for each in patterns)


def _additional_properties(
    validator: _Validator, other: Subschema, value: Json, schema: JsonSchema
) -> _Errors:
    for name in value if isinstance(value, dict) and other is not True else ():
        if _is_named(name, schema):
            continue
        if other is False:
            yield ValidationError(f"{name!r} is not an allowed property")
        else:
            yield from validator.descend(value[name], other, path=name)


def _unique_items(_: _Validator, unique: bool, value: Json, __: JsonSchema) -> _Errors:
    if unique and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError("has an item twice")


def _multiple_of(_: _Validator, step: float, value: Json, __: JsonSchema) -> _Errors:
    """Compare as decimals, since the library finds that 19.99 is no multiple of 0.01."""
    if type_name(value) == "number" and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("is no multiple")


def _unevaluated(kind: type) -> _Keyword:
    """Make the keyword `unevaluatedItems` for `list`, or `unevaluatedProperties` for `dict`."""

    def keyword(validator: _Validator, other: Subschema, value: Json, _: JsonSchema) -> _Errors:
        if not isinstance(value, kind):
            return
        left = dict(value.items() if isinstance(value, dict) else enumerate(value))  # type: ignore[arg-type]
        for schema in _applied(validator, value):
            for key in _evaluated(schema, value, left, is_nested=schema is not validator):
                del left[key]
        if not all(_fits(validator, member, other) for member in left.values()):
            yield ValidationError("has members that do not fit")

    return keyword


def _applied(validator: _Validator, value: Json) -> Iterator[_Validator]:
    """This validator, and one for each schema that it applies to the same value with success."""
    waiting, seen = [validator], set()
    while waiting:
        schema = (validator := waiting.pop()).schema
        if isinstance(schema, bool) or id(schema) in seen:
            continue
        seen.add(id(schema))
        _check.get().tick()
        yield validator
        resolver = validator._resolver
        for ref in schema.keys() & {"$ref", "$dynamicRef"}:
            found = resolver.lookup(schema[ref])
            waiting.append(validator.evolve(schema=found.contents, _resolver=found.resolver))
        members = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
        if "if" in schema:
            branch = "then" if _fits(validator, value, schema["if"]) else "else"
            members += [schema["if"], schema.get(branch, True)]
        if isinstance(value, dict):
            members += [v for k, v in schema.get("dependentSchemas", {}).items() if k in value]
        for member in members:
            if _fits(validator, value, member):
                inner = resolver.in_subresource(DRAFT202012.create_resource(member))
                waiting.append(validator.evolve(schema=member, _resolver=inner))


def _evaluated(
    validator: _Validator, value: Json, left: dict[Json, Json], is_nested: bool
) -> list[Json]:
    """The keys in `left` whose members the validator's own keywords judge."""
    schema = validator.schema
    if isinstance(value, dict):
        if "additionalProperties" in schema or (is_nested and "unevaluatedProperties" in schema):
            return list(left)
        return [name for name in left if _is_named(name, schema)]
    if "items" in schema or (is_nested and "unevaluatedItems" in schema):
        return list(left)
    first, wanted = len(schema.get("prefixItems", ())), schema.get("contains", False)
    return [at for at, item in left.items() if at < first or _fits(validator, item, wanted)]


def _timed(keyword: _Keyword) -> _Keyword:
    def timed(validator: _Validator, wanted: Json, value: Json, schema: JsonSchema) -> _Errors:
        _check.get().tick()
        return keyword(validator, wanted, value, schema)

    return timed


_OWN_KEYWORDS = {
    "$ref": _ref,
    "anyOf": _any_of,
    "oneOf": _one_of,
    "not": _not,
    "if": _if,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "unevaluatedItems": _unevaluated(list),
    "unevaluatedProperties": _unevaluated(dict),
}
_Bounded = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {name: _timed(each) for name, each in {**_LIBRARY_KEYWORDS, **_OWN_KEYWORDS}.items()},
)

_FORMATS = FormatChecker(())
_FORMATS.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)


@_FORMATS.checks("regex", raises=PatternError)
def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or bool(compile_pattern(value))
