"""Routes about the server itself, and about the caller."""

import time
from importlib.metadata import version

from fastapi import APIRouter, Request, Response

from flowdrop_temporal.api.access import HUMAN_ROLES, Person, Runs
from flowdrop_temporal.api.envelope import reply, success
from flowdrop_temporal.api.openapi import described, document_of
from flowdrop_temporal.api.replies import (
    Caller,
    Configuration,
    Health,
    HealthReply,
    Object,
    Success,
    Version,
)
from flowdrop_temporal.api.scope import InScope
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.graph.validation import MAX_EDGES, MAX_NODES

router = APIRouter(tags=["System"])

SERVICE = "flowdrop-temporal"
VERSION = version(SERVICE)


@router.get("/health", **described(HealthReply))
async def health(flowdrop: Runs) -> Response:
    """200 while Temporal is reachable. Needs no token."""
    await flowdrop.check_health()
    found = Health(status="healthy", service=SERVICE, timestamp=str(iso(time.time())))
    return reply({"success": True, "data": found, **found})


@router.get("/openapi.json", **described(Object))
async def openapi(request: Request) -> Response:
    """This document. Needs no token."""
    return reply(document_of(request.app, request.scope.get("root_path", "")))


@router.get("/me", **described(Success[Caller]))
async def caller(person: Person, scope: InScope) -> Response:
    """The caller's name and roles. With no tokens set, there is no name, and every role."""
    roles = [role for role in HUMAN_ROLES if not person or role in person.roles]
    found = Caller(name=person.name if person else None, roles=roles)
    if person and person.identity != person.name:
        found["identity"] = person.identity
    if scope.patterns is not None:
        found["workflows"] = list(scope.patterns)
    return success(found)


@router.get("/system/version", **described(Version))
async def system_version(_: Person) -> Response:
    return reply({"version": VERSION, "api_version": "v1"})


@router.get("/system/config", **described(Success[Configuration]))
async def system_config(_: Person, folder: Folder) -> Response:
    return success(
        {
            "version": VERSION,
            "features": {
                "storage": bool(folder.path) and not folder.read_only,
                "playground": True,
                "agentspec": False,
            },
            "limits": {"maxWorkflowNodes": MAX_NODES, "maxWorkflowEdges": MAX_EDGES},
        }
    )
