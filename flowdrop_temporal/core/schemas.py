"""Checks a value against a JSON Schema. The schema may be an author's, so nothing is fetched and
the check has limits of time and memory.
"""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from jsonschema.exceptions import UnknownType, ValidationError
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from flowdrop_temporal.core.bounded_regex import PatternError, compile_pattern
from flowdrop_temporal.core.bounded_validator import BoundedValidator, resolver_of
from flowdrop_temporal.core.cpu_allowance import CpuAllowance, TooSlowError
from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.values import Json, JsonSchema, dumps, type_name

if TYPE_CHECKING:
    from referencing._core import Resolver

MAX_VIOLATIONS = 100

_FIRST = ("type", "enum")
_TYPE_AND_NOTES = {"type", "title", "description", "default"}
_PLAIN_KEYWORDS = {*_TYPE_AND_NOTES, "minimum", "maximum"}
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
_DIALECT = "https://json-schema.org/draft/2020-12/"

_shared: ContextVar[CpuAllowance | None] = ContextVar("allowance for schemas", default=None)


@dataclass(frozen=True)
class Violation:
    """A broken constraint. The message never quotes the value, which may be a secret."""

    keyword: str
    message: str
    path: tuple[str, ...] = field(default=(), compare=False)

    def problem(self, *above: str) -> Problem:
        """The same with its place apart, so that a form can show it at its field."""
        keys = (key.replace("~", "~0").replace("/", "~1") for key in (*above, *self.path))
        words = self.message.removeprefix(_place(self.path))
        return Problem(self.keyword, words, "".join(f"/{key}" for key in keys))


def violations(schema: JsonSchema, value: Json) -> list[Violation]:
    """Every constraint that `value` breaks; `type` or `enum` alone if it breaks one (CFG-10)."""
    if not schema or _plainly_fits(value, schema):
        return []
    try:
        with _allowance() as allowance:
            found = _checker(dumps(schema)).errors(value, MAX_VIOLATIONS, _violation, allowance)
    except (Unresolvable, RecursionError):
        return [Violation("$ref", "cannot be checked, as a $ref in its schema leads nowhere")]
    except TimeoutError:
        return [Violation("pattern", "cannot be checked, as a pattern in its schema is too slow")]
    except PatternError as error:
        return [Violation("pattern", f"cannot be checked, as a pattern in its schema {error}")]
    except TooSlowError as error:
        return [Violation("$schema", f"cannot be checked, as its schema {error}")]
    except (UnknownType, ArithmeticError, AttributeError, TypeError, ValueError):
        # A $ref can lead to a place where `schema_fault` expects no schema, such as an example.
        return [Violation("$schema", "cannot be checked, as its schema is malformed")]
    # Only for the value itself: the message about a nested value begins with "at".
    if found and found[0].keyword in _FIRST and found[0].message.startswith("must"):
        del found[1:]
    return list(dict.fromkeys(found))


def schema_fault(schema: Json) -> str | None:
    """What keeps `schema` from being JSON Schema 2020-12, if anything (SCH-24)."""
    try:
        return _schema_fault(dumps(schema))
    except RecursionError:
        return "it nests too deeply"
    except ValueError as error:
        return f"an $id in it is no address: {error}"
    except TooSlowError as error:
        return f"checking it {error}"


@contextmanager
def shared_cpu_allowance() -> Iterator[None]:
    """Let all checks in the block share one CPU allowance, as a workflow can have many schemas."""
    token = _shared.set(_shared.get() or CpuAllowance())
    try:
        yield
    finally:
        _shared.reset(token)


def repaired_schema(schema: Json) -> Json:
    """The schema with each `[]` or `{}` as the kind that it must be. PHP writes both alike."""
    if schema == []:
        return {}
    if not isinstance(schema, dict):
        return schema
    fixed: JsonSchema = {
        key: [] if key in ("required", "enum") and v == {} else v for key, v in schema.items()
    }
    for key in fixed.keys() & {"items", "additionalProperties"}:
        fixed[key] = repaired_schema(fixed[key])
    for key in fixed.keys() & {"properties", "$defs"}:
        if isinstance(members := fixed[key] or {}, dict):
            fixed[key] = {name: repaired_schema(member) for name, member in members.items()}
    return fixed


def repaired_setting(setting: Json, schema: JsonSchema) -> Json:
    """The setting, with an empty `[]` or `{}` changed to the kind that its schema asks for."""
    if setting in ([], {}) and schema.get("type") in ("array", "object"):
        return [] if schema["type"] == "array" else {}
    return setting


def _allowance() -> AbstractContextManager[CpuAllowance]:
    return (_shared.get() or CpuAllowance()).resumed()


def _plainly_fits(value: Json, schema: JsonSchema) -> bool:
    """A shortcut for most parameters: the library would take longer than most nodes do."""
    wanted = schema.get("type")
    if wanted != type_name(value) and not (wanted == "integer" and type(value) is int):
        return False
    if schema.keys() <= _TYPE_AND_NOTES:
        return True
    if type(value) not in (int, float) or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    low, high = schema.get("minimum", value), schema.get("maximum", value)
    return {type(low), type(high)} <= {int, float} and bool(low <= value <= high)


@lru_cache(maxsize=64)
def _schema_fault(encoded: bytes) -> str | None:
    with _allowance() as allowance:
        for wrong in _metaschema().errors(json.loads(encoded), 1, _schema_error, allowance):
            return wrong
        schema = json.loads(encoded, object_hook=_without_dialect)
        return next(_faults(schema, resolver_of(schema), allowance), None)


@cache
def _metaschema() -> BoundedValidator:
    """The dialect's vocabularies as one schema, which is ten times as quick to apply."""
    whole: JsonSchema = {"type": ["object", "boolean"], "properties": {}, "$defs": {}}
    for uri in sorted(uri for uri in REGISTRY if uri.startswith(_DIALECT)):
        for key in ("properties", "$defs"):
            whole[key] |= REGISTRY.contents(uri).get(key, {})
    text = dumps(whole).decode().replace('"$dynamicRef":"#meta"', '"$ref":"#"')
    return BoundedValidator(json.loads(re.sub(r'"meta/\w+#', '"#', text)), checks_formats=False)


def _schema_error(error: ValidationError) -> str:
    if error.validator in ("anyOf", "pattern", "uniqueItems"):
        return f"{error.instance!r:.200} is not valid for {'.'.join(map(str, error.path))}"
    return str(error.message)[:1000]


def _faults(schema: Json, resolver: "Resolver[Any]", allowance: CpuAllowance) -> Iterator[str]:
    """Find references that lead nowhere, and patterns that `compile_pattern` refuses.

    The library would check patterns with `re`, which does not know `\\p{L}`.
    """
    if isinstance(schema, bool):
        return
    allowance.check()
    resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
    for key in sorted(schema.keys() & {"$ref", "$dynamicRef"}):
        try:
            if not isinstance(resolver.lookup(schema[key]).contents, dict | bool):
                yield f"the {key} {schema[key]!r} does not lead to a schema"
        except (Unresolvable, ValueError, TypeError):
            yield f"the {key} {schema[key]!r} leads nowhere in this schema"
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        allowance.check()
        try:
            compile_pattern(pattern)
        except PatternError as error:
            yield f"{pattern!r:.200} {error}"
    for member in DRAFT202012.subresources_of(schema):
        yield from _faults(member, resolver, allowance)


def _violation(error: ValidationError) -> Violation:
    path = tuple(map(str, error.path))
    return Violation(str(error.validator or "false"), _describe(error, _place(path)), path)


def _place(path: tuple[str, ...]) -> str:
    return f"at {'.'.join(path)} " if path else ""


def _describe(error: ValidationError, place: str) -> str:
    wanted: Json = error.validator_value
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


def _without_dialect(member: JsonSchema) -> JsonSchema:
    """Remove `$schema`, which would make the library use its own unbounded keywords."""
    if isinstance(member.get("$schema"), str):
        del member["$schema"]
    return member


@lru_cache(maxsize=1024)
def _checker(encoded: bytes) -> BoundedValidator:
    schema = json.loads(encoded, object_hook=_without_dialect)
    if schema.get("items") == {} and "unevaluatedItems" not in schema:
        del schema["items"]  # it says nothing, and would cost a visit to every item
    return BoundedValidator({key: schema[key] for key in _FIRST if key in schema} | schema)
