"""Routes that cancel, pause and resume a run (INT-16)."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api.access import Operator, Runs
from flowdrop_temporal.api.envelope import body_of, success

router = APIRouter()


class SignalBody(BaseModel):
    reason: str | None = None
    force: bool = False


@router.post("/pipelines/{id}/cancel", status_code=202)
async def cancel(id: str, request: Request, flowdrop: Runs, caller: Operator) -> Response:
    """Jobs in flight finish, and no other starts. `force` replaces a pending pause."""
    body = await body_of(request, SignalBody)
    return success(await flowdrop.run(id).cancel(body.reason, force=body.force, by=caller), 202)


@router.post("/pipelines/{id}/pause", status_code=202)
async def pause(id: str, request: Request, flowdrop: Runs, caller: Operator) -> Response:
    body = await body_of(request, SignalBody)
    return success(await flowdrop.run(id).pause(body.reason, by=caller), 202)


@router.post("/pipelines/{id}/resume")
async def resume(id: str, request: Request, flowdrop: Runs, caller: Operator) -> Response:
    body = await body_of(request, SignalBody)
    receipt = await flowdrop.run(id).resume(body.reason, by=caller)
    return success(receipt, 200 if receipt.confirmed else 202)
