"""The validation rules that concern one node's config: R6, R11 and DYN-3."""

import re
from collections.abc import Iterator

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.schemas import (
    repaired_schema,
    repaired_setting,
    schema_fault,
    violations,
)
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.instances import DEFINITIONS, Instance, named
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.graph.plan import GATE_PORT, STUB
from flowdrop_temporal.graph.references import unfilled
from flowdrop_temporal.graph.spelling import did_you_mean

RESERVED_CONFIG: dict[str, dict[str, Json]] = {
    "maxRetries": {"type": "integer", "minimum": 0, "maximum": 1000},
    "retryBackoff": {"type": "number", "minimum": 0, "maximum": 86400},
    "onFailure": {"enum": ["fail", "hold"]},
    "maxIterations": {"type": "integer", "minimum": 1},
    GATE_PORT: {"enum": ["waive", "require", ""]},
    **{key: {} for key in ("ports", "nodeType", "instanceTitle", "instanceDescription")},
}
"""Keys of any node's config that are not its executor's parameters."""

MAX_PORTS = 500
"""Of one kind that a node's config adds: branches, dynamic inputs or dynamic outputs."""

_RESERVED_PORTS = ("trigger", "error", "loop_back", "tool", "input", "output", *DEFINITIONS)
_NAMED = ("branches", "dynamicInputs", "dynamicOutputs")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_CALLERS = (":http_request", ":call_and_wait")
_ORDER = ("type", "enum", "minimum", "maximum", "minLength", "maxLength", "pattern")  # R6.d


def check_node(instance: Instance, *, is_by_hand: bool) -> Iterator[Problem]:
    if instance.type.executor == STUB:
        return
    place = f"node.{instance.node.id}.config"
    if faults := list(_definition_faults(instance)):
        yield from (Problem("DYN3_PORT_INVALID", fault, f"{place}.{key}") for key, fault in faults)
        return

    settable = {name: each for name, each in instance.parameters.items() if each.configurable}
    schemas = RESERVED_CONFIG | {name: dict(each.schema) for name, each in settable.items()}
    schemas |= {key: {} for key in DEFINITIONS if key not in schemas and instance.definitions(key)}
    for name, parameter in settable.items():
        is_needed = parameter.required and not parameter.connectable
        if is_needed and parameter.default is ABSENT and name not in instance.config:
            yield Problem("R6_CONFIG_REQUIRED", f"{name} must be set", f"{place}.{name}")

    given = instance.config.get("variables")
    variables = {*instance.parameters, *(given if isinstance(given, dict) else ())}
    for key, value in instance.config.items():
        at, written = f"{place}.{key}", dumps(value).decode()
        if key not in schemas:
            lack = f"{instance.type.id} has no setting {key}"
            if is_by_hand:
                yield Problem("R6_CONFIG_UNKNOWN", lack + did_you_mean(key, schemas), at)
            else:
                yield Problem("W_CONFIG_UNKNOWN", f"{lack}, so execution ignores it", at)
        elif fault := _value_fault(schemas[key], value, is_filled_in="${{" in written):
            if not (instance.is_lenient and key in RESERVED_CONFIG and value in ("", None)):
                yield Problem("R6_CONFIG_INVALID", f"{key} {fault}", at)
        elif is_by_hand and key in _NAMED and isinstance(value, list) and named(value) != value:
            yield Problem("R6_CONFIG_INVALID", f"each of {key} needs a name, as text", at)
        is_used = key in settable and instance.type.role != "annotation"
        is_sent = key in ("url", "headers") and instance.type.executor.endswith(_CALLERS)
        if is_used and (slip := unfilled(value, variables, is_sent=is_sent)):
            yield Problem("R6_REFERENCE_INVALID", slip, at)  # R6.l

    if check := instance.type.check_expressions:
        for key, fault in check(instance.settings):
            yield Problem("R11_EXPRESSION_INVALID", fault, f"{place}.{key}")


def _value_fault(schema: dict[str, Json], value: Json, *, is_filled_in: bool) -> str | None:
    """A secret or a variable is known only when the job runs, and is checked then."""
    found = violations(schema, repaired_setting(value, schema))
    found = [each for each in found if not is_filled_in or each.keyword == "type"]
    found.sort(key=lambda each: (*_ORDER, each.keyword).index(each.keyword))
    return found[0].message if found else None


def _definition_faults(instance: Instance) -> Iterator[tuple[str, str]]:
    counts = {key: len(instance.definitions(key)) for key in DEFINITIONS}
    for key, count in (counts | {"branches": len(instance.branches)}).items():
        if count > MAX_PORTS:
            yield key, f"it has {count:,} {key}, and {MAX_PORTS} is the most"
            return
    seen = set()
    for key in DEFINITIONS:
        for definition in instance.definitions(key):
            name, schema = definition["name"], repaired_schema(definition.get("schema", {}))
            if not _NAME.fullmatch(name):
                yield key, f"{name!r} must be a letter, then letters, digits or underscores"
            elif name in _RESERVED_PORTS:
                yield key, f"{name} is the name of a reserved port"
            elif name in seen and not instance.is_lenient:  # real files have a port on both sides
                yield key, f"two of its dynamic ports are named {name}"
            elif schema and (fault := schema_fault(schema)):
                yield key, f"the schema of {name} is invalid: {fault}"
            seen.add(name)
