"""The route that shows who holds the places of each concurrency key."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Success
from flowdrop_temporal.api.scope import InScope
from flowdrop_temporal.client.limits import LimitRecord

router = APIRouter(tags=["Runs"])


@router.get("/limits", **described(Success[list[LimitRecord]]))
async def list_limits(
    _: Viewer,
    scope: InScope,
    flowdrop: Runs,
    workflow_id: str = "",
    value: Annotated[str | None, Query(description="Only this value of the key.")] = None,
) -> Response:
    """The 100 keys for which the most runs wait, with the holders of each. Needs no worker."""
    found = await flowdrop.limits(workflow_id or None, value=value, only=scope.__contains__)
    return success(found)


@router.get("/pipeline/{id}/limit", **described(Success[LimitRecord | None]))
async def run_limit(_: Viewer, id: str, flowdrop: Runs) -> Response:
    """The key whose place this run holds or waits for. Needs no worker."""
    return success(await flowdrop.limit_of(id))
