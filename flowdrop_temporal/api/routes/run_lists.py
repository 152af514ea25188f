"""Routes that list runs, and find them by their labels."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from flowdrop_temporal.api.access import Runs, Viewer
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Page, Paging, Search, truncation
from flowdrop_temporal.api.replies import Rows, RunRow
from flowdrop_temporal.api.scope import InScope, Scope
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.records import RunStatus, RunSummary
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.run_list import MAX_SEARCHED, RunList
from flowdrop_temporal.client.typed_filters import typed_labels, typed_time
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.graph.suggestions import did_you_mean

router = APIRouter(tags=["Runs"])

_PARAMETERS = (
    *("workflow_id", "status", "held", "parent", "label", "version"),
    *("started_after", "started_before", "search", "limit", "offset"),
)
_A_TIME = "ISO 8601, in UTC unless it names a zone, or a form like `-2 hours`."


async def _filter(
    request: Request,
    search: Search,
    status: RunStatus | None = None,
    held: Annotated[bool, Query(description="Only runs with a job that waits for retry.")] = False,
    parent: Annotated[str, Query(description="Only those that this run or map started.")] = "",
    label: Annotated[list[str] | None, Query(description="`order:42`. A run has each.")] = None,
    version: Annotated[str, Query(description="As a row has it.")] = "",
    started_after: Annotated[str, Query(description=_A_TIME)] = "",
    started_before: Annotated[str, Query(description=_A_TIME)] = "",
) -> RunFilter:
    """A filter that is ignored would pass all runs off as those asked for, so it is refused."""
    for name in request.query_params:
        if name not in _PARAMETERS:
            hint = did_you_mean(name, _PARAMETERS) or f". There are {', '.join(_PARAMETERS)}."
            raise MalformedError(f"{name[:100]!r} is no filter of this list{hint}")
        if name != "label" and len(set(request.query_params.getlist(name))) > 1:
            raise MalformedError(f"`{name}` must be one value.")
    return RunFilter(
        status=status,
        held=held,
        parent=parent or None,
        labels=typed_labels(filter(None, label or ())),
        version=version or None,
        started_after=typed_time(started_after, "started_after"),
        started_before=typed_time(started_before, "started_before"),
        search=search,
    )


Filter = Annotated[RunFilter, Depends(_filter)]


@router.get("/executions", **described(Rows[RunRow]))
async def list_runs(
    _: Viewer, scope: InScope, flowdrop: Runs, page: Paging, which: Filter, workflow_id: str = ""
) -> Response:
    """Open runs first, then the newest. With `truncated`, older runs were not searched."""
    return await _listed(flowdrop, scope, page, replace(which, workflow_id=workflow_id or None))


@router.get("/workflow/{id}/pipelines", **described(Rows[RunRow]))
async def list_runs_of_workflow(
    _: Viewer, scope: InScope, id: str, flowdrop: Runs, page: Paging, which: Filter
) -> Response:
    """Runs outlive their workflow, so an unknown one has an empty list."""
    return await _listed(flowdrop, scope, page, replace(which, workflow_id=id))


async def _listed(flowdrop: FlowDrop, scope: Scope, page: Page, which: RunFilter) -> Response:
    which = replace(which, is_allowed=scope.__contains__ if scope.is_limited else None)
    runs = RunList(flowdrop.index, which, MAX_SEARCHED)
    found, total = await runs.page(page.offset, page.limit)
    return page.reply([_row(run) for run in found], total, **truncation(runs.is_cut_short))


def _row(run: RunSummary) -> RunRow:
    return RunRow(
        id=run.id,
        workflow_id=run.workflow_id,
        status=run.status,
        paused_by=run.paused_by,
        pending_signal=run.pending_signal,
        is_held=run.is_held,
        awaits_place=run.awaits_place,
        created=run.started,
        updated=run.finished or run.started,
        finished=run.finished,
        version=run.version,
        labels=run.labels,
    )
