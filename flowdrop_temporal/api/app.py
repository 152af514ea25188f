"""The API as an ASGI application, to serve or to mount in a team's own."""

from collections.abc import AsyncIterator
from os import PathLike
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from starlette.middleware.cors import CORSMiddleware
from temporalio.client import Client

from flowdrop_temporal.api import console, page
from flowdrop_temporal.api.envelope import refuse_in_envelopes
from flowdrop_temporal.api.page.bundle import Bundle
from flowdrop_temporal.api.redaction import redact_tokens
from flowdrop_temporal.api.routes import (
    catalogue,
    events,
    finished,
    hooks,
    interrupts,
    jobs,
    launches,
    limits,
    mcp,
    migrations,
    playground,
    run_lists,
    runs,
    sign_in,
    signals,
    system,
    timeline,
    upkeep,
)
from flowdrop_temporal.api.routes.workflows import router as workflows_router
from flowdrop_temporal.api.store.folder import WorkflowStore
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.nodes.callback_address import API_PREFIX
from flowdrop_temporal.telemetry import traces

SPECIFICATION_PREFIX = "/flowdrop/api"

_ROUTERS = (
    system.router,
    sign_in.router,
    catalogue.router,
    workflows_router,
    launches.router,
    hooks.router,
    run_lists.router,
    finished.router,
    runs.router,
    limits.router,
    jobs.router,
    timeline.router,
    events.router,
    signals.router,
    migrations.router,
    signals.editors_router,
    interrupts.router,
    playground.router,
    upkeep.router,
)


def create_app(
    client: Client | FlowDrop,
    workflows: str | PathLike[str] | None = None,
    *,
    read_only: bool = False,
) -> FastAPI:
    """The API, the console and the editor.

    `workflows` is a folder to serve and, unless `read_only`, to store in.
    """
    flowdrop = client if isinstance(client, FlowDrop) else FlowDrop(client)
    if flowdrop.settings.oidc_issuer and not flowdrop.public_url:
        raise SettingsError("signing in needs FLOWDROP_PUBLIC_URL, to which people are sent back")
    app = callback_app(flowdrop)
    app.state.folder = WorkflowStore(
        flowdrop, Path(workflows) if workflows else None, read_only=read_only
    )
    for router in _ROUTERS:
        app.include_router(router, prefix=API_PREFIX)
    app.include_router(signals.router, prefix=SPECIFICATION_PREFIX)
    app.include_router(mcp.router)
    app.include_router(console.router)
    app.state.editor = Bundle(flowdrop.settings.editor)
    app.include_router(page.router)
    if origins := flowdrop.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=("GET", "POST", "PUT", "DELETE"),
            allow_headers=("*",),
            expose_headers=("ETag", "Content-Disposition"),
        )
    return app


def callback_app(flowdrop: FlowDrop) -> FastAPI:
    """An application with only the callback route, which is all that `run` and `demo` serve."""
    app = FastAPI(
        title=system.SERVICE,
        version=system.VERSION,
        openapi_url=None,
        telemetry={"operation_spans": False},  # one span for a request, not one per dependency
        dependencies=[Depends(_callers_trace)],
    )
    app.state.flowdrop, app.state.provider = flowdrop, None
    if flowdrop.settings.oidc_issuer:
        from flowdrop_temporal.api.sign_in.provider import Provider

        app.state.provider = Provider(flowdrop.settings)
    refuse_in_envelopes(app)
    app.include_router(interrupts.callback_router, prefix=API_PREFIX)
    redact_tokens(app)
    return app


async def _callers_trace(request: Request) -> AsyncIterator[None]:
    headers = {name: request.headers.getlist(name) for name in ("traceparent", "tracestate")}
    with traces.continuing(headers):
        yield
