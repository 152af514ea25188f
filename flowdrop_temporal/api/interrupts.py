"""Routes that read interrupts, and those by which a person or a remote answers one."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api.access import Approver, InboxReader, Remote, Runs, Viewer
from flowdrop_temporal.api.envelope import MAX_VALUE_BODY_BYTES, body_of, success
from flowdrop_temporal.values import Json

router = APIRouter()
callback_router = APIRouter()


class AnswerBody(BaseModel):
    value: Json


@router.get("/pipelines/{id}/interrupts")
async def of_run(id: str, flowdrop: Runs, _: Viewer) -> Response:
    return success(await flowdrop.run(id).interrupts())


@router.get("/interrupts")
async def inbox(flowdrop: Runs, _: InboxReader) -> Response:
    """The prompts that wait for a person. A call-and-wait is never among them (INT-20)."""
    return success(await flowdrop.inbox())


@router.get("/interrupts/{id}")
async def read(id: str, flowdrop: Runs, _: InboxReader) -> Response:
    return success(await flowdrop.interrupt(id))


@router.post("/interrupts/{id}")
async def answer(id: str, request: Request, flowdrop: Runs, caller: Approver) -> Response:
    """A wrong answer gives 400, and leaves the prompt open."""
    body = await body_of(request, AnswerBody, MAX_VALUE_BODY_BYTES)
    return _receipt(id, await flowdrop.answer(id, body.value, by=caller))


@callback_router.post("/interrupts/{id}/callback")
async def callback(id: str, request: Request, flowdrop: Runs, caller: Remote) -> Response:
    """INT-19. Only the winner gets 200. 202 says that the answer is stored, not that it won."""
    body = await body_of(request, AnswerBody, MAX_VALUE_BODY_BYTES)
    return _receipt(id, await flowdrop.callback(id, body.value, by=caller))


def _receipt(id: str, has_won: bool) -> Response:
    data = {"id": id, "status": "resolved" if has_won else "pending", "confirmed": has_won}
    return success(data, 200 if has_won else 202)
