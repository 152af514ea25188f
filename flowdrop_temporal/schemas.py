"""Checks a value against a JSON Schema that may be an author's: no fetching, no endless regex."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from flowdrop_temporal.values import Json, dumps, loads, type_name

PATTERN_SECONDS = 2


@dataclass(frozen=True)
class Violation:
    """A broken constraint. The message never quotes the value, which may be a secret."""

    keyword: str
    message: str


def violations(schema: Mapping[str, Json], value: Json) -> list[Violation]:
    """Every constraint that `value` breaks; `type` or `enum` alone if it breaks one (CFG-10)."""
    if not schema:
        return []
    try:
        errors = list(_validator(dumps(schema)).iter_errors(value))
    except (Unresolvable, RecursionError):
        return [Violation("$ref", "cannot be checked, as a $ref in its schema leads nowhere")]
    for keyword in ("type", "enum"):
        if first := [error for error in errors if error.validator == keyword and not error.path]:
            errors = first
            break
    return [Violation(str(error.validator), _describe(error)) for error in errors]


def schema_fault(schema: Json) -> str | None:
    """What keeps `schema` from being JSON Schema 2020-12, if anything (SCH-24)."""
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return error.message
    return None


def _describe(error: ValidationError) -> str:
    place = f"at {'.'.join(map(str, error.path))} " if error.path else ""
    wanted: Json = error.validator_value
    match str(error.validator):
        case "type":
            names = " or ".join([wanted] if isinstance(wanted, str) else wanted)
            return f"{place}must be of type {names}, not {type_name(error.instance)}"
        case "enum":
            return f"{place}must be one of {dumps(wanted).decode()}"
        case "required" | "additionalProperties":
            return f"{place}is wrong: {error.message}"
        case keyword:
            return f"{place}must satisfy {keyword}: {dumps(wanted).decode()[:200]}"


def _matches(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS, concurrent=True))
    except (TimeoutError, regex.error):
        return False


def _pattern(_: Validator, pattern: str, value: Json, __: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("does not match")


_Bounded = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Validator:
    validator: Validator = _Bounded(
        loads(schema), registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER
    )
    return validator
