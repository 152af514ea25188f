"""Reads the three standard shapes: the editor's JSON, and Drupal's embedded and slim YAML."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from flowdrop_temporal.core.errors import MalformedError, Problem
from flowdrop_temporal.core.values import Json, JsonObject, type_name
from flowdrop_temporal.graph.workflow import Edge, GraphNode, Origin, Side, Workflow

T = TypeVar("T", list[Json], dict[str, Json])

MAX_MEMBERS = 2000
"""The most members in a list or map of the file's structure. Validation allows fewer."""

OWN_SETTINGS = ("triggers", "labels", "concurrency")
"""The settings that FlowDrop lacks. People write them at a file's top, whatever its shape."""


def collection(value: Json, kind: type[T], place: str) -> T:
    """Check that a value is a list or a map. An empty one may be either, as PHP has only one."""
    if value is None or value in ([], {}):
        return kind()
    if not isinstance(value, kind):
        wanted = "a list" if kind is list else "a map"
        raise MalformedError(f"{place} must be {wanted}, but is of type {type_name(value)}")
    if len(value) > MAX_MEMBERS:
        raise MalformedError(f"{place} has {len(value):,} entries, far more than a workflow may")
    return value


def text(value: Json) -> str:
    """An id or a label as text, also if YAML read it as a number. Any other value gives ""."""
    return str(value) if type_name(value) in ("string", "number") else ""


class ExposedPorts:
    """Collects the ports that a node exposes by using them."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def expose(self, side: Side, port: str) -> None:
        self._names[f"{side}s"][port] = None

    def as_config(self) -> dict[str, Json]:
        sides = self._names.items()
        return {side: [{"id": name, "exposed": True} for name in names] for side, names in sides}


def read(document: JsonObject, source: str, origin: Origin) -> Workflow:
    if any("->" in text(edge) for edge in collection(document.get("edges"), list, "edges")):
        raise MalformedError("its edges are in the short form, in which nodes is a map by id")
    metadata = collection(document.get("metadata"), dict, "metadata")
    settings = collection(
        metadata.get("orchestrator_settings"), dict, "metadata.orchestrator_settings"
    )
    id = text(document.get("id"))
    workflow = Workflow(
        id,
        text(document.get("name")) or text(document.get("label")) or id,
        text(document.get("description")),
        *as_written(document),
        _listed(document, "input_ports"),
        _listed(document, "output_ports"),
        settings | {key: document[key] for key in OWN_SETTINGS if key in document},
        origin,
        source=source,
        document=document,
    )
    return _repaired(workflow) if origin == "file" else workflow


def as_written(document: JsonObject) -> tuple[list[GraphNode], list[Edge]]:
    """All of a document's nodes and edges, with no repairs."""
    nodes, edges = (enumerate(_listed(document, key)) for key in ("nodes", "edges"))
    return [_node(each, at) for at, each in nodes], [_edge(each, at) for at, each in edges]


def _listed(document: JsonObject, key: str) -> list[JsonObject]:
    members = enumerate(collection(document.get(key), list, key))
    return [collection(member, dict, f"{key}.{index}") for index, member in members]


def _node(node: JsonObject, position: int) -> GraphNode:
    data = collection(node.get("data"), dict, f"nodes.{position}.data")
    metadata = collection(data.get("metadata"), dict, f"nodes.{position}.data.metadata")
    id, config = text(node.get("id")), data.get("config", {})
    title = config.get("instanceTitle") if isinstance(config, dict) else None
    return GraphNode(
        id,
        position,
        type=text(metadata.get("node_type_id")) or text(metadata.get("id")) or None,
        executor=text(metadata.get("executor_plugin")) or None,
        label=text(title) or text(data.get("label")) or id,
        config=config,
        is_embedded="node_type_id" not in metadata or "configSchema" in metadata,
        defaults=metadata["config"] if isinstance(metadata.get("config"), dict) else {},
    )


def _edge(edge: JsonObject, position: int) -> Edge:
    ends = ("source", "target", "sourceHandle", "targetHandle")
    source, target, source_handle, target_handle = (text(edge.get(key)) for key in ends)
    has_condition = isinstance(edge.get("data"), dict) and bool(edge["data"].get("condition"))
    id = text(edge.get("id"))
    return Edge(id, position, source, target, source_handle, target_handle, has_condition)


def _repaired(workflow: Workflow) -> Workflow:
    """Drop duplicate nodes and dangling edges (STORE-10), and mend the oddities of real files."""
    repairs = []
    nodes: dict[str | int, GraphNode] = {}
    for node in workflow.nodes:
        if node.id in nodes:
            message = "several nodes have this id, so all but the last are dropped"
            repairs.append(Problem("W_NODE_DROPPED", message, f"node.{node.id}"))
        is_empty = node.config in (None, [])
        nodes[node.id or node.position] = replace(node, config={}) if is_empty else node

    edges: dict[str, Edge] = {}
    for edge in workflow.edges:
        edge = replace(
            edge,
            id=edge.id or f"edge without an id {edge.position}",
            source_handle=_full_handle(edge.source_handle, edge.source, "output"),
            target_handle=_full_handle(edge.target_handle, edge.target, "input"),
        )
        if missing := [end for end in (edge.source, edge.target) if end not in nodes]:
            message = f"{edge} is dropped, as there is no node {missing[0]!r}"
            repairs.append(Problem("W_EDGE_DROPPED", message, edge.locator))
            continue
        if earlier := edges.get(edge.id):
            message = f"{earlier} is dropped, as a later edge has its id"
            repairs.append(Problem("W_EDGE_DROPPED", message, earlier.locator))
        edges[edge.id] = edge

    wired: dict[str, ExposedPorts] = defaultdict(ExposedPorts)
    for edge in edges.values():
        wired[edge.source].expose("output", edge.source_port)
        wired[edge.target].expose("input", edge.target_port)
    for id, ports in wired.items():  # the embedded shapes have no other way to expose a port
        if (node := nodes[id]).is_embedded and isinstance(node.config, dict):
            nodes[id] = replace(node, config={"ports": ports.as_config(), **node.config})
    return replace(workflow, nodes=[*nodes.values()], edges=[*edges.values()], repairs=repairs)


def _full_handle(handle: str, node: str, side: Side) -> str:
    """Expand a handle that is only a port's name, as some of the editor's samples have."""
    is_bare = handle and "-input-" not in handle and "-output-" not in handle
    return f"{node}-{side}-{handle}" if is_bare else handle
