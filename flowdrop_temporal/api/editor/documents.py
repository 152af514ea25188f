"""Converts a workflow between its stored form and the form that the editor sends and reads."""

from functools import cache

from flowdrop_temporal.api.console.layout import grid
from flowdrop_temporal.api.editor.interface import interface_of
from flowdrop_temporal.api.editor.palette import metadata_of
from flowdrop_temporal.api.replies import NodeMetadata, StoredWorkflow
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.graph.standard_form import text
from flowdrop_temporal.graph.workflow import Workflow

UNIVERSAL_NODE = "universalNode"
_SCRATCH = ("selected", "dragging", "deletable", "nodeId")
_EDITORS_CELL = (420, 400)
_YEAR_9999 = 253_370_000_000


def stripped(node: Json, library: Library) -> Json:
    """A node without the editor's scratch state or its copy of the node type (STORE-6).

    A node whose type is unknown keeps its metadata and its `type`.
    """
    if not isinstance(node, dict):
        return node
    kept = {key: value for key, value in node.items() if key not in _SCRATCH}
    if isinstance(data := node.get("data"), dict):
        kept["data"] = {key: value for key, value in data.items() if key != "nodeId"}
        if library.node_type(anchor := _anchor(node)):
            kept["data"]["metadata"] = {"node_type_id": anchor}
            kept.pop("type", None)
    return kept


def served(workflow: Workflow, library: Library) -> StoredWorkflow:
    """A workflow as every route returns it (STORE-14), with nothing repaired (STORE-10)."""

    @cache
    def metadata(anchor: str) -> NodeMetadata | None:
        type = library.node_type(anchor)
        return metadata_of(type) if type else None

    def enriched(node: Json) -> Json:  # SCH-25
        if not (found := metadata(anchor := _anchor(node))):
            return node
        found = found | {"id": anchor, "node_type_id": anchor}  # the anchor may be an alias
        return node | {"type": UNIVERSAL_NODE, "data": node["data"] | {"metadata": found}}

    document, (created, changed) = standard(workflow), times_of(workflow, library)
    envelope = {"version": "1.0.0", "schemaVersion": "1.0.0", "createdAt": iso(created)}
    made: StoredWorkflow = {
        "id": workflow.id,
        "name": workflow.name,
        "description": workflow.description,
        "nodes": [enriched(node) for node in document.get("nodes") or ()],
        "edges": document.get("edges") or [],
        "metadata": envelope | dict(document.get("metadata") or {}) | {"updatedAt": iso(changed)},
        "created": created,
        "changed": changed,
        "uid": document.get("uid"),
    }
    if interface := interface_of(workflow, library.instances(workflow)):
        made["interface"] = interface
    if "config" in document:
        made["config"] = document["config"]
    return made


def times_of(workflow: Workflow, library: Library) -> tuple[int, int]:
    """When a workflow was created and changed, in Unix seconds. The default is its file's time."""

    def moment(key: str) -> int:
        stated = workflow.document.get(key)
        is_sound = type(stated) is int and 0 <= stated < _YEAR_9999
        return int(stated or 0) if is_sound else library.modified_ns.get(workflow.id, 0) // 10**9

    return moment("created"), moment("changed")


def standard(workflow: Workflow) -> dict[str, Json]:
    """The workflow's document, with positions added if it was written in the short form."""
    placed = {"nodes": _placed(workflow)} if workflow.origin == "short_form" else {}
    return workflow.document | placed


def _placed(workflow: Workflow) -> list[Json]:
    forward = (edge for edge in workflow.edges if edge.target_port not in ("loop_back", "break"))
    cells = grid([node.id for node in workflow.nodes], ((e.source, e.target) for e in forward))
    width, height = _EDITORS_CELL
    return [
        workflow.document["nodes"][node.position]
        | {"position": {"x": cells[node.id][0] * width, "y": cells[node.id][1] * height}}
        for node in workflow.nodes
    ]


def _anchor(node: Json) -> str:
    """The id of the node type that a node's metadata names."""
    for key in ("data", "metadata"):
        node = node.get(key) if isinstance(node, dict) else None
    return text(node.get("node_type_id")) or text(node.get("id")) if isinstance(node, dict) else ""
