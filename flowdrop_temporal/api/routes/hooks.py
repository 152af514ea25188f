"""The route at which a vendor's webhook starts a run, and the one that tells its address."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import RootModel

from flowdrop_temporal.api.access import Runs, WorkflowReader, counting_refusals
from flowdrop_temporal.api.bodies import raw_bytes_of
from flowdrop_temporal.api.envelope import HEADERS, success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Launched, Rows, Success
from flowdrop_temporal.api.store.folder import Folder, Library
from flowdrop_temporal.client import webhook_triggers
from flowdrop_temporal.client.webhook_triggers import MAX_WEBHOOK_BYTES, NO_SUCH_HOOK, Hook
from flowdrop_temporal.client.webhook_vendors import WebhookRequest
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.triggers import triggers_of
from flowdrop_temporal.nodes.callback_address import API_PREFIX

router = APIRouter(tags=["Webhook triggers"])

_HANDSHAKE = {
    200: {"description": "A handshake, or Slack's command", "content": {"application/json": {}}}
}


class VendorBody(RootModel[Json]):
    """In the vendor's own format: JSON, a form, other text, a file, or nothing."""


@router.post("/hooks/{id}", **described(Success[Launched], 202, body=VendorBody, other=_HANDSHAKE))
async def receive_webhook(
    id: str,
    request: Request,
    flowdrop: Runs,
    token: Annotated[str, Query(description="The secret of a `token` trigger.")] = "",
) -> Response:
    """The vendor's signature stands for a bearer token. A redelivery names the first one's run."""
    library: Library = await asyncio.to_thread(request.app.state.folder.library)
    with counting_refusals():
        if not (workflow := library.workflows.get(id)) or not triggers_of(workflow):
            raise NotFoundError(NO_SUCH_HOOK)
        body = await raw_bytes_of(request, MAX_WEBHOOK_BYTES)
        delivery = WebhookRequest(body, request.headers, time.time(), token)
        reply = await webhook_triggers.receive(
            flowdrop, workflow, lambda: library.plan(id), delivery
        )
    return Response(reply.body, reply.status, HEADERS | reply.headers)


@router.get("/workflows/{id}/hooks", **described(Rows[Hook]))
def list_hooks(
    _: WorkflowReader, id: str, request: Request, flowdrop: Runs, folder: Folder
) -> Response:
    """Its webhook triggers, each with its address and with what this server lacks for it."""
    base_url = flowdrop.public_url or str(request.url).partition(API_PREFIX)[0]
    return success(webhook_triggers.hooks_of(folder.library().workflow(id), base_url))
