"""A workflow on its way in, without the editor's scratch state, and out, with its node types."""

from functools import cache

from flowdrop_temporal.api.console.layout import grid
from flowdrop_temporal.api.editor.interface import interface_of
from flowdrop_temporal.api.editor.palette import metadata_of
from flowdrop_temporal.api.replies import NodeMetadata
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
    """STORE-6. A node whose anchor does not resolve keeps its metadata and its `type`."""
    if not isinstance(node, dict):
        return node
    kept = {key: value for key, value in node.items() if key not in _SCRATCH}
    if isinstance(data := node.get("data"), dict):
        kept["data"] = {key: value for key, value in data.items() if key != "nodeId"}
        if library.node_type(anchor := _anchor(node)):
            kept["data"]["metadata"] = {"node_type_id": anchor}
            kept.pop("type", None)
    return kept


def served(workflow: Workflow, library: Library) -> dict[str, Json]:
    """STORE-14: the one shape of a workflow. It is as stored, with no repair (STORE-10)."""

    @cache
    def metadata(anchor: str) -> NodeMetadata | None:
        type = library.node_type(anchor)
        return metadata_of(type) if type else None

    def enriched(node: Json) -> Json:  # SCH-25
        if not (found := metadata(anchor := _anchor(node))):
            return node
        found = found | {"id": anchor, "node_type_id": anchor}  # it may be an older name
        return node | {"type": UNIVERSAL_NODE, "data": node["data"] | {"metadata": found}}

    document, (created, changed) = standard(workflow), times_of(workflow, library)
    envelope = {"version": "1.0.0", "schemaVersion": "1.0.0", "createdAt": iso(created)}
    made = {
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
    return made | ({"config": document["config"]} if "config" in document else {})


def times_of(workflow: Workflow, library: Library) -> tuple[int, int]:
    """When it was created and changed, in Unix seconds. The file tells, if the workflow cannot."""

    def moment(key: str) -> int:
        stated = workflow.document.get(key)
        is_sound = type(stated) is int and 0 <= stated < _YEAR_9999
        return int(stated or 0) if is_sound else library.modified_ns.get(workflow.id, 0) // 10**9

    return moment("created"), moment("changed")


def standard(workflow: Workflow) -> dict[str, Json]:
    """Its document, with the positions that the short form does not have."""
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
    for key in ("data", "metadata"):
        node = node.get(key) if isinstance(node, dict) else None
    return text(node.get("node_type_id")) or text(node.get("id")) if isinstance(node, dict) else ""
