"""Builds a workflow's contract from its manifest and the ports that it binds (MAN-5 to MAN-8)."""

from collections.abc import Mapping
from dataclasses import replace

from flowdrop_temporal.graph.instances import Instance
from flowdrop_temporal.graph.manifest import declared_inputs, is_well_formed
from flowdrop_temporal.graph.plan import Contract
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.values import Json

_STRUCTURE = ("type", "enum", "format", "default", "required", "properties", "items")
BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "pattern")
KEYWORDS = _STRUCTURE + BOUNDS
_ANNOTATIONS = ("title", "description", "examples")


def contract_of(workflow: Workflow, instances: Mapping[str, Instance]) -> Contract:
    schemas = input_schemas(workflow, instances)
    return Contract(
        workflow.id,
        [replace(each, schema=fragment(schemas[each.name])) for each in declared_inputs(workflow)],
        [id for id, instance in instances.items() if instance.type.role == "chat_input"],
    )


def input_schemas(workflow: Workflow, instances: Mapping[str, Instance]) -> dict[str, Json]:
    """With their annotations. The entry's own, else the one that was saved, else the port's."""
    saved = workflow.document.get("parameter_schema")
    saved = saved.get("properties") if isinstance(saved, dict) else None
    schemas = {}
    for entry in filter(is_well_formed, workflow.inputs):
        instance = instances.get(entry.get("node_id", ""))
        port = instance and instance.parameters.get(entry["port"])
        candidates = (
            entry.get("schema"),
            saved.get(entry["name"]) if isinstance(saved, dict) else None,
            dict(port.schema) if port else {},
        )
        schema = next(each for each in candidates if isinstance(each, dict))
        schemas[entry["name"]] = fragment(schema) | annotations(schema, entry)
    return schemas


def fragment(schema: Json) -> dict[str, Json]:
    """MAN-5: structure alone, at every depth."""
    given = schema.items() if isinstance(schema, dict) else ()
    kept = {key: value for key, value in given if key in KEYWORDS}
    if isinstance(kept.get("properties"), dict):
        kept["properties"] = {name: fragment(each) for name, each in kept["properties"].items()}
    if "items" in kept:
        kept["items"] = fragment(kept["items"])
    if isinstance(kept.get("required"), bool):  # MAN-2
        del kept["required"]
    if isinstance(default := kept.get("default"), list | dict):
        members = default.values() if isinstance(default, dict) else default
        if any(isinstance(member, list | dict) for member in members):  # MAN-7
            del kept["default"]
    return kept


def annotations(port: Mapping[str, Json], entry: Mapping[str, Json]) -> dict[str, Json]:
    """MAN-6: the author's replace the port's, and `null` removes one."""
    merged = {key: entry.get(key, port.get(key)) for key in _ANNOTATIONS}
    return {key: value for key, value in merged.items() if value is not None}
