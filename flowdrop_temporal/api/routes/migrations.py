"""The route that moves an open run to today's file of its workflow."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api.access import Operator, Runs
from flowdrop_temporal.api.bodies import body_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Success
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.core.errors import FlowDropError
from flowdrop_temporal.engine.migration.report import IN_WORDS, Migration

router = APIRouter(tags=["Runs"])


# Unknown keys are refused, since a misspelt `dry_run` would move the run.
class Migrate(BaseModel, extra="forbid"):
    dry_run: bool = False
    reason: str | None = None


@router.post("/pipelines/{id}/migrate", **described(Success[Migration], 200, 202, body=Migrate))
async def migrate(
    caller: Operator,
    id: str,
    request: Request,
    flowdrop: Runs,
    folder: Folder,
    dry_run: bool = False,
) -> Response:
    """Moves an open run to today's file, between jobs. 409 `CANNOT_MIGRATE` changes nothing.

    202 says that it is undecided: no worker has seen the request, or a long job is in flight.
    """
    body = await body_of(request, Migrate)
    workflow_id = (await flowdrop.run(id).summary()).workflow_id
    plan = await asyncio.to_thread(lambda: folder.library().plan(workflow_id))
    found = await flowdrop.migrate(
        id, plan, dry_run=dry_run or body.dry_run, reason=body.reason, by=caller
    )
    message = f"The run {IN_WORDS[found.status].format(found.version)}."
    return success(found, 202 if found.is_undecided else 200, message=message)


def latest_version(folder: Folder, workflow_id: str) -> str | None:
    """The version to which a run would move. None if the file is gone or has errors."""
    try:
        return folder.library().plan(workflow_id).version
    except FlowDropError:
        return None
