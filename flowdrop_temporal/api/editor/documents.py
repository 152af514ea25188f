"""A workflow in the form that the editor reads."""

from flowdrop_temporal.api.editor.canvas import Canvas
from flowdrop_temporal.api.editor.interface import interface_of
from flowdrop_temporal.api.replies import StoredWorkflow
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.graph.workflow import Workflow

_YEAR_9999 = 253_370_000_000


def served(workflow: Workflow, library: Library) -> StoredWorkflow:
    """A workflow as every route returns it (STORE-14), with nothing dropped (STORE-10)."""
    document, canvas = workflow.document, Canvas(workflow, library)
    created, changed = times_of(workflow, library)
    made: StoredWorkflow = {
        "id": workflow.id,
        "name": workflow.name,
        "description": workflow.description,
        "nodes": list(canvas.nodes),
        "edges": list(canvas.edges),
        "metadata": shown_metadata(workflow, library),
        "created": created,
        "changed": changed,
        "uid": document.get("uid"),
    }
    if interface := interface_of(workflow, library.instances(workflow)):
        made["interface"] = interface
    if "config" in document:
        made["config"] = document["config"]
    return made


def shown_metadata(workflow: Workflow, library: Library) -> JsonObject:
    created, changed = times_of(workflow, library)
    envelope = {"version": "1.0.0", "schemaVersion": "1.0.0", "createdAt": iso(created)}
    return envelope | dict(workflow.document.get("metadata") or {}) | {"updatedAt": iso(changed)}


def times_of(workflow: Workflow, library: Library) -> tuple[int, int]:
    """When a workflow was created and changed, in Unix seconds. The default is its file's time."""

    def moment(key: str) -> int:
        stated = workflow.document.get(key)
        is_sound = type(stated) is int and 0 <= stated < _YEAR_9999
        return int(stated or 0) if is_sound else library.modified_ns.get(workflow.id, 0) // 10**9

    return moment("created"), moment("changed")
