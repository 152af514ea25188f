"""A node type as an editor sees it: its ports, and the schema of its config form (SCH)."""

import logging
from collections.abc import Iterator, Mapping
from functools import lru_cache

from flowdrop_temporal.api.editor.forms import flattened
from flowdrop_temporal.api.editor.lanes import CONTROL, PIN, first_type, lane_of
from flowdrop_temporal.api.replies import Category, NodeMetadata, Port
from flowdrop_temporal.core.schemas import schema_fault
from flowdrop_temporal.core.values import Json, JsonSchema, dumps, loads, type_name
from flowdrop_temporal.graph.instances import DYNAMIC_PORT_KEYS, NodeInstance, named_entries
from flowdrop_temporal.graph.node_checks import RESERVED_CONFIG
from flowdrop_temporal.graph.node_type import ABSENT, NodeType, Output, Parameter
from flowdrop_temporal.graph.plan import GATE_PORT
from flowdrop_temporal.graph.workflow import GraphNode, Side

logger = logging.getLogger(__name__)

_CATEGORIES = {  # the icon, the colour and the description
    "calls": ("mdi:api", "#0ea5e9", "Call a service, or wait for one"),
    "data": ("mdi:database", "#f97316", "Read and reshape values"),
    "helpers": ("mdi:note-text", "#64748b", "Notes and logging"),
    "human": ("mdi:account-question", "#a855f7", "Ask a person"),
    "inputs": ("mdi:import", "#10b981", "Where values enter a run"),
    "logic": ("mdi:source-branch", "#eab308", "Branch and loop"),
    "models": ("mdi:brain", "#8b5cf6", "Ask a language model"),
    "outputs": ("mdi:export", "#3b82f6", "Where values leave a run"),
    "processing": ("mdi:cog", "#06b6d4", "Change and split text"),
    "text": ("mdi:format-text", "#14b8a6", "Write and convert text"),
    "timing": ("mdi:clock-outline", "#ec4899", "Wait for a time"),
    "tools": ("mdi:tools", "#84cc16", "Numbers, dates and sequences"),
    "workflows": ("mdi:sitemap", "#6366f1", "Run another workflow"),
}
_STARTS = "flowdrop_trigger:"  # the executors of start nodes
_CONFIG_ONLY = (*DYNAMIC_PORT_KEYS, "branches")  # SCH-5
_COMMON_CONFIG: dict[str, JsonSchema] = {  # SCH-21
    "instanceTitle": {"type": "string", "title": "Title"},
    "instanceDescription": {"type": "string", "title": "Description"},
}
_JOB_CONFIG: dict[str, JsonSchema] = {
    "maxRetries": {"title": "Retries", **RESERVED_CONFIG["maxRetries"]},
    "retryBackoff": {"title": "Seconds before a retry", **RESERVED_CONFIG["retryBackoff"]},
    "onFailure": {"title": "On failure", "type": "string", **RESERVED_CONFIG["onFailure"]},
    "ports": {"title": "Ports", "type": "object", "format": "hidden"},
}


def category(name: str) -> Category:
    icon, color, description = _CATEGORIES.get(name, ("mdi:puzzle", "#64748b", ""))
    return Category(name=name, label=_label(name), icon=icon, color=color, description=description)


def metadata_of(type: NodeType) -> NodeMetadata | None:
    """The editor's metadata for a node type, or None if the type is faulty (SCH-24)."""
    if fault := _fault(type):
        _report_once(type.id, fault)
        return None
    is_gateway = "branches" in type.parameters and not _fixed_branches(type)
    visual = "note" if type.role == "annotation" else "gateway" if is_gateway else "default"
    group = category(type.category)
    settings = {name: each for name, each in type.parameters.items() if _is_setting(name, each)}
    fields = {name: _field(name, each) for name, each in settings.items()}
    reserved = _COMMON_CONFIG | ({} if type.role == "annotation" else _JOB_CONFIG)
    return NodeMetadata(
        id=type.id,
        node_type_id=type.id,
        name=type.label or _label(type.id),
        type=visual,
        supportedTypes=[visual],
        description=type.description,
        category=type.category,
        version="1.0.0",
        icon=group["icon"],
        color=group["color"],
        tags=[type.role] if type.role else [],
        inputs=_ports(type, "input", dict(_inputs(type))),
        outputs=_ports(type, "output", dict(_outputs(type))),
        configSchema={
            "type": "object",
            "properties": fields | {key: reserved[key] for key in reserved if key not in fields},
            "required": [n for n, each in settings.items() if each.required > each.connectable],
        },
        config={name: field["default"] for name, field in fields.items() if "default" in field},
    )


def _inputs(type: NodeType) -> Iterator[tuple[str, JsonSchema]]:
    wired = {
        name: _schema(each)
        for name, each in type.parameters.items()
        if each.connectable and not _is_hidden(name, each)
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
    for name in _fixed_branches(type):
        yield name, _reserved(CONTROL, 0, "Fires if this branch is taken")
    if not type.terminal and "trigger" not in type.outputs:
        yield "trigger", _reserved(CONTROL, 100, "Fires when this node is done")
    if type.role != "annotation" and "error" not in type.outputs:
        yield "error", _reserved("json", 120, "Followed when this node fails")


def _fixed_branches(type: NodeType) -> list[str]:
    """The branches that config cannot change.

    They are served as ports, since an editor draws only the branches that it finds in a node's
    config.
    """
    branches = type.parameters.get("branches")
    if not branches or branches.configurable:
        return []
    return [each["name"] for each in named_entries(branches.default)]


def _reserved(lane: str, order: int, description: str) -> JsonSchema:
    return {PIN: lane, "x-port-order": order, "description": description}


def _ports(type: NodeType, side: Side, schemas: Mapping[str, JsonSchema]) -> list[Port]:
    """One side's ports, exposed as on a node that overrides no exposure (SCH-8, SCH-27)."""
    plain = NodeInstance(GraphNode("", 0, type.id, None, "", {}), type)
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
            exposedByDefault=bool(plain.is_exposed(side, id)),
        )
        if "default" in schema:
            port["defaultValue"] = schema["default"]
        if (order := schema.get("x-port-order")) and type_name(order) == "number":
            port["displayOrder"] = order
        ports.append(port)
    return ports


def _field(name: str, parameter: Parameter) -> JsonSchema:
    """A parameter's form field. It gets a single `type`, by which the editor picks a control."""
    field = {"title": _label(name), **_schema(parameter)}
    if name in _CONFIG_ONLY:
        defaults: tuple[Json, ...] = (parameter.default, parameter.schema.get("default"), [])
        default = next(each for each in defaults if isinstance(each, list))
        return field | {"type": "array", "format": "json", "default": default}
    if type := first_type(field) or ("string" if isinstance(parameter.default, str) else None):
        field["type"] = type
    if type in ("array", "object", None):
        field.setdefault("format", "json")
    return field


def _schema(parameter: Parameter) -> JsonSchema:
    default = {} if parameter.default is ABSENT else {"default": parameter.default}
    return flattened(parameter.schema) | default


def _is_setting(name: str, parameter: Parameter) -> bool:
    is_shown = name in _CONFIG_ONLY or not (name == "loop_back" or _is_hidden(name, parameter))
    return parameter.configurable and is_shown


def _is_hidden(name: str, parameter: Parameter) -> bool:
    """Whether the editor is not shown a parameter (SCH-4). A name with `__` is the engine's own."""
    schema = parameter.schema
    return schema.get("format") == "hidden" or schema.get("hidden") is True or name[:2] == "__"


def _fault(type: NodeType) -> str | None:
    ports: list[tuple[str, Parameter | Output]] = [*type.parameters.items(), *type.outputs.items()]
    for name, port in ports:
        if name in _CONFIG_ONLY and isinstance(port, Parameter) and port.connectable:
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


def _label(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")
