"""A workflow's nodes and edges, with all that the editor needs to draw them.

Whatever is added here is taken away again on a save, by `edits`.
"""

from collections import defaultdict
from collections.abc import Mapping

from flowdrop_temporal.api.editor import palette
from flowdrop_temporal.api.editor.fields import asking_fields, field_of, fitted
from flowdrop_temporal.api.editor.lanes import CONTROL, SINK, TOOL, lane_of
from flowdrop_temporal.api.editor.layouts import ui_schema
from flowdrop_temporal.api.editor.placeholders import placeholder
from flowdrop_temporal.api.editor.placing import placed
from flowdrop_temporal.api.replies import NodeMetadata, Port
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.values import Json, JsonObject, NodeConfig
from flowdrop_temporal.graph.instances import NodeInstance, named_entries
from flowdrop_temporal.graph.node_type import NodeType
from flowdrop_temporal.graph.plan import branch_key
from flowdrop_temporal.graph.standard_form import as_written, text
from flowdrop_temporal.graph.workflow import Edge, GraphNode, Side, Workflow

UNIVERSAL_NODE = "universalNode"

Wired = Mapping[Side, list[str]]

_DYNAMIC: dict[Side, str] = {"input": "dynamicInputs", "output": "dynamicOutputs"}
_SHOW_ALL_PORTS = ("default", "workflowNode", "simple", "square")
_LANES = {"trigger": CONTROL, "loop_back": CONTROL, "tool": TOOL, "error": "json"}


class Canvas:
    """`nodes` and `edges` match the lists of the workflow's document, member for member."""

    def __init__(self, workflow: Workflow, library: Library) -> None:
        self._library, self._instances = library, library.instances(workflow)
        self._wired: dict[str, dict[Side, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._edge_ids: set[str] = set()
        self._types: dict[tuple[str, str], NodeMetadata | None] = {}
        nodes, edges = as_written(workflow.document)
        stored = workflow.document
        self.edges = [self._edge(stored["edges"][each.position] or {}, each) for each in edges]
        self.nodes = placed(
            [self._node(stored["nodes"][each.position] or {}, each) for each in nodes],
            workflow.edges,
        )

    def _metadata(self, type: NodeType) -> NodeMetadata | None:
        if (key := (type.id, type.executor)) not in self._types:
            self._types[key] = palette.metadata_of(type)
        return self._types[key]

    def _edge(self, stored: JsonObject, edge: Edge) -> JsonObject:
        id = edge.id if edge.id and edge.id not in self._edge_ids else f"edge {edge.position}"
        self._edge_ids.add(id)
        made = stored | {"id": id}
        ends: tuple[tuple[str, Side, str, str], ...] = (
            ("source", "output", edge.source, edge.source_port or edge.source_handle),
            ("target", "input", edge.target, edge.target_port or edge.target_handle),
        )
        for end, side, node, port in ends:
            made |= {end: node} if node else {}
            if side == "output" and (source := self._instances.get(node)):
                spelt = (each for each in source.branches if branch_key(each) == branch_key(port))
                port = port if port in source.ports(side) else next(spelt, port)
            if port:
                made[f"{end}Handle"] = f"{node}-{side}-{port}"
                self._wired[node][side].append(port)
        return made

    def _node(self, stored: JsonObject, node: GraphNode) -> JsonObject:
        data, wired = dict(stored.get("data") or {}), self._wired[node.id]
        if not (node.type or wired):  # a decoration
            return stored | {"data": data}
        instance, own = self._instances.get(node.id), dict(data.get("metadata") or {})
        known = instance and self._metadata(instance.type)
        metadata: JsonObject = dict(known or placeholder(node, own, self._library.catalogue))
        if node.type:
            metadata |= {"id": node.type, "node_type_id": node.type}  # which may be an alias
        if instance and not known:
            metadata["description"] = "Its type cannot be shown. The server's log has the cause."
        if node.executor:
            metadata["executor_plugin"] = node.executor

        config = _drawable(node.config if isinstance(node.config, dict) else {}, metadata)
        for side in _DYNAMIC:
            metadata[f"{side}s"] = _ports(side, metadata, config, instance, wired[side])
        if not _shows(text(config.get("nodeType")) or metadata["type"], config, wired):
            config["nodeType"] = "default"

        schema = metadata["configSchema"]
        fields = schema["properties"]
        if instance:
            fields = fields | _dynamic_fields(instance) | asking_fields(instance)
        fields = fitted(fields, config, is_known=bool(known))
        if "ports" in config:  # so that a save can tell whether its sender changed them
            fields["ports"] = fields["ports"] | {"default": config["ports"]}
        metadata["configSchema"] = schema | {"properties": fields}
        metadata["uiSchema"] = ui_schema(fields, config)
        label = text(data.get("label")) or node.id
        data |= {"label": label, "config": config, "metadata": metadata, "nodeId": node.id}
        return stored | {"id": node.id, "type": UNIVERSAL_NODE, "data": data}


def _drawable(config: NodeConfig, metadata: JsonObject) -> NodeConfig:
    """The config with its branches and dynamic ports in full, as the editor reads no defaults."""
    made = dict(config)
    for key in ("branches", *_DYNAMIC.values()):
        default = metadata["config"].get(key)
        if key in config or default:
            entries = {each["name"]: each for each in named_entries(config.get(key, default))}
            made[key] = [each if key == "branches" else _whole(each) for each in entries.values()]
    return made


def _whole(port: JsonObject) -> JsonObject:
    label, lane = text(port.get("label")), text(port.get("dataType"))
    return port | {"label": label or port["name"], "dataType": lane or SINK}


def _ports(
    side: Side,
    metadata: JsonObject,
    config: NodeConfig,
    instance: NodeInstance | None,
    wired: list[str],
) -> list[Port]:
    """The type's ports, the node's own, and any other that has an edge, or that would not show."""
    ports: dict[str, Port] = {each["id"]: each for each in metadata[f"{side}s"]}
    own: dict[str, Port] = {}
    if side == "output":
        branches = [each["name"] for each in config.get("branches", ())]
        if instance:
            branches, usual = instance.branches, palette.default_branches(instance.type)
            branches = list(dict.fromkeys([*branches, *instance.exits]))
            ports = {id: each for id, each in ports.items() if id in branches or id not in usual}
        own = {name: palette.plain_port(name, side, CONTROL, palette.BRANCH) for name in branches}
    elif instance:
        parameters = instance.parameters
        names = (each["name"] for each in instance.definitions("dynamicParameters"))
        lanes = {n: lane_of(parameters[n].schema) for n in names if parameters[n].connectable}
        own = {name: palette.plain_port(name, side, lane) for name, lane in lanes.items()}
    ports = {id: each for id, each in own.items() if id not in ports} | ports
    for id in wired:
        if id not in ports:
            has_it = not instance or instance.takes_any(side) or id in instance.ports(side)
            note = "" if has_it or id in _LANES else "The node has no such port"
            ports[id] = palette.plain_port(id, side, _LANES.get(id, SINK), note)
    dynamic = {each["name"] for each in config.get(_DYNAMIC[side], ())}
    return [each for id, each in ports.items() if id not in dynamic]


def _dynamic_fields(instance: NodeInstance) -> JsonObject:
    return {
        name: field_of(name, each)
        for name, each in instance.parameters.items()
        if each.configurable and name not in instance.type.parameters
    }


def _shows(shape: str, config: NodeConfig, wired: Wired) -> bool:
    """Whether the editor, drawing a node in this shape, draws every port that has an edge."""
    ports = {*wired["input"], *wired["output"]}
    if shape in _SHOW_ALL_PORTS or not ports:
        return True
    if any(config.get(key) for key in _DYNAMIC.values()):
        return False
    if shape == "gateway":
        return set(wired["output"]) <= {each["name"] for each in config.get("branches", ())}
    return shape == "terminal" or (shape == "tool" and ports == {"tool"})


def anchor_of(node: Json) -> str:
    """The id of the node type that a node's metadata names."""
    for key in ("data", "metadata"):
        node = node.get(key) if isinstance(node, dict) else None
    return text(node.get("node_type_id")) or text(node.get("id")) if isinstance(node, dict) else ""
