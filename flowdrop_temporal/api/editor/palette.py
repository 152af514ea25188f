"""A node type as an editor sees it: its ports, and the schema of its config form (SCH)."""

import logging
from collections.abc import Iterator, Mapping
from functools import lru_cache

from flowdrop_temporal.api.editor.fields import (
    CONFIG_ONLY,
    config_schema,
    is_hidden,
    label_of,
    schema_of,
)
from flowdrop_temporal.api.editor.forms import flattened
from flowdrop_temporal.api.editor.lanes import CONTROL, PIN, TOOL, lane_of
from flowdrop_temporal.api.editor.layouts import ui_schema
from flowdrop_temporal.api.replies import Category, NodeMetadata, Port
from flowdrop_temporal.core.schemas import schema_fault
from flowdrop_temporal.core.values import JsonSchema, dumps, loads, type_name
from flowdrop_temporal.graph.instances import NodeInstance, named_entries
from flowdrop_temporal.graph.node_type import NodeType, Output, Parameter
from flowdrop_temporal.graph.plan import GATE_PORT, TOOL_PORT
from flowdrop_temporal.graph.workflow import GraphNode, Side

logger = logging.getLogger(__name__)

_CATEGORIES = {  # the icon, the colour and the description
    "agents": ("mdi:robot", "#d946ef", "Let a model use tools"),
    "calls": ("mdi:api", "#0ea5e9", "Call a service, or wait for one"),
    "data": ("mdi:database", "#f97316", "Read and reshape values"),
    "helpers": ("mdi:note-text", "#64748b", "Notes and logging"),
    "human": ("mdi:account-question", "#a855f7", "Ask a person"),
    "human_in_loop": ("mdi:account-cancel", "#a855f7", "Handle what a person has declined"),
    "inputs": ("mdi:import", "#10b981", "Where values enter a run"),
    "logic": ("mdi:source-branch", "#eab308", "Branch and loop"),
    "memory": ("mdi:memory", "#f59e0b", "Remember between runs"),
    "models": ("mdi:brain", "#8b5cf6", "Ask a language model"),
    "outputs": ("mdi:export", "#3b82f6", "Where values leave a run"),
    "processing": ("mdi:cog", "#06b6d4", "Change and split text"),
    "text": ("mdi:format-text", "#14b8a6", "Write and convert text"),
    "timing": ("mdi:clock-outline", "#ec4899", "Wait for a time"),
    "tools": ("mdi:tools", "#84cc16", "Numbers, dates and sequences"),
    "workflows": ("mdi:sitemap", "#6366f1", "Run another workflow"),
}
BRANCH = "Fires if this branch is taken"
_WHOLE_SHAPES = ("default", "simple", "square", "terminal")  # those that draw every port
_STARTS = "flowdrop_trigger:"  # the executors of start nodes


def category(name: str) -> Category:
    icon, color, description = _CATEGORIES.get(name, ("mdi:puzzle", "#64748b", ""))
    return Category(
        name=name, label=label_of(name), icon=icon, color=color, description=description
    )


def metadata_of(type: NodeType) -> NodeMetadata | None:
    """The editor's metadata for a node type, or None if the type is faulty (SCH-24)."""
    if fault := _fault(type):
        _report_once(type.id, fault)
        return None
    shapes = _shapes(type)
    group, schema = category(type.category), config_schema(plain_node(type), shapes)
    fields = schema["properties"].items()
    return NodeMetadata(
        id=type.id,
        node_type_id=type.id,
        name=type.label or label_of(type.id),
        type=shapes[0],
        supportedTypes=shapes,
        description=type.description,
        category=type.category,
        version="1.0.0",
        icon=group["icon"],
        color=group["color"],
        tags=[type.role] if type.role else [],
        inputs=_ports(type, "input", dict(_inputs(type))),
        outputs=_ports(type, "output", dict(_outputs(type))),
        configSchema=schema,
        uiSchema=ui_schema(schema["properties"], {}),
        config={name: field["default"] for name, field in fields if "default" in field},
    )


def _shapes(type: NodeType) -> list[str]:
    """The shapes in which the editor can draw the type, its usual one first (SCH-20)."""
    if type.role == "annotation":
        return ["note"]
    # The editor draws a gateway with no other outputs than its branches.
    is_gateway = _has_own_branches(type) and type.outputs.keys() <= {"active_branches"}
    partial = ["gateway"] * is_gateway + ["tool"] * type.tool_exposed
    shapes = [each for each in type.shapes if each in (*_WHOLE_SHAPES, *partial)]
    shapes = shapes or ["gateway" if is_gateway else "default"]
    # Some ports of a partial shape could not be wired without a way back to the whole one.
    return list(dict.fromkeys([*shapes, *["default"] * (shapes[0] in partial)]))


def _inputs(type: NodeType) -> Iterator[tuple[str, JsonSchema]]:
    wired = {
        name: schema_of(each)
        for name, each in type.parameters.items()
        if each.connectable and not is_hidden(name, each)
    }
    if "loop_back" in wired:  # SCH-37: only this lane takes both a value and a trigger
        wired["loop_back"][PIN] = CONTROL
    if type.unified_input:  # SCH-17
        yield "input", {"type": "object", "description": f"Any of: {', '.join(wired)}"}
    yield from wired.items()
    reserved = {}
    if not type.executor.startswith(_STARTS):  # SCH-11
        reserved["trigger"] = _reserved(CONTROL, 100, "Runs this node after another")
        if type.role != "annotation" and not type.terminal:  # SCH-32
            reserved["loop_back"] = _reserved(CONTROL, 95, "Begins the next round of a loop")
    if type.role == "iterator":
        reserved["break"] = _reserved(CONTROL, 96, "Leaves the loop, with the results so far")
    if type.confirmation.dynamic:
        reserved[GATE_PORT] = _reserved("boolean", 105, "Asks a person first, if true")
    yield from (each for each in reserved.items() if each[0] not in wired)


def _outputs(type: NodeType) -> Iterator[tuple[str, JsonSchema]]:
    given = {name: flattened(each.schema) for name, each in type.outputs.items() if each.enabled}
    if type.unified_output:  # SCH-18
        shown = ", ".join(name for name in given if type.outputs[name].exposed)
        yield "output", {"type": "object", "description": f"All of: {shown}"}
    yield from given.items()
    for name in dict.fromkeys([*default_branches(type), *plain_node(type).exits]):
        yield name, _reserved(CONTROL, 0, BRANCH)
    if not type.terminal and "trigger" not in type.outputs:
        yield "trigger", _reserved(CONTROL, 100, "Fires when this node is done")
    if type.tool_exposed and type.role != "annotation" and TOOL_PORT not in type.outputs:  # SCH-13
        yield TOOL_PORT, _reserved(TOOL, 110, "Lets a model call it, and fill its empty inputs")
    if type.role != "annotation" and "error" not in type.outputs:
        yield "error", _reserved("json", 120, "Followed when this node fails")


def _has_own_branches(type: NodeType) -> bool:
    return getattr(type.parameters.get("branches"), "configurable", False)


def default_branches(type: NodeType) -> list[str]:
    branches = type.parameters.get("branches")
    return [each["name"] for each in named_entries(branches.default)] if branches else []


def plain_port(id: str, side: Side, lane: str, description: str = "") -> Port:
    return Port(
        id=id,
        name=id,
        type=side,
        dataType=lane,
        required=False,
        description=description,
        exposedByDefault=True,
    )


def _reserved(lane: str, order: int, description: str) -> JsonSchema:
    return {PIN: lane, "x-port-order": order, "description": description}


def plain_node(type: NodeType) -> NodeInstance:
    """A node of this type with no config."""
    return NodeInstance(GraphNode("", 0, type.id, None, "", {}), type)


def _ports(type: NodeType, side: Side, schemas: Mapping[str, JsonSchema]) -> list[Port]:
    """One side's ports, exposed as on a node that overrides no exposure (SCH-8, SCH-27)."""
    plain = plain_node(type)
    ports = []
    for id, schema in schemas.items():
        parameter = type.parameters.get(id) if side == "input" else None
        port = Port(
            id=id,
            name=schema.get("title", id),
            type=side,
            dataType=lane_of(schema),
            required=bool(parameter and parameter.required and not parameter.configurable),
            description=schema.get("description", ""),
            exposedByDefault=plain.is_exposed(side, id) or (side, id) == ("output", TOOL_PORT),
        )
        if "default" in schema:
            port["defaultValue"] = schema["default"]
        if (order := schema.get("x-port-order")) and type_name(order) == "number":
            port["displayOrder"] = order
        ports.append(port)
    return ports


def _fault(type: NodeType) -> str | None:
    ports: list[tuple[str, Parameter | Output]] = [*type.parameters.items(), *type.outputs.items()]
    for name, port in ports:
        if name in CONFIG_ONLY and isinstance(port, Parameter) and port.connectable:
            return f"{name} is a setting, and cannot be connectable"  # SCH-5
        if port.schema and (fault := _schema_fault(dumps(dict(port.schema)))):
            return f"the schema of {name} is invalid: {fault}"
    return None


@lru_cache(maxsize=4096)
def _schema_fault(schema: bytes) -> str | None:
    return schema_fault(loads(schema))


@lru_cache(maxsize=4096)
def _report_once(type_id: str, fault: str) -> None:
    logger.error("The node type %r is not served, as %s", type_id, fault)
