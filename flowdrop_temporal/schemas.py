"""Checks a value against a JSON Schema that may be an author's: no fetching, no endless regex."""

import json
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from flowdrop_temporal.values import Json, dumps, type_name

PATTERN_SECONDS = 2
"""For one pattern on one string. The first that takes longer ends the whole check."""

MAX_VIOLATIONS = 100

_FIRST = ("type", "enum")
_TYPE_AND_NOTES = {"type", "title", "description", "default"}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "minLength": "must have at least {} character{s}",
    "maxLength": "must have at most {} character{s}",
    "minItems": "must have at least {} item{s}",
    "maxItems": "must have at most {} item{s}",
}
_Errors = Iterator[ValidationError]


@dataclass(frozen=True)
class Violation:
    """A broken constraint. The message never quotes the value, which may be a secret."""

    keyword: str
    message: str


def violations(schema: Mapping[str, Json], value: Json) -> list[Violation]:
    """Every constraint that `value` breaks; `type` or `enum` alone if it breaks one (CFG-10)."""
    if not schema or _asks_only_for_type_of(value, schema):
        return []
    try:
        errors = list(islice(_validator(dumps(schema)).iter_errors(value), MAX_VIOLATIONS))
    except (Unresolvable, RecursionError):
        return [Violation("$ref", "cannot be checked, as a $ref in its schema leads nowhere")]
    except (TimeoutError, regex.error):
        return [Violation("pattern", "cannot be checked, as a pattern is invalid or too slow")]
    except OverflowError:
        return [Violation("multipleOf", "cannot be checked, as it holds too large a number")]
    if errors and errors[0].validator in _FIRST and not errors[0].path:
        del errors[1:]
    return [Violation(error.validator or "false", _describe(error)) for error in errors]


def schema_fault(schema: Json) -> str | None:
    """What keeps `schema` from being JSON Schema 2020-12, if anything (SCH-24)."""
    try:
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(()))
    except SchemaError as error:
        return error.message
    except RecursionError:
        return "it nests too deeply"
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    return next(_faults(schema, resolver), None)


def repaired(schema: Json) -> Json:
    """With each empty collection as the kind that it has to be, which PHP does not keep."""
    if schema == []:
        return {}
    if not isinstance(schema, dict):
        return schema
    fixed: dict[str, Json] = {
        key: [] if key in ("required", "enum") and v == {} else v for key, v in schema.items()
    }
    for key in fixed.keys() & {"items", "additionalProperties"}:
        fixed[key] = repaired(fixed[key])
    for key in fixed.keys() & {"properties", "$defs"}:
        if isinstance(members := fixed[key] or {}, dict):
            fixed[key] = {name: repaired(member) for name, member in members.items()}
    return fixed


def as_meant(setting: Json, schema: Mapping[str, Json]) -> Json:
    """Likewise for a setting."""
    if setting in ([], {}) and schema.get("type") in ("array", "object"):
        return [] if schema["type"] == "array" else {}
    return setting


def identity(value: Json) -> Hashable:
    """A key that two values share exactly if they are equal (OPEN-29)."""
    if isinstance(value, dict):
        return "object", frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return "array", tuple(map(identity, value))
    return type_name(value), value


def _asks_only_for_type_of(value: Json, schema: Mapping[str, Json]) -> bool:
    """Most parameters' schemas do, and the library would take longer than most nodes."""
    names = (type_name(value), "integer" if type(value) is int else None)
    return schema.keys() <= _TYPE_AND_NOTES and schema.get("type", "") in filter(None, names)


def _faults(schema: Json, resolver: Json) -> Iterator[str]:
    """References, and patterns as our engine reads them: unlike `re`, it knows `\\p{L}`."""
    if isinstance(schema, bool):
        return
    resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
    try:
        target = resolver.lookup(schema["$ref"]).contents if "$ref" in schema else True
        if not isinstance(target, dict | bool):
            yield f"the $ref {schema['$ref']!r} does not lead to a schema"
    except (Unresolvable, ValueError, TypeError):
        yield f"the $ref {schema['$ref']!r} leads nowhere in this schema"
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError) as error:
            yield f"{pattern!r} is not a regular expression: {error}"
    for member in DRAFT202012.subresources_of(schema):
        yield from _faults(member, resolver)


def _describe(error: Json) -> str:
    place = f"at {'.'.join(map(str, error.path))} " if error.path else ""
    wanted = error.validator_value
    match error.validator:
        case "type":
            names = " or ".join([wanted] if isinstance(wanted, str) else wanted)
            return f"{place}must be of type {names}, not {type_name(error.instance)}"
        case "enum":
            return f"{place}must be one of {dumps(wanted).decode()[:1000]}"
        case "required" | "additionalProperties":
            return f"{place}is wrong: {error.message[:1000]}"
        case None:
            return f"{place}has a value where its schema allows none"
        case keyword if keyword in _BOUNDS:
            return place + _BOUNDS[keyword].format(wanted, s="" if wanted == 1 else "s")
        case keyword:
            return f"{place}must satisfy {keyword}: {dumps(wanted).decode()[:200]}"


# The library's own versions of these keywords can take exponential or quadratic time.


def _matches(pattern: str, text: str) -> bool:
    return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS, concurrent=True))


def _pattern(_: Json, pattern: str, value: Json, __: Json) -> _Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("does not match")


def _pattern_properties(validator: Json, patterns: Json, value: Json, _: Json) -> _Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, schema in patterns.items():
            if _matches(pattern, name):
                yield from validator.descend(value[name], schema, path=name)


def _additional_properties(validator: Json, other: Json, value: Json, schema: Json) -> _Errors:
    named, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    for name in value if isinstance(value, dict) and other is not True else ():
        if name in named or any(_matches(pattern, name) for pattern in patterns):
            continue
        if other is False:
            yield ValidationError(f"{name!r} is not an allowed property")
        else:
            yield from validator.descend(value[name], other, path=name)


def _unique_items(_: Json, unique: bool, value: Json, __: Json) -> _Errors:
    if unique and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError("has an item twice")


_Bounded = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    },
)


def _without_dialect(member: dict[str, Json]) -> dict[str, Json]:
    """A `$schema` would send the library back to its own keywords."""
    if isinstance(member.get("$schema"), str):
        del member["$schema"]
    return member


@lru_cache(maxsize=1024)
def _validator(encoded: bytes) -> Json:
    schema = json.loads(encoded, object_hook=_without_dialect)
    if schema.get("items") == {} and "unevaluatedItems" not in schema:
        del schema["items"]  # it says nothing, and would cost a visit to every item
    ordered = {key: schema[key] for key in _FIRST if key in schema} | schema
    return _Bounded(
        ordered, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER
    )
