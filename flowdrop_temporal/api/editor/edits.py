"""Turns the nodes and edges that are sent into those to store, with only what a person changed."""

from collections import defaultdict
from collections.abc import Iterable

from flowdrop_temporal.api.editor import palette
from flowdrop_temporal.api.editor.canvas import Canvas, anchor_of
from flowdrop_temporal.api.editor.fields import GATE_FIELDS, entered
from flowdrop_temporal.api.editor.placing import has_position
from flowdrop_temporal.api.editor.rebasing import is_same, rebased
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.values import Json, JsonObject, NodeConfig
from flowdrop_temporal.graph.files import parse_workflow
from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.graph.standard_form import text
from flowdrop_temporal.graph.tool_schemas import EMPTY
from flowdrop_temporal.graph.workflow import Side, Workflow

_SCRATCH = ("selected", "dragging", "deletable", "nodeId")
_SCRATCH_DATA = ("nodeId", "executionInfo")
_STYLING = ("style", "class", "markerEnd", "selected")
_STYLING_DATA = ("metadata", "targetNodeType", "targetCategory")
_ENDS = ("source", "sourceHandle", "target", "targetHandle")
_TRIES_TO_PIN_FEW = 3


class Edits:
    """Compares what is sent with what an editor is shown of the stored workflow."""

    def __init__(self, stored: Workflow, library: Library) -> None:
        self._library, self._is_short = library, stored.origin == "short_form"
        canvas, document = Canvas(stored, library), stored.document
        self._nodes = _indexed(document.get("nodes") or (), canvas.nodes, ("id",))
        self._edges = _indexed(document.get("edges") or (), canvas.edges, _ENDS)

    def node(self, sent: Json) -> Json:
        if not isinstance(sent, dict):
            return sent
        stored, shown = _taken(self._nodes, sent, ("id",)) or ({}, {})
        is_drawn = _is_drawn(sent)
        if not (shown and anchor_of(sent) == anchor_of(shown) and is_drawn == _is_drawn(shown)):
            return self._new_node(sent) if is_drawn else _stripped(sent, self._library)
        if not is_drawn:
            return rebased(stored, shown, _stripped(sent, self._library))
        data, was = sent["data"], shown["data"]
        data = _reverted(data, was, ("metadata", *_SCRATCH_DATA))
        data |= {"config": _config(sent["data"], was), "extensions": _extensions(data, was)}
        if not data["extensions"]:
            data = _reverted(data, was, ("extensions",))
        made = _reverted(sent, shown, ("type", *_SCRATCH)) | {"data": data}
        # The editor measures every node, which alone is no change.
        return rebased(stored, shown, _reverted(made, shown, ("measured",)))

    def _new_node(self, sent: JsonObject) -> Json:
        made, type = _stripped(sent, self._library), self._library.node_type(anchor_of(sent))
        if not (metadata := type and palette.metadata_of(type)):
            return made
        data, fields = made["data"], GATE_FIELDS | metadata["configSchema"]["properties"]
        values = {key: entered(fields.get(key, {}), v) for key, v in data["config"].items()}
        data["config"] = {key: value for key, value in values.items() if value is not ABSENT}
        if self._is_short:  # which leaves defaults out, unless they pin a tool's port (DATA-11)
            ports = {port["id"] for port in metadata["inputs"]}
            data["config"] = {
                key: value
                for key, value in data["config"].items()
                if not _is_default(fields, key, value) or (key in ports and value not in EMPTY)
            }
            data["extensions"] = _extensions(data, {})
        return made

    def edge(self, sent: Json) -> Json:
        if not isinstance(sent, dict):
            return sent
        stored, shown = _taken(self._edges, sent, _ENDS) or ({}, {})
        # The editor styles every edge by its ports.
        is_styled = text(sent.get("style")).startswith("stroke: var(--fd-edge")
        if is_styled and (shown or self._is_short):
            data = _reverted(_map(sent, "data"), _map(shown, "data"), _STYLING_DATA)
            sent = _reverted(
                sent | {"data": data}, shown, _STYLING if data else (*_STYLING, "data")
            )
        if is_styled and shown and "id" not in (stored or {}):  # it had one only to be drawn
            sent = _reverted(sent, shown, ("id",))
        return rebased(stored, shown, sent) if shown else _reverted(sent, {}, ("selected",))


def expose_wired_ports(document: JsonObject, sent: list[Json], library: Library) -> None:
    """The editor draws hidden ports too, and cannot expose one. So an edge does (EXPO-3)."""
    workflow = parse_workflow(document, "The workflow")
    instances = library.instances(workflow)
    drawn = {text(node.get("id")) for node in sent if _is_drawn(node)} & instances.keys()
    for edge in workflow.edges:
        ends: tuple[tuple[str, Side, str], ...] = (
            (edge.source, "output", edge.source_port),
            (edge.target, "input", edge.target_port),
        )
        for id, side, port in ends:
            if id in drawn and instances[id].is_exposed(side, port) is False:
                node = document["nodes"][at := instances[id].node.position]
                config = _exposing(_map(node["data"], "config"), f"{side}s", port)
                document["nodes"][at] = node | {"data": node["data"] | {"config": config}}


def pin_positions(document: JsonObject, sent: list[Json], library: Library) -> None:
    """Store the position of each node that the layout would no longer put where it was seen."""
    for attempt in range(_TRIES_TO_PIN_FEW + 1):
        nodes = document["nodes"]
        loose = [at for at, node in enumerate(nodes) if has_position(sent[at]) > has_position(node)]
        if loose and attempt < _TRIES_TO_PIN_FEW:
            laid = Canvas(parse_workflow(document, repair=False), library).nodes
            loose = [at for at in loose if laid[at]["position"] != sent[at]["position"]]
        if not loose:
            return
        for at in loose:
            nodes[at] = nodes[at] | {"position": sent[at]["position"]}


def _config(sent: JsonObject, shown: JsonObject) -> NodeConfig:
    """Undo what the side panel does by itself: it sorts the settings, and fills in defaults."""
    config, before = sent["config"], shown["config"]
    fields = GATE_FIELDS | shown["metadata"]["configSchema"]["properties"]  # for a new gate
    made = {}
    for key in {**before, **config}:
        field, value = fields.get(key, {}), config.get(key, ABSENT)
        if value is not ABSENT and not (key in before and is_same(before[key], value)):
            value = entered(field, value)
            is_unset = value == "" and field.get("default") is None
            if is_unset or (key not in before and _is_default(fields, key, value)):
                value = ABSENT
        if value is not ABSENT:
            made[key] = value
    # An editor keeps the `ports` that it loaded, also after a save has exposed more.
    loaded = _map(_map(sent["metadata"]["configSchema"], "properties"), "ports").get("default")
    return _reverted(made, before, ("ports",)) if is_same(loaded, config.get("ports")) else made


def _extensions(sent: JsonObject, shown: JsonObject) -> JsonObject:
    """The extensions, without the display settings that the side panel fills in."""
    extensions, before = _map(sent, "extensions"), _map(_map(shown, "extensions"), "ui")
    ui = _map(extensions, "ui")
    kept = {key: each for key, each in ui.items() if each or key in before}
    kept = before | kept if ui else {}  # the panel drops those that it does not know
    for key in ("portOrder", "hiddenPorts"):
        if key not in ui:
            kept.pop(key, None)
    return extensions | {"ui": kept} if kept or before else _reverted(extensions, {}, ("ui",))


def _exposing(config: NodeConfig, side: str, port: str) -> NodeConfig:
    ports = _map(config, "ports")
    if isinstance(entries := ports.get(side), dict) and entries:
        entries = entries | {port: _map(entries, port) | {"exposed": True}}
    else:
        listed = entries if isinstance(entries, list) else []
        others = [
            each for each in listed if not (isinstance(each, dict) and each.get("id") == port)
        ]
        entries = [*others, {"id": port, "exposed": True}]
    return config | {"ports": ports | {side: entries}}


def _stripped(node: JsonObject, library: Library) -> JsonObject:
    """A node without the editor's scratch state or its copy of the node type (STORE-6).

    A node whose type is unknown keeps its metadata and its `type`.
    """
    kept = _reverted(node, {}, _SCRATCH)
    if isinstance(data := node.get("data"), dict):
        kept["data"] = _reverted(data, {}, _SCRATCH_DATA)
        if library.node_type(anchor := anchor_of(node)):
            kept["data"]["metadata"] = {"node_type_id": anchor}
            kept.pop("type", None)
    return kept


def _is_drawn(node: Json) -> bool:
    """Whether a node has been in an editor, which gives it its type's form."""
    data = _map(node, "data")
    return isinstance(data.get("config"), dict) and bool(
        _map(_map(data, "metadata"), "configSchema")
    )


def _is_default(fields: JsonObject, key: str, value: Json) -> bool:
    field = fields.get(key, {})
    return "default" in field and is_same(field["default"], value)


def _reverted(sent: JsonObject, shown: JsonObject, keys: Iterable[str]) -> JsonObject:
    """`sent`, with these members as they were shown."""
    made = dict(sent)
    for key in keys:
        if key in shown:
            made[key] = shown[key]
        else:
            made.pop(key, None)
    return made


def _map(parent: Json, key: str) -> JsonObject:
    member = parent.get(key) if isinstance(parent, dict) else None
    return member if isinstance(member, dict) else {}


_Index = dict[tuple[str, ...], list[tuple[Json, JsonObject]]]


def _indexed(stored: Iterable[Json], shown: list[JsonObject], keys: tuple[str, ...]) -> _Index:
    index: _Index = defaultdict(list)
    for each, copy in zip(stored, shown, strict=True):
        index[tuple(text(copy.get(key)) for key in keys)].append((each, copy))
    return index


def _taken(
    index: _Index, sent: JsonObject, keys: tuple[str, ...]
) -> tuple[Json, JsonObject] | None:
    """The stored and the shown form of what is sent, if it is not new."""
    found = index.get(tuple(text(sent.get(key)) for key in keys))
    return found.pop(0) if found else None
