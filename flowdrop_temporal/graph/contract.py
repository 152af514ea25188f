"""Builds a workflow's contract from its manifest and the ports that it binds (MAN-5 to MAN-8)."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from flowdrop_temporal.core.cpu_allowance import CpuAllowance
from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.core.ids import NodeId
from flowdrop_temporal.core.schemas import repaired_schema, schema_fault, violations
from flowdrop_temporal.core.values import Json, JsonSchema
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import declared_inputs, is_well_formed
from flowdrop_temporal.graph.plan import Contract, DeclaredInput
from flowdrop_temporal.graph.triggers import triggers_of
from flowdrop_temporal.graph.workflow import ManifestEntry, Workflow

_STRUCTURE = ("type", "enum", "format", "default", "required", "properties", "items")
KEYWORDS = (*_STRUCTURE, "minimum", "maximum", "minLength", "maxLength", "pattern")
_ANNOTATIONS = ("title", "description", "examples")
_ANY_TYPE = ("mixed", "any", "json", "tool", "messages", "")


def contract_of(workflow: Workflow, instances: Mapping[str, NodeInstance]) -> Contract:
    schemas = input_schemas(workflow, instances)
    asked = {e["name"]: constraints(workflow, e) for e in filter(is_well_formed, workflow.inputs)}
    return Contract(
        workflow.id,
        [
            replace(each, schema=structure_only(schemas[each.name]), constraints=asked[each.name])
            for each in declared_inputs(workflow)
            if not is_for_tools(each, instances)
        ],
        [NodeId(id) for id, instance in instances.items() if instance.type.role == "chat_input"],
        takes_payload=bool(triggers_of(workflow)),
    )


def is_for_tools(declared: DeclaredInput, instances: Mapping[str, NodeInstance]) -> bool:
    """Whether a parent wires tools to the input. No launch gives it a value."""
    bound = instances.get(declared.node or "")
    return bool(bound and bound.takes_tools(declared.port or ""))


def input_schemas(
    workflow: Workflow, instances: Mapping[str, NodeInstance]
) -> dict[str, JsonSchema]:
    """Each input's schema with its annotations, by name.

    The schema is the manifest entry's own, or else the saved contract's, or else the bound port's.
    """
    schemas = {}
    for entry in filter(is_well_formed, workflow.inputs):
        instance = instances.get(entry.get("node_id", ""))
        port = instance and instance.parameters.get(entry["port"])
        if (schema := _schema_in_file(workflow, entry)) is None:
            schema = dict(port.schema) if port else {}
        schemas[entry["name"]] = structure_only(schema) | annotations(schema, entry)
    return schemas


def constraints(workflow: Workflow, entry: ManifestEntry) -> JsonSchema:
    """What the workflow's own file asks of an input, as plain JSON Schema."""
    return dict(repaired_schema(_only_constraints(_schema_in_file(workflow, entry) or {})))


def check_schemas(workflow: Workflow) -> Iterator[Problem]:
    """Find the input schemas that a launch could not apply."""
    allowance = CpuAllowance()
    for index, entry in enumerate(workflow.inputs):
        if not (is_well_formed(entry) and (schema := constraints(workflow, entry))):
            continue
        at, name = f"schema.input.{index}", entry["name"]
        if allowance.is_spent():
            yield Problem("R4_SCHEMA_INVALID", "the inputs' schemas take too long to check", at)
            return
        if fault := schema_fault(schema):
            yield Problem("R4_SCHEMA_INVALID", f"the schema of {name} is invalid: {fault}", at)
            continue
        for each in violations(schema, None)[:1]:  # checking any value reveals circular references
            if each.message.startswith("cannot be checked"):
                yield Problem("R4_SCHEMA_INVALID", f"{name} {each.message}", at)


def _schema_in_file(workflow: Workflow, entry: ManifestEntry) -> JsonSchema | None:
    """The input's schema as the file has it, in the manifest entry or in `parameter_schema`."""
    if isinstance(own := entry.get("schema"), dict):
        return own
    saved = workflow.document.get("parameter_schema")
    properties = saved.get("properties") if isinstance(saved, dict) else None
    schema = properties.get(entry["name"]) if isinstance(properties, dict) else None
    if not isinstance(schema, dict):
        return None
    assert isinstance(saved, dict)
    return {key: saved[key] for key in ("$defs", "definitions") if key in saved} | schema


def _only_constraints(schema: Json) -> Json:
    """The schema without annotations, and with FlowDrop's extensions made standard or dropped.

    Those are such as `type: mixed`, or `required: true` on a property.
    """
    if not isinstance(schema, dict):
        return schema
    kept = {
        key: value
        for key, value in schema.items()
        if not (
            key in (*_ANNOTATIONS, "default")
            or key.startswith("x-")
            or (value is None and key != "const")
            or (key == "type" and value in _ANY_TYPE)
            or (key == "enum" and value == {})
            or (key == "required" and isinstance(value, bool))
        )
    }
    if isinstance(properties := kept.get("properties"), dict):
        kept["properties"] = {name: _only_constraints(each) for name, each in properties.items()}
        members = ((name, each) for name, each in properties.items() if isinstance(each, dict))
        if needed := [name for name, each in members if each.get("required") is True]:
            listed = kept.get("required") or []
            if isinstance(listed, list):
                kept["required"] = listed + [name for name in needed if name not in listed]
    if "items" in kept:
        kept["items"] = _only_constraints(kept["items"])
    return kept


def structure_only(schema: Json) -> JsonSchema:
    """Only the keywords that describe the value's structure, at every depth (MAN-5)."""
    given = schema.items() if isinstance(schema, dict) else ()
    kept = {key: value for key, value in given if key in KEYWORDS}
    if isinstance(kept.get("properties"), dict):
        kept["properties"] = {
            name: structure_only(each) for name, each in kept["properties"].items()
        }
    if "items" in kept:
        kept["items"] = structure_only(kept["items"])
    if isinstance(kept.get("required"), bool):  # MAN-2
        del kept["required"]
    if isinstance(default := kept.get("default"), list | dict):
        members = default.values() if isinstance(default, dict) else default
        if any(isinstance(member, list | dict) for member in members):  # MAN-7
            del kept["default"]
    return kept


def annotations(port: JsonSchema, entry: ManifestEntry) -> JsonSchema:
    """Merge annotations: the entry's replace the port's, and `null` removes one (MAN-6)."""
    merged = {key: entry.get(key, port.get(key)) for key in _ANNOTATIONS}
    return {key: value for key, value in merged.items() if value is not None}
