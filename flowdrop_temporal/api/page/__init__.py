"""Serves the page that mounts the FlowDrop editor. Like the console's, its files need no token."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from flowdrop_temporal.api import console
from flowdrop_temporal.api.access import WorkflowReader
from flowdrop_temporal.api.editor import palette
from flowdrop_temporal.api.editor.fields import GATE_FIELDS
from flowdrop_temporal.api.editor.lanes import CONTROL
from flowdrop_temporal.api.envelope import reply, success
from flowdrop_temporal.api.page import build
from flowdrop_temporal.api.page.bundle import Bundle
from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.graph.asking import TIMED_OUT

router = APIRouter(prefix="/editor", include_in_schema=False)

_FILES = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # the editor places and colours by `style`
    "img-src 'self' data:",  # so that no reply's Markdown can call another host
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = console.HEADERS | {"Content-Security-Policy": "; ".join(_POLICY)}


async def _bundle(request: Request) -> Bundle:
    bundle: Bundle = request.app.state.editor
    return bundle


Built = Annotated[Bundle, Depends(_bundle)]


@router.get("")
async def redirect_to_page(request: Request) -> Response:
    return RedirectResponse(f"editor/?{request.url.query}".rstrip("?"))


@router.post("/build")
async def require_build(_: WorkflowReader, bundle: Built, again: bool = False) -> Response:
    """Say how the build stands, and begin it on first use. `again` repeats one that failed."""
    is_ready = build.is_ready(bundle.folder)
    if not is_ready and (again or not bundle.failure):
        bundle.start()
    return success({"ready": is_ready, "news": bundle.news, "failure": bundle.failure})


@router.get("/build/{name}")
async def built_file(name: str, bundle: Built) -> Response:
    if name not in build.BUNDLE or not (file := bundle.folder / name).is_file():
        raise HTTPException(404)
    headers = _HEADERS | {"Cache-Control": "max-age=3600"}
    return FileResponse(file, media_type=console.TYPES[file.suffix], headers=headers)


@router.get("/gate")
async def gate(_: WorkflowReader) -> Response:
    """What a gate adds to a node."""
    port = palette.plain_port(TIMED_OUT, "output", CONTROL, palette.BRANCH)
    return success({"fields": GATE_FIELDS, "port": port})


@router.get("/icons/{name}.json")
def icons(name: str, bundle: Built, icons: str = "") -> Response:
    """Some icons of a set, as Iconify's own service gives them. A ready build may have none."""
    known = _icon_set(bundle.folder / f"icons-{name}.json") if name in build.ICON_SETS else {}
    drawn, aliases, wanted = known.get("icons", {}), known.get("aliases", {}), icons.split(",")
    parents = {each: aliases[each]["parent"] if each in aliases else each for each in wanted}
    found = {each: drawn[parent] for each, parent in parents.items() if parent in drawn}
    size: JsonObject = {key: known[key] for key in ("width", "height") if key in known}
    missing = [each for each in wanted if each not in found]
    return reply({"prefix": name, "icons": found, "not_found": missing, **size})


@lru_cache(maxsize=len(build.ICON_SETS))
def _read(file: Path) -> JsonObject:
    return dict(json.loads(file.read_bytes()))


def _icon_set(file: Path) -> JsonObject:
    return _read(file) if file.is_file() else {}


@router.get("/{name:path}")
async def static_file(name: str) -> Response:
    if not (file := _FILES.get(name or "index.html")):
        raise HTTPException(404)
    return FileResponse(file, media_type=console.TYPES[file.suffix], headers=_HEADERS)
