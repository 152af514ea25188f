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
from flowdrop_temporal.core.values import Json, JsonSchema, dumps
from flowdrop_temporal.graph.asking import ASKING_CONFIG
from flowdrop_temporal.graph.instances import DYNAMIC_PORT_KEYS, NodeInstance, named_entries
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.graph.plan import GATE_PORT, STUB
from flowdrop_temporal.graph.secret_references import unfilled_reference
from flowdrop_temporal.graph.suggestions import did_you_mean

RESERVED_CONFIG: dict[str, JsonSchema] = {
    "maxRetries": {"type": "integer", "minimum": 0, "maximum": 1000},
    "retryBackoff": {"type": "number", "minimum": 0, "maximum": 86400},
    "onFailure": {"enum": ["fail", "hold"]},
    "maxIterations": {"type": "integer", "minimum": 1},
    GATE_PORT: {"enum": ["waive", "require", ""]},
    **{key: {} for key in ("ports", "nodeType", "instanceTitle", "instanceDescription")},
}
"""Keys of any node's config that are not its executor's parameters."""

MAX_PORTS = 500
"""The most branches, dynamic inputs or dynamic outputs that a node's config may add, of each."""

_RESERVED_PORTS = ("trigger", "error", "loop_back", "tool", "input", "output", *DYNAMIC_PORT_KEYS)
_NAMED = ("branches", "dynamicInputs", "dynamicOutputs")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_HTTP_EXECUTORS = (":http_request", ":call_and_wait")
_ORDER = ("type", "enum", "minimum", "maximum", "minLength", "maxLength", "pattern")  # R6.d


def check_node(instance: NodeInstance, *, is_short_form: bool) -> Iterator[Problem]:
    if instance.type.executor == STUB:
        return
    place = f"node.{instance.node.id}.config"
    if faults := list(_definition_faults(instance)):
        yield from (Problem("DYN3_PORT_INVALID", fault, f"{place}.{key}") for key, fault in faults)
        return

    settable = {name: each for name, each in instance.parameters.items() if each.configurable}
    schemas = RESERVED_CONFIG | {name: dict(each.schema) for name, each in settable.items()}
    schemas |= instance.asking_schemas
    schemas |= {
        key: {} for key in DYNAMIC_PORT_KEYS if key not in schemas and instance.definitions(key)
    }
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
            if key in ASKING_CONFIG:
                lack += f", unless it is gated by {GATE_PORT}: require"
            if is_short_form:
                yield Problem("R6_CONFIG_UNKNOWN", lack + did_you_mean(key, schemas), at)
            else:
                yield Problem("W_CONFIG_UNKNOWN", f"{lack}, so execution ignores it", at)
        elif fault := _value_fault(schemas[key], value, is_filled_in="${{" in written):
            is_reserved = key in RESERVED_CONFIG or key in instance.asking_schemas
            if not (instance.is_lenient and is_reserved and value in ("", None)):
                yield Problem("R6_CONFIG_INVALID", f"{key} {fault}", at)
        elif (
            is_short_form
            and key in _NAMED
            and isinstance(value, list)
            and named_entries(value) != value
        ):
            yield Problem("R6_CONFIG_INVALID", f"each of {key} needs a name, as text", at)
        is_used = key in (*settable, *instance.asking) and instance.type.role != "annotation"
        is_sent = key in ("url", "headers") and instance.type.executor.endswith(_HTTP_EXECUTORS)
        if is_used and (mistake := unfilled_reference(value, variables, is_sent=is_sent)):
            yield Problem("R6_REFERENCE_INVALID", mistake, at)  # R6.l

    if check := instance.type.check_expressions:
        for key, fault in check(instance.settings):
            yield Problem("R11_EXPRESSION_INVALID", fault, f"{place}.{key}")


def _value_fault(schema: JsonSchema, value: Json, *, is_filled_in: bool) -> str | None:
    """Check a setting. If it has a secret or a variable, only its type is known before the job."""
    found = violations(schema, repaired_setting(value, schema))
    found = [each for each in found if not is_filled_in or each.keyword == "type"]
    found.sort(key=lambda each: (*_ORDER, each.keyword).index(each.keyword))
    return found[0].message if found else None


def _definition_faults(instance: NodeInstance) -> Iterator[tuple[str, str]]:
    counts = {key: len(instance.definitions(key)) for key in DYNAMIC_PORT_KEYS}
    for key, count in (counts | {"branches": len(instance.branches)}).items():
        if count > MAX_PORTS:
            yield key, f"it has {count:,} {key}, and {MAX_PORTS} is the most"
            return
    seen = set()
    for key in DYNAMIC_PORT_KEYS:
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
