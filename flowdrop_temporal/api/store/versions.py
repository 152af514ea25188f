"""`ETag` and `If-Match` for stored workflows, so that no save silently undoes another."""

import hashlib
import re
from typing import Annotated

from fastapi import Header

from flowdrop_temporal.api.envelope import PreconditionError
from flowdrop_temporal.api.store.folder import Library
from flowdrop_temporal.core.values import dumps

IfMatch = Annotated[
    list[str] | None,
    Header(description="The `ETag` that was read. If the workflow has changed since, 412."),
]

TAGGED = {
    "headers": {"ETag": {"description": "For `If-Match`.", "schema": {"type": "string"}}},
}


def tag_of(library: Library, id: str) -> str:
    """A workflow's `ETag`. It covers the file's time, as an edit may change only a comment."""
    version = [library.workflow(id).document, library.modified_ns.get(id)]
    return f'"{hashlib.sha256(dumps(version)).hexdigest()[:32]}"'


def require(library: Library, id: str, if_match: list[str] | None) -> None:
    """Raises unless the workflow is there, and in a version that the header names (RFC 9110)."""
    library.workflow(id)
    if if_match is None or (header := ",".join(if_match).strip()) == "*":
        return
    current, tags = tag_of(library, id), re.findall(r'(?:W/)?"[^"]*"', header)
    if current in tags:
        return
    if not tags or f"W/{current}" in tags:
        raise PreconditionError("`If-Match` takes a workflow's `ETag`, in quotes and with no `W/`.")
    raise PreconditionError(f"The workflow {id!r} has changed since it was read. Read it again.")
