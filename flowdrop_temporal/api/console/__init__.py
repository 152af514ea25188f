"""Serves the console's files. They need no token, since all data comes from the API."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, RedirectResponse

router = APIRouter(include_in_schema=False)

_ROOT = Path(__file__).with_name("static")
# `mimetypes` depends on the machine, and a browser refuses a module of the wrong type.
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    file.relative_to(_ROOT).as_posix(): file for file in _ROOT.rglob("*") if file.suffix in TYPES
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # with the next line, no string can become markup
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@router.get("/")
@router.get("/console")
async def redirect_to_console() -> Response:
    """Redirect to a relative address, which works under any prefix, even one a proxy strips."""
    return RedirectResponse("console/")


@router.get("/console/{name:path}")
async def static_file(name: str) -> Response:
    if not (file := _FILES.get(name or "index.html")):
        raise HTTPException(404)
    return FileResponse(file, media_type=TYPES[file.suffix], headers=HEADERS)
