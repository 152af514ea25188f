"""The API as an ASGI application, to serve or to mount in a team's own."""

from collections.abc import AsyncIterator
from os import PathLike
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from temporalio.client import Client

from flowdrop_temporal import telemetry
from flowdrop_temporal.api import interrupts, runs, signals
from flowdrop_temporal.api.access import Runs
from flowdrop_temporal.api.envelope import refuse_in_envelopes, success
from flowdrop_temporal.api.folder import WorkflowFolder
from flowdrop_temporal.callbacks import API_PREFIX
from flowdrop_temporal.client.flowdrop import FlowDrop

SPECIFICATION_PREFIX = "/flowdrop/api"

_health = APIRouter()


@_health.get("/health")
async def health(flowdrop: Runs) -> Response:
    """200 while Temporal is reachable. Needs no token."""
    await flowdrop.check_health()
    return success({"status": "healthy"})


def create_app(client: Client | FlowDrop, workflows: str | PathLike[str] | None = None) -> FastAPI:
    """The whole API. `workflows` is a folder, whose files are served under their `id`."""
    flowdrop = client if isinstance(client, FlowDrop) else FlowDrop(client)
    app = callback_app(flowdrop)
    app.state.folder = WorkflowFolder(flowdrop, Path(workflows) if workflows else None)
    for router in (_health, runs.router, signals.router, interrupts.router):
        app.include_router(router, prefix=API_PREFIX)
    app.include_router(signals.router, prefix=SPECIFICATION_PREFIX, include_in_schema=False)
    return app


def callback_app(flowdrop: FlowDrop) -> FastAPI:
    """The callback route alone."""
    app = FastAPI(
        title="flowdrop-temporal", openapi_url=None, dependencies=[Depends(_callers_trace)]
    )
    app.state.flowdrop = flowdrop
    refuse_in_envelopes(app)
    app.include_router(interrupts.callback_router, prefix=API_PREFIX)
    return app


async def _callers_trace(request: Request) -> AsyncIterator[None]:
    with telemetry.continuing(request.headers):
        yield
