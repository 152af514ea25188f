"""Routes that cancel, pause, resume and retry a run (INT-16)."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api.access import Operator, Runs
from flowdrop_temporal.api.bodies import body_of
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.replies import Success
from flowdrop_temporal.client.records import SignalReceipt

router = APIRouter(tags=["Signals"])
editors_router = APIRouter(tags=["Signals"])


class Signal(BaseModel):
    reason: str | None = None


class Cancel(Signal):
    force: bool = False


_Receipt = Success[SignalReceipt]


@router.post("/pipelines/{id}/cancel", **described(_Receipt, 202, body=Cancel))
async def cancel(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """Jobs in flight finish, and no other starts. `force` replaces a pending pause."""
    body = await body_of(request, Cancel)
    return success(await flowdrop.run(id).cancel(body.reason, force=body.force, by=caller), 202)


@router.post("/pipelines/{id}/pause", **described(_Receipt, 202, body=Signal))
async def pause(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """Jobs in flight finish, and no other starts until the run is resumed."""
    body = await body_of(request, Signal)
    return success(await flowdrop.run(id).pause(body.reason, by=caller), 202)


@router.post("/pipelines/{id}/resume", **described(_Receipt, 200, 202, body=Signal))
async def resume(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    body = await body_of(request, Signal)
    return _receipt_reply(
        await flowdrop.run(id).resume(body.reason, by=caller), "The run is resumed."
    )


@router.post("/pipelines/{id}/retry", **described(_Receipt, 200, 202, body=Signal))
async def retry(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """Runs the jobs that are held after a failure again. In a paused run, that waits for resume."""
    body = await body_of(request, Signal)
    run = flowdrop.run(id)
    receipt = await run.retry(body.reason, by=caller)
    when = " after the run is resumed" * (await run.summary()).is_suspended
    return _receipt_reply(receipt, f"The held jobs run again{when}.")


@editors_router.post("/executions/{id}/cancel", **described(_Receipt, 200, 202, body=Signal))
@editors_router.post("/pipeline/{id}/stop", **described(_Receipt, 200, 202, body=Signal))
async def stop(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """The editor's cancel, which always replaces a pending pause."""
    body = await body_of(request, Signal)
    return _receipt_reply(
        await flowdrop.run(id).cancel(body.reason, by=caller), "The run is stopping."
    )


@editors_router.post("/interrupts/{id}/cancel", **described(_Receipt, 200, 202, body=Signal))
async def dismiss(caller: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """A run cannot go on without its interrupt, so this cancels the run."""
    body = await body_of(request, Signal)
    receipt = await flowdrop.cancel_interrupt(id, body.reason, by=caller)
    return _receipt_reply(receipt, "The run is stopping.")


def _receipt_reply(receipt: SignalReceipt, message: str) -> Response:
    if receipt.confirmed:
        return success(receipt, message=message)
    return success(receipt, 202, message="The signal is stored until a worker sees it.")
