"""Converts between the three forms of a workflow's inputs and outputs.

The editor sends and reads an `interface`. A file stores manifests, `input_ports` and
`output_ports`. The contract is the pair of JSON Schemas that is built from the manifests.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from flowdrop_temporal.api.editor.lanes import PIN, lane_of
from flowdrop_temporal.api.replies import PublishedInterface
from flowdrop_temporal.core.values import Json, JsonSchema, equal
from flowdrop_temporal.graph.contract import annotations, constraints, structure_only
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import declared_inputs, is_well_formed
from flowdrop_temporal.graph.workflow import ManifestEntry, Side, Workflow

Instances = Mapping[str, NodeInstance]
EmptyList = Annotated[list[Json], Field(max_length=0)]
"""PHP's way to write an empty object."""

UNBUILT = "0.0.0"
SCHEMA_KEYS: dict[Side, str] = {"input": "parameter_schema", "output": "output_schema"}
_METADATA = {"name": "title", "description": "description", "examples": "examples"}


class PortBinding(BaseModel):
    node: str = Field(alias="nodeId")
    port: str = Field(alias="portId")


class InterfaceEntry(BaseModel):
    id: str
    bindings: list[PortBinding] = Field(default=[], max_length=1)
    lane: str | None = Field(default=None, alias="dataType")
    declared: dict[str, Json] | EmptyList | None = Field(default=None, alias="schema")
    name: str | None = None
    description: str | None = None
    examples: list[Json] | None = None
    required: bool | None = None

    def stored(self, side: Side) -> ManifestEntry:
        """This entry as a manifest stores it (MAN-20)."""
        entry: ManifestEntry = {"name": self.id}
        for binding in self.bindings:
            entry |= {"node_id": binding.node, "port": binding.port}
        if schema := dict(self.declared or {}) | ({PIN: self.lane} if self.lane else {}):
            entry["schema"] = schema
        if side == "input":
            given = (key for key in _METADATA if key in self.model_fields_set)
            entry |= {_METADATA[key]: getattr(self, key) for key in given}
            entry |= {"required": True} if self.required else {}
        return entry


class Interface(BaseModel):
    inputs: list[InterfaceEntry] | None = None
    outputs: list[InterfaceEntry] | None = None

    def manifests(self) -> dict[str, Json]:
        """Both manifests. A side that the request leaves out is cleared (STORE-4)."""
        return {
            "input_ports": [each.stored("input") for each in self.inputs or ()],
            "output_ports": [each.stored("output") for each in self.outputs or ()],
        }


def interface_of(workflow: Workflow, instances: Instances) -> PublishedInterface | None:
    """The `interface` that the editor reads, in which lane and schema are separate (MAN-21).

    Both come from the stored contract if that has the port.
    """
    required = {each.name for each in declared_inputs(workflow) if each.required}

    def published(side: Side) -> Iterator[dict[str, Json]]:
        for entry, source in _sources(workflow, instances, side):
            saved = _saved(workflow, side).get(entry["name"])
            schema = saved if isinstance(saved, dict) else source
            bound = (
                [{"nodeId": entry["node_id"], "portId": entry["port"]}] if "port" in entry else []
            )
            made = {"id": entry["name"], "dataType": _lane(schema), "bindings": bound}
            structure = structure_only(schema)
            # The editor saves what it has read, so it must read all that a launch checks.
            if side == "input" and (asked := constraints(workflow, entry)) != structure_only(asked):
                structure |= asked
            made |= {"schema": structure} if structure else {}
            if side == "input":
                notes = annotations(saved if isinstance(saved, dict) else {}, entry)
                made |= {key: notes[own] for key, own in _METADATA.items() if own in notes}
                made["required"] = entry["name"] in required
            yield made

    sides: PublishedInterface = {
        "inputs": list(published("input")),
        "outputs": list(published("output")),
    }
    return sides if any(sides.values()) else None


def built(workflow: Workflow, instances: Instances) -> dict[str, Json]:
    """Both schemas of the contract, from the manifests as they are now (MAN-5, MAN-18)."""
    contract: dict[str, Json] = dict.fromkeys(SCHEMA_KEYS.values())
    for side, key in SCHEMA_KEYS.items():
        if sources := list(_sources(workflow, instances, side)):
            properties = {
                e["name"]: structure_only(each) | {PIN: _lane(each)} for e, each in sources
            }
            contract[key] = {"type": "object", "properties": properties}
    bare = replace(workflow, document={})
    if required := [each.name for each in declared_inputs(bare) if each.required]:
        contract["parameter_schema"]["required"] = required
    return contract


def annotated(schema: Json, workflow: Workflow, instances: Instances, side: Side) -> Json:
    """Add the ports' and the author's titles, descriptions and examples to a schema (MAN-6)."""
    if not (isinstance(schema, dict) and isinstance(schema.get("properties"), dict)):
        return schema
    properties = dict(schema["properties"])
    for entry, source in _sources(workflow, instances, side):
        if isinstance(saved := properties.get(entry["name"]), dict):
            notes = annotations(source | saved, entry if side == "input" else {})
            plain = {key: saved[key] for key in saved if key not in _METADATA.values()}
            properties[entry["name"]] = plain | notes
    return schema | {"properties": properties}


def version_of(document: Mapping[str, Json]) -> str:
    """The contract's version, or `UNBUILT` if the document has no valid one (STORE-8)."""
    version = document.get("schema_version")
    is_sound = isinstance(version, str) and re.fullmatch(r"([0-9]{1,9}\.){2}[0-9]{1,9}", version)
    return str(version) if is_sound else UNBUILT


def next_version(before: Workflow, after: Workflow) -> str:
    """Major if a caller could break, minor for a new port, and patch for anything else."""
    major, minor, patch = map(int, version_of(before.document).split("."))
    old, new = _port_schemas(before), _port_schemas(after)
    needed = {each.name for each in declared_inputs(after) if each.required}
    needed -= {each.name for each in declared_inputs(before) if each.required}
    is_kept = all(port in new and equal(old[port], new[port]) for port in old)
    if needed or not is_kept or not any((major, minor, patch)):
        return f"{major + 1}.0.0"
    return f"{major}.{minor + 1}.0" if len(new) > len(old) else f"{major}.{minor}.{patch + 1}"


def _port_schemas(workflow: Workflow) -> dict[tuple[Side, str], Json]:
    return {
        (side, name): structure_only(schema)
        for side in SCHEMA_KEYS
        for name, schema in _saved(workflow, side).items()
    }


def _sources(
    workflow: Workflow, instances: Instances, side: Side
) -> Iterator[tuple[ManifestEntry, JsonSchema]]:
    """Each entry with its schema: the one that it declares, else its port's (MAN-5)."""
    for entry in filter(is_well_formed, workflow.inputs if side == "input" else workflow.outputs):
        schema: Mapping[str, Json] = {}
        if instance := instances.get(entry.get("node_id", "")):
            port = (instance.parameters if side == "input" else instance.outputs).get(entry["port"])
            schema = port.schema if port else {}
        declared = entry.get("schema")
        yield entry, declared if isinstance(declared, dict) else dict(schema)


def _saved(workflow: Workflow, side: Side) -> dict[str, Json]:
    schema = workflow.document.get(SCHEMA_KEYS[side])
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _lane(schema: Mapping[str, Json]) -> str:
    """The lane that the schema pins, even an unknown one, or else that of its type (SCH-36)."""
    pinned = schema.get(PIN)
    return pinned if isinstance(pinned, str) and pinned else lane_of(schema)
