"""The route that an outside platform polls for the runs that have ended (OCX)."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from typing_extensions import TypedDict

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.scope import InScope
from flowdrop_temporal.client.finished import PAGE_RUNS, FinishedRun, Poll
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.typed_filters import typed_labels
from flowdrop_temporal.core.errors import MalformedError

router = APIRouter(tags=["Runs"])

_PARAMETERS = ("cursor", "workflow_id", "label", "limit")


class Finished(TypedDict):
    success: Literal[True]
    data: list[FinishedRun]
    cursor: str
    has_more: bool


@router.get("/finished", **described(Finished))
async def finished_runs(
    _: Viewer,
    scope: InScope,
    flowdrop: Runs,
    request: Request,
    cursor: Annotated[str, Query(description="That of the last poll, or a time.")] = "",
    workflow_id: str = "",
    label: Annotated[list[str] | None, Query(description="`source:n8n`. A run has each.")] = None,
    limit: Annotated[int, Query(description="Corrected to between 1 and 100.")] = PAGE_RUNS,
) -> Response:
    """The runs that have ended since the cursor, oldest first. With none, the latest."""
    if unknown := [name for name in request.query_params if name not in _PARAMETERS]:
        known = ", ".join(_PARAMETERS)
        raise MalformedError(f"{unknown[0][:100]!r} is no parameter of a poll. There are {known}.")
    which = RunFilter(
        workflow_id=workflow_id or None,
        labels=typed_labels(filter(None, label or ())),
        is_allowed=scope.__contains__ if scope.is_limited else None,
    )
    page = await Poll(flowdrop.index, which).page(cursor, limit)
    return success(page.runs, cursor=page.cursor, has_more=page.has_more)
