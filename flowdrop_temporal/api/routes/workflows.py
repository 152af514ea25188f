"""Routes that store and read workflows. Those that are plain functions run in a thread."""

import asyncio
import hashlib
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api import replies
from flowdrop_temporal.api.access import Author, WorkflowReader
from flowdrop_temporal.api.bodies import body_of, json_of
from flowdrop_temporal.api.editor import interface
from flowdrop_temporal.api.editor.documents import served, times_of
from flowdrop_temporal.api.envelope import reply, success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, Search
from flowdrop_temporal.api.replies import Rows, StoredWorkflow, Success
from flowdrop_temporal.api.store import changes, versions
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.api.store.spelling import as_yaml
from flowdrop_temporal.api.store.versions import TAGGED, IfMatch
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.workflow import Workflow

router = APIRouter(prefix="/workflows", tags=["Workflows"])

_CHANGED = {412: {"model": replies.Refusal, "description": "`If-Match` names another version"}}


class AnyWorkflow(BaseModel, extra="allow"):
    """A workflow of any shape that a file may have."""

    nodes: list[Json] | dict[str, Json] | None


@router.get("", **described(Rows[StoredWorkflow]))
def list_workflows(
    _: WorkflowReader,
    folder: Folder,
    page: Paging,
    search: Search,
    tags: Annotated[str, Query(description="Comma-separated. It must have all of them.")] = "",
    sort: Literal["created_at", "updated_at", "name"] = "updated_at",
    order: Literal["asc", "desc"] = "desc",
) -> Response:
    library = folder.library()

    def matches(workflow: Workflow) -> bool:
        has = dict(workflow.document.get("metadata") or {}).get("tags")
        wanted = filter(None, map(str.strip, tags.split(",")))
        is_tagged = all(isinstance(has, list) and tag in has for tag in wanted)
        return is_tagged and search in workflow.name.casefold()

    def key(workflow: Workflow) -> tuple[int, str, str]:
        created, changed = times_of(workflow, library)
        moment = {"created_at": created, "updated_at": changed}.get(sort, 0)
        return moment, workflow.name.casefold(), workflow.id

    found = sorted(filter(matches, library.workflows.values()), key=key, reverse=order == "desc")
    return page.reply([served(each, library) for each in page.of(found)], len(found))


@router.post(
    "", **described(Success[StoredWorkflow], 201, body=changes.NewWorkflow, other={201: TAGGED})
)
async def create_workflow(caller: Author, request: Request, folder: Folder) -> Response:
    """Never overwrites: an id that is taken gives 409."""
    draft = await body_of(request, changes.NewWorkflow)
    saved = await asyncio.to_thread(changes.create, folder, draft, caller)
    return await asyncio.to_thread(_stored, saved, 201)


@router.post(
    "/import", **described(Success[StoredWorkflow], 201, body=AnyWorkflow, other={201: TAGGED})
)
async def import_workflow(caller: Author, request: Request, folder: Folder) -> Response:
    """Like creating one, from an export, a Drupal file or the short form, as JSON."""
    saved = await asyncio.to_thread(changes.import_document, folder, await json_of(request), caller)
    return await asyncio.to_thread(_stored, saved, 201)


@router.post("/validate", **described(Success[replies.Validation], body=AnyWorkflow))
async def validate_workflow(_: Author, request: Request, folder: Folder) -> Response:
    """`valid` says whether it could run, and `storable` whether it could be saved."""
    document = await json_of(request)
    report, storable = await asyncio.to_thread(
        lambda: changes.check_draft(folder.library(), document)
    )
    return success(
        replies.Validation(
            valid=not report.errors,
            storable=storable,
            errors=[f"{each.locator}: {each.message}" for each in report.errors],
            warnings=[f"{each.locator}: {each.message}" for each in report.warnings],
            details=report.errors + report.warnings,
        )
    )


@router.get("/{id}", **described(Success[StoredWorkflow], other={200: TAGGED}))
def read_workflow(_: WorkflowReader, id: str, folder: Folder) -> Response:
    return _stored(changes.Saved(id, folder.library()))


@router.put(
    "/{id}",
    **described(Success[StoredWorkflow], body=changes.Draft, other={200: TAGGED} | _CHANGED),
)
async def update_workflow(
    _: Author, id: str, request: Request, folder: Folder, if_match: IfMatch = None
) -> Response:
    """A member that is left out is kept, and one that is `null` is cleared."""
    draft = await body_of(request, changes.Draft)
    saved = await asyncio.to_thread(changes.update, folder, id, draft, if_match)
    return await asyncio.to_thread(_stored, saved)


@router.delete("/{id}", **described(Success[replies.Named], other=_CHANGED))
def delete_workflow(_: Author, id: str, folder: Folder, if_match: IfMatch = None) -> Response:
    """Its runs carry on."""
    changes.delete(folder, id, if_match)
    return success({"id": id}, message="The workflow is deleted.")


@router.get(
    "/{id}/export",
    **described(StoredWorkflow, other={200: {"content": {"application/x-yaml": {}}}}),
)
def export_workflow(
    _: WorkflowReader, id: str, folder: Folder, format: Literal["json", "yaml"] = "json"
) -> Response:
    """A file that the editor, the import route and the commands all read. It has no envelope."""
    library = folder.library()
    workflow = library.workflow(id)
    document = {**workflow.document, **served(workflow, library)}
    document.pop("interface", None)  # a file is read by its manifests, which say the same
    response = reply(document)
    if format == "yaml":
        response = Response(as_yaml(document), media_type="application/x-yaml")
    name = quote(f"{id}.{format}", safe="")
    response.headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    return response


@router.get(
    "/{id}/schema",
    **described(
        replies.WorkflowSchema,
        other={304: {"description": "Not modified"}, 404: {"model": replies.BareError}},
    ),
)
def workflow_schema(
    _: WorkflowReader,
    id: str,
    folder: Folder,
    annotated: Annotated[bool, Query(description="With titles and descriptions.")] = False,
    if_none_match: Annotated[str, Header()] = "",
) -> Response:
    """The contract of its inputs and outputs. It has no envelope (META-4 to META-8)."""
    library = folder.library()
    if not (workflow := library.workflows.get(id)):
        return reply({"error": "Workflow not found."}, 404)
    instances, version = library.instances(workflow), interface.version_of(workflow.document)
    saved = {key: workflow.document.get(key) for key in interface.SCHEMA_KEYS.values()}
    schemas = {
        key: each if each and isinstance(each, dict) else None for key, each in saved.items()
    }
    is_by_hand = not any(schemas.values()) and bool(workflow.inputs or workflow.outputs)
    if is_by_hand:
        schemas = interface.built(workflow, instances)
    for side, key in interface.SCHEMA_KEYS.items() if annotated else ():
        schemas[key] = interface.annotated(schemas[key], workflow, instances, side)

    # Editing a file by hand bumps no version, so its tag includes a digest of the schemas.
    digest = f"-{hashlib.sha256(dumps(schemas)).hexdigest()[:16]}" if is_by_hand else ""
    tag = f'"{version}{digest}{"-annotated" if annotated else ""}"'
    response = Response(status_code=304)
    if if_none_match != tag:
        response = reply({"schema_version": version, **schemas})
    response.headers["ETag"] = tag
    response.headers["Cache-Control"] = "no-cache" if annotated else "public, max-age=60"
    response.headers["Vary"] = "Authorization, Accept-Language" if annotated else "Authorization"
    return response


def _stored(saved: changes.Saved, status: int = 200) -> Response:
    library, id = saved.library, saved.id
    reshaped = "The file could not keep its form or its comments."
    more = {"message": f"{reshaped} The original is {saved.original}."} if saved.original else {}
    response = success(served(library.workflow(id), library), status, **more)
    response.headers["ETag"] = versions.tag_of(library, id)
    return response
