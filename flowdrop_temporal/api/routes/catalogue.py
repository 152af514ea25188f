"""Routes that fill an editor's palette: node types, their categories, and the lanes of ports."""

from fastapi import APIRouter, Response

from flowdrop_temporal.api.access import WorkflowReader
from flowdrop_temporal.api.editor import lanes, palette
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, Search
from flowdrop_temporal.api.replies import Category, NodeMetadata, PortConfiguration, Rows, Success
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.core.errors import NotFoundError

router = APIRouter(tags=["Catalogue"])


@router.get("/nodes", **described(Rows[NodeMetadata]))
def list_node_types(
    _: WorkflowReader, folder: Folder, page: Paging, search: Search, category: str = ""
) -> Response:
    """By category, then name (SCH-26). All of them, unless a page is asked for."""
    found = [
        each
        for each in map(palette.metadata_of, folder.library().node_types())
        if each
        and category in ("", each["category"])
        and search in f"{each['id']}\n{each['name']}\n{each['description']}".casefold()
    ]
    found.sort(key=lambda each: (each["category"], each["name"].casefold()))
    return page.reply_if_asked(found)


@router.get("/nodes/{id}", **described(Success[NodeMetadata]))
def read_node_type(_: WorkflowReader, id: str, folder: Folder) -> Response:
    type = folder.library().node_type(id)
    if not (found := type and palette.metadata_of(type)):
        raise NotFoundError(f"There is no node type {id!r}.")
    return success(found)


@router.get("/categories", **described(Rows[Category]))
def list_categories(_: WorkflowReader, folder: Folder) -> Response:
    """Those that have a node type (META-1)."""
    names = {each.category for each in folder.library().node_types()}
    return success([palette.category(name) for name in sorted(names)])


@router.get("/port-config", **described(Success[PortConfiguration]))
async def port_configuration(_: WorkflowReader) -> Response:
    return success(lanes.port_configuration())
