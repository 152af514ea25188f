"""Turns the short form, which is for writing by hand, into the slim standard shape.

id: shout
inputs: {name: greet.variables}
nodes:
  greet: {type: prompt_template, template: "Hello, {{ variables }}"}
  reply: chat_output
edges:
  - greet.prompt -> reply.message
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.schemas import schema_fault
from flowdrop_temporal.core.values import Json, JsonObject, JsonSchema, dumps, type_name
from flowdrop_temporal.graph.standard_form import ExposedPorts, collection, text
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.workflow import Side

NAMED_LISTS = ("branches", "dynamicInputs", "dynamicOutputs")
SETTINGS = ("max_iterations", "on_cancel", "on_failure", "triggers", "labels", "concurrency")
_KEYS = ("id", "name", "description", "inputs", "outputs", "nodes", "edges", "layout", *SETTINGS)
_ANNOTATIONS = ("required", "title", "description", "examples")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_SCHEMA = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"),
    *("properties", "additionalProperties", "patternProperties", "propertyNames"),
    *("minProperties", "maxProperties", "dependentRequired"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "$ref", "$defs"),
)


def is_short(document: JsonObject) -> bool:
    return isinstance(document.get("nodes"), dict) and bool(document["nodes"])


def expand(short: JsonObject) -> JsonObject:
    _refuse_unknown_keys(short, _KEYS, "")
    nodes = {id: _node(id, each) for id, each in collection(short["nodes"], dict, "nodes").items()}
    used: dict[str, ExposedPorts] = defaultdict(ExposedPorts)

    def port(written: str, side: Side) -> tuple[str, str]:
        node, name = _split(written.strip(), nodes)
        if not (node and name):
            raise MalformedError(f"{written.strip()!r} must read `node.port`, or `node`")
        used[node].expose(side, name)
        return node, name

    def edge(position: int, written: Json) -> JsonObject:
        if not isinstance(written, str) or written.count("->") != 1:
            raise MalformedError(f"edges.{position} must read `a.out -> b.in`, or `a -> b`")
        left, right = written.split("->")
        (source, out), (target, into) = port(left, "output"), port(right, "input")
        return {
            "id": f"edge-{position}",
            "source": source,
            "sourceHandle": f"{source}-output-{out}",
            "target": target,
            "targetHandle": f"{target}-input-{into}",
        }

    def entry(name: str, written: Json, side: Side) -> JsonObject:
        key = "to" if side == "input" else "from"
        if isinstance(written, str):
            written = {key: written}
        details = dict(collection(written, dict, f"{side}s.{name}"))
        if "default" in details:  # MAN-11 delivers only what the caller sent
            raise MalformedError(f"{side}s.{name}.default: set it on the node that it is bound to")
        _refuse_unknown_keys(details, (key, *_ANNOTATIONS, *_SCHEMA), f"{side}s.{name}: ")
        made: JsonObject = {"name": name}
        if key in details:
            if not text(details[key]):
                raise MalformedError(f"{side}s.{name}.{key} must name one port, as `node.port`")
            made["node_id"], made["port"] = port(text(details.pop(key)), side)
        made |= {each: details.pop(each) for each in _ANNOTATIONS if each in details}
        if isinstance(made.get("required"), list) and details.get("type") == "object":
            details["required"] = made.pop("required")  # its members, as in JSON Schema
        if not isinstance(made.get("required", False), bool):
            raise MalformedError(f"{side}s.{name}.required must be true or false")
        if details and (fault := _input_schema_fault(details)):
            raise MalformedError(f"{side}s.{name}: {fault}")
        return made | ({"schema": details} if details else {})

    def entries(side: Side) -> list[JsonObject]:
        declared = collection(short.get(f"{side}s"), dict, f"{side}s")
        return [entry(name, written, side) for name, written in declared.items()]

    standard: JsonObject = {
        **{key: short[key] for key in ("id", "name", "description") if key in short},
        "nodes": list(nodes.values()),
        "edges": [edge(*each) for each in enumerate(collection(short.get("edges"), list, "edges"))],
        "input_ports": entries("input"),
        "output_ports": entries("output"),
        "metadata": {"orchestrator_settings": {k: short[k] for k in SETTINGS if k in short}},
    }
    for id in used.keys() & nodes.keys():
        config = nodes[id]["data"]["config"]
        if f"{id}-output-tool" in (each["sourceHandle"] for each in standard["edges"]):
            # A tool's `query: null` leaves that port to the model, even if it is a hidden one.
            for key in [key for key, value in config.items() if value is None]:
                used[id].expose("input", key)
        nodes[id]["data"]["config"]["ports"] = used[id].as_config()
    for id, drawn in collection(short.get("layout"), dict, "layout").items():
        if id in nodes:  # a node may have been deleted by hand
            _place(nodes[id], dict(collection(drawn, dict, f"layout.{id}")))
    return standard


def _place(node: JsonObject, drawn: JsonObject) -> None:
    """Give a node its position, and the editor's other display settings."""
    if position := {axis: drawn.pop(axis) for axis in "xy" if axis in drawn}:
        if [type_name(each) for each in position.values()] != ["number", "number"]:
            raise MalformedError(f"layout.{node['id']} needs both x and y, as numbers")
        node["position"] = position
    if drawn:
        node["data"]["extensions"] = {"ui": drawn}


def _refuse_unknown_keys(keys: Iterable[str], known: Sequence[str], place: str) -> None:
    for key in keys:
        if key not in known:
            hint = did_you_mean(key, known)
            raise MalformedError(f"{place}{key!r} is none of {', '.join(known)}{hint}")


def _input_schema_fault(schema: JsonSchema) -> str | None:
    if isinstance(type := schema.get("type"), str) and type not in _TYPES:
        hint = did_you_mean(type, _TYPES) or f". There are {', '.join(_TYPES)}"
        return f"{type!r} is no type{hint}"
    return schema_fault(schema)


def _node(id: str, written: Json) -> JsonObject:
    if not isinstance(written, dict):
        written = {"type": written}
    if not (isinstance(written.get("type"), str) and written["type"]):
        raise MalformedError(f"nodes.{id} needs a type, as in `{id}: {{type: http_request}}`")
    config = {
        key: value for key, value in written.items() if key not in ("type", "label", "config")
    }
    config |= collection(written.get("config"), dict, f"nodes.{id}.config")
    if "ports" in config:
        raise MalformedError(f"nodes.{id}.ports: in this form, wiring a port exposes it")
    config = {key: expand_setting(key, value) for key, value in config.items()}
    label, metadata = written.get("label", id), {"node_type_id": written["type"]}
    return {"id": id, "data": {"label": label, "config": config, "metadata": metadata}}


def expand_setting(key: str, written: Json) -> Json:
    """Lists of named things may be maps, or just the names."""
    if key in NAMED_LISTS and isinstance(written, dict):
        return [{"name": name, "value": value} for name, value in written.items()]
    if key in NAMED_LISTS and isinstance(written, list):
        return [_named(each, is_branch=key == "branches") for each in written]
    return written


def _named(written: Json, *, is_branch: bool) -> Json:
    """Expand a bare name. A bare branch such as `404` is both a port's name and its value."""
    if isinstance(written, dict | list):
        return written
    name = written if isinstance(written, str) else dumps(written).decode()
    return {"name": name, "value": written} if is_branch else {"name": name}


def _split(written: str, nodes: JsonObject) -> tuple[str, str]:
    """Split `node.port`, either of which may hold dots. With no port, the port is `trigger`."""
    if written in nodes or "." not in written:
        return written, "trigger"
    node, _, port = written.rpartition(".")
    if node not in nodes:
        node = max((id for id in nodes if written.startswith(f"{id}.")), key=len, default=node)
        port = written[len(node) + 1 :]
    return node, port
