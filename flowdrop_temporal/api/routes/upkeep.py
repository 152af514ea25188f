"""Routes that erase runs and sessions, collect blobs, and tell which nodes are slow or failing."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from flowdrop_temporal.api.access import Admin, Runs, Viewer
from flowdrop_temporal.api.bodies import body_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Success
from flowdrop_temporal.api.scope import InScope
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.client.erasing.collection import Collection
from flowdrop_temporal.client.erasing.erasure import Erasure
from flowdrop_temporal.client.erasing.store import MIN_AGE
from flowdrop_temporal.client.stats import MAX_RUNS, RUNS, WorkflowStats
from flowdrop_temporal.core.errors import InputError, NotFoundError

router = APIRouter(tags=["Upkeep"])


class Collect(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dry_run: bool = False
    min_age: float = Field(MIN_AGE, ge=0)


@router.delete("/pipeline/{id}", **described(Success[Erasure]))
async def erase_run(
    _: Admin,
    id: str,
    request: Request,
    flowdrop: Runs,
    dry_run: bool = False,
    drop_webhooks: bool = False,
) -> Response:
    """Erases a run that has ended, with all that it started and the blobs that only they use."""
    await _take_only(request, "dry_run", "drop_webhooks")
    return success(await flowdrop.erase(id, dry_run=dry_run, drop_webhooks=drop_webhooks))


@router.delete("/playground/sessions/{id}/data", **described(Success[Erasure]))
async def erase_session(
    _: Admin,
    scope: InScope,
    id: str,
    request: Request,
    flowdrop: Runs,
    dry_run: bool = False,
    drop_webhooks: bool = False,
) -> Response:
    """Erases anybody's session, with its memory, its transcript and the runs of its turns."""
    await _take_only(request, "dry_run", "drop_webhooks")
    erasure = await flowdrop.erase_session(
        id, dry_run=dry_run, drop_webhooks=drop_webhooks, only=scope.__contains__
    )
    return success(erasure)


@router.post("/system/gc", **described(Success[Collection], body=Collect))
async def collect_blobs(_: Admin, request: Request, flowdrop: Runs) -> Response:
    """Deletes the blobs that nothing names, and that are older than `min_age` seconds."""
    if request.query_params:
        raise InputError("This takes `dry_run` and `min_age` in its body, and no query.")
    body = await body_of(request, Collect)
    return success(await flowdrop.gc(min_age=body.min_age, dry_run=body.dry_run))


@router.get("/workflows/{id}/stats", **described(Success[WorkflowStats]))
async def read_stats(
    _: Viewer,
    id: str,
    flowdrop: Runs,
    folder: Folder,
    runs: Annotated[int, Query(ge=1, le=MAX_RUNS)] = RUNS,
) -> Response:
    """Each node's jobs, failures and seconds, over the latest `runs` that have ended."""
    stats = await flowdrop.stats(id, runs=runs)
    if not (stats.runs or stats.truncated or id in folder.library().workflows):
        raise NotFoundError(f"There is no workflow {id!r}.")
    return success(stats)


async def _take_only(request: Request, *known: str) -> None:
    """A `dry_run` that is misspelt, or is in the body, must not pass for a real erase."""
    if request.query_params.keys() - set(known) or (await body_of(request, _Any)).model_extra:
        raise InputError(f"This takes {' and '.join(known)} in its query, and nothing else.")


class _Any(BaseModel):
    model_config = ConfigDict(extra="allow")
