"""Routes that start runs."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from flowdrop_temporal.api.access import Launcher, Runs
from flowdrop_temporal.api.bodies import MAX_VALUE_BODY_BYTES, body_of
from flowdrop_temporal.api.editor.interface import EmptyList
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Execution, Launched, Success
from flowdrop_temporal.api.scope import SESSION
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import InputError
from flowdrop_temporal.core.values import Json

router = APIRouter(tags=["Runs"])

MAX_WAIT_SECONDS = 30


# Unknown keys are refused, since a misspelt `inputs` would start a run with none.
class _Launch(BaseModel, extra="forbid"):
    options: Json = Field(default=None, description="The editor sends it. It has no effect.")
    id: str | None = None
    inputs: dict[str, Json] | EmptyList | None = None


class Execute(_Launch):
    message: str | None = None
    session: str | None = None
    wait: bool = False
    labels: dict[str, Json] | EmptyList | None = Field(None, description="Up to 10 short texts.")


class Rerun(_Launch):
    from_failure: bool = Field(default=False, description="Keep the jobs that have finished.")
    from_node: str | None = Field(default=None, description="The same, but run afresh from here.")
    latest: bool = Field(default=False, description="Use today's workflow file.")


@router.post("/workflows/{id}/execute", **described(Execution, 202, 200, body=Execute))
async def execute(
    caller: Launcher, id: str, request: Request, flowdrop: Runs, folder: Folder
) -> Response:
    """Launch a run. The same launch with the same `id` starts nothing, and names the same run.

    With `wait`, a workflow of a synchronous strategy gives 200 and its result, if it ends in 30 s.
    """
    body = await body_of(request, Execute, MAX_VALUE_BODY_BYTES)
    plan = await asyncio.to_thread(lambda: folder.library().plan(id))
    if body.wait and plan.strategy == "asynchronous":  # MAN-19
        message = f"The workflow {id!r} is asynchronous. Launch it, and follow its events."
        raise InputError(message, code="WAIT_ON_ASYNCHRONOUS")
    inputs, labels = dict(body.inputs or {}), dict(body.labels or {})
    if body.session and folder.scope.is_limited and await flowdrop.sessions.exists(body.session):
        await SESSION.require(flowdrop, folder.scope, body.session)
    # With no tokens, anyone may take a turn in anyone's session.
    by = caller or (await flowdrop.sessions.owner(body.session) if body.session else None)
    run = await flowdrop.start(
        plan, inputs, id=body.id, message=body.message, session=body.session, by=by, labels=labels
    )
    if body.wait:
        with suppress(TimeoutError):
            return success(await asyncio.wait_for(run.result(), MAX_WAIT_SECONDS))
    return _queued(run)


@router.post("/pipeline/{id}/execute", **described(Success[Launched], 202, body=Rerun))
@router.post("/pipelines/{id}/rerun", **described(Success[Launched], 202, body=Rerun))
async def rerun(
    caller: Launcher, id: str, request: Request, flowdrop: Runs, folder: Folder
) -> Response:
    """A new run, with the workflow and the inputs that this one was started with (INT-11).

    With `from_failure` or `from_node` it carries this one on, which only one run can do.
    """
    body = await body_of(request, Rerun)
    if body.inputs:
        raise InputError("A rerun has the inputs of its run. For others, execute the workflow.")
    plan = None
    if body.latest:
        workflow_id = (await flowdrop.run(id).summary()).workflow_id
        plan = await asyncio.to_thread(lambda: folder.library().plan(workflow_id))
    run = await flowdrop.rerun(
        id,
        from_failure=body.from_failure,
        from_node=body.from_node,
        latest=plan or False,
        id=body.id,
        by=caller,
    )
    return _queued(run)


def _queued(run: Run) -> Response:
    """The reply for a run that has been started and is not waited for (ORC-12)."""
    return success(Launched(execution_id=run.id, pipeline_id=run.id, status="queued"), 202)
