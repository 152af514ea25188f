"""What a model is told of a tool: what it does, and which parameters are open (EXPO-15)."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from flowdrop_temporal.core.schemas import repaired_schema
from flowdrop_temporal.core.values import Json, JsonSchema
from flowdrop_temporal.graph.contract import constraints, input_schemas
from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.manifest import is_well_formed
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.graph.plan import Contract, Tool
from flowdrop_temporal.graph.workflow import Workflow

EMPTY: tuple[Json, ...] = (None, "", [], {})
"""A setting with one of these values pins nothing. The editor saves them for untouched fields."""

_DEFINITIONS = "#/$defs/"
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def described(
    tool: Tool,
    instance: NodeInstance,
    fed: Collection[str],
    child_schemas: Mapping[str, JsonSchema] | None,
) -> Tool:
    """`fed` are the ports that an edge or an input fills. `child_schemas` are a sub-workflow's."""
    instance = instance.real or instance
    properties: dict[str, JsonSchema] = {}
    definitions: dict[str, Json] = {}
    required = []
    for name, parameter in instance.parameters.items():
        schema = parameter.schema if child_schemas is None else child_schemas.get(name)
        if schema is None or name in fed or not is_open(instance, name):
            continue
        setting = instance.settings.get(name, ABSENT)
        properties[name] = _hoisted(_plain(schema), name, definitions)
        if setting is not ABSENT and setting not in EMPTY:
            properties[name]["default"] = setting
        elif parameter.required or schema.get("required") is True:  # SCH-2
            required.append(name)
    parameters = _object_schema(properties, required, definitions)
    own = instance.config.get("instanceDescription")
    description = own if isinstance(own, str) and own.strip() else instance.type.description
    return replace(tool, description=description, parameters=parameters)


def sub_workflow_schemas(
    child: Workflow, instances: Mapping[str, NodeInstance]
) -> dict[str, JsonSchema]:
    """The schema of each input of a sub-workflow, and of its chat's message if no input is that."""
    entries = {entry["name"]: entry for entry in filter(is_well_formed, child.inputs)}
    schemas = {
        name: schema | constraints(child, entries[name])
        for name, schema in input_schemas(child, instances).items()
    }
    bound = {(entry.get("node_id"), entry.get("port")) for entry in entries.values()}
    chats = (id for id, each in instances.items() if each.type.role == "chat_input")
    if any((id, "message") not in bound for id in chats):
        schemas.setdefault("message", {"type": "string"})
    return schemas


def launch_parameters(
    workflow: Workflow, instances: Mapping[str, NodeInstance], contract: Contract
) -> JsonSchema:
    """The parameters of a tool that launches the workflow. A bare chat needs its message."""
    schemas = sub_workflow_schemas(workflow, instances)
    names = [each.name for each in contract.inputs]
    required = [each.name for each in contract.inputs if each.required]
    if contract.chat_nodes and "message" in schemas and "message" not in names:
        names, required = [*names, "message"], required if names else ["message"]
    definitions: dict[str, Json] = {}
    properties = {name: _hoisted(_plain(schemas[name]), name, definitions) for name in names}
    return _object_schema(properties, required, definitions)


def _object_schema(
    properties: dict[str, JsonSchema], required: list[str], definitions: dict[str, Json]
) -> JsonSchema:
    parameters: JsonSchema = {"type": "object", "properties": properties}
    parameters |= {"required": required} if required else {}
    return parameters | ({"$defs": definitions} if definitions else {})


def is_open(instance: NodeInstance, name: str) -> bool:
    """Whether a model may fill the parameter, provided that no edge or input does."""
    parameter = instance.parameters[name]
    is_pinned = parameter.configurable and instance.config.get(name) not in EMPTY  # DATA-11
    is_ours = name.startswith("__") or parameter.takes_tools or not parameter.for_models
    return bool(instance.is_exposed("input", name)) and not (is_pinned or is_ours)


def _plain(schema: JsonSchema) -> JsonSchema:
    """The schema without FlowDrop's own keywords and types, which providers refuse."""
    kept = {
        key: value
        for key, value in repaired_schema(dict(schema)).items()
        if not key.startswith("x-") and not (key == "required" and isinstance(value, bool))
    }
    if isinstance(kept.get("type"), str) and kept["type"] not in _TYPES:
        del kept["type"]
    if kept.get("type") == "array" and "prefixItems" not in kept:
        kept.setdefault("items", {})  # OpenAI refuses a list that says nothing of its items
    return kept


def _hoisted(schema: JsonSchema, port: str, definitions: dict[str, Json]) -> JsonSchema:
    """Move a parameter's `$defs` to the tool's, since a `$ref` counts from the top of a schema.

    They get the port's name in front, as two ports may have different classes of one name.
    """

    def renamed(part: Json) -> Json:
        if isinstance(part, list):
            return [renamed(each) for each in part]
        if not isinstance(part, dict):
            return part
        members = {key: renamed(value) for key, value in part.items()}
        if isinstance(target := part.get("$ref"), str) and target.startswith(_DEFINITIONS):
            members["$ref"] = f"{_DEFINITIONS}{port}_{target.removeprefix(_DEFINITIONS)}"
        return members

    moved: JsonSchema = renamed(schema)
    definitions |= {f"{port}_{name}": each for name, each in moved.pop("$defs", {}).items()}
    return moved
