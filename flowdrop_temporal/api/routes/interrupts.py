"""Routes that read interrupts, and those by which a person or a remote answers one."""

import time
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Annotated, NotRequired

from fastapi import APIRouter, Header, Request, Response
from pydantic import AwareDatetime, BaseModel, BeforeValidator, RootModel
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from flowdrop_temporal.api import access
from flowdrop_temporal.api.access import Approver, InboxReader, Operator, Runs, Viewer
from flowdrop_temporal.api.bodies import MAX_VALUE_BODY_BYTES, body_of, parsed, webhook_of
from flowdrop_temporal.api.envelope import ForbiddenError, success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging, truncation
from flowdrop_temporal.api.playground import forms
from flowdrop_temporal.api.replies import Delivered, InterruptReply, Receipt, Rows, Success
from flowdrop_temporal.api.scope import InScope, Scope
from flowdrop_temporal.client.stored_interrupts import StoredInterrupt
from flowdrop_temporal.client.votes import voter_of
from flowdrop_temporal.core.errors import InputError, NotAskedError
from flowdrop_temporal.core.timer_ids import run_of_timer
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import ExpressionError
from flowdrop_temporal.expressions.dates import read_date
from flowdrop_temporal.jobs.verdicts import InterruptStatus
from flowdrop_temporal.settings import Principal

router = APIRouter(tags=["Interrupts"])
callback_router = APIRouter(tags=["Interrupts"])


class Answer(BaseModel):
    value: Json


class PromptAnswer(Answer):
    comment: str | None = None


class AnswerRefusal(TypedDict):
    error: str
    error_code: str


class OneInterrupt(Success[InterruptReply]):
    refusal: NotRequired[AnswerRefusal]


def _time_with_zone(value: Json) -> datetime:
    unstated = timezone(timedelta(), "unstated")
    with suppress(ExpressionError):
        if (moment := read_date(value, unstated)).tzinfo is not unstated:
            return moment
    raise ValueError("give a day, a time and a zone, such as 2031-01-31T12:00:00Z")


class Extension(BaseModel):
    until: Annotated[AwareDatetime, BeforeValidator(_time_with_zone)]


class VendorEvent(RootModel[Json]):
    """In the vendor's own format: JSON, a form, other text, a file, or nothing."""


@router.get("/pipelines/{id}/interrupts", **described(Rows[InterruptReply]))
async def list_interrupts(
    _: Viewer, id: str, flowdrop: Runs, page: Paging, status: InterruptStatus | None = None
) -> Response:
    """All of a run's interrupts, oldest first, unless a page is asked for."""
    run = flowdrop.run(id)
    found = await run.interrupts(pending=status == "pending")
    wanted = [each for each in found if status in (None, each["status"])]
    return page.reply_if_asked(wanted, **truncation(await run.is_truncated()))


@router.get("/interrupts", **described(Rows[InterruptReply]))
async def inbox(
    caller: InboxReader, scope: InScope, flowdrop: Runs, page: Paging, all: bool = False
) -> Response:
    """The prompts that the caller may still answer, oldest first. Never a call-and-wait (INT-20).

    `all` is for viewers and operators, and lists those of other people too.
    """
    if all and not (scope := _viewed(caller, flowdrop)).has_any:
        raise ForbiddenError("`all` needs the role viewer or operator.")

    def is_wanted(prompt: StoredInterrupt) -> bool:
        return prompt.argument.run.workflow_id in scope and (all or _is_in_inbox(prompt, caller))

    if not page.was_asked_for:  # the editor reads the list whole
        found = await flowdrop.open_prompts.prompts()
        return success([each.published() for each in found if is_wanted(each)])
    found, total = await flowdrop.open_prompts.page(is_wanted, page.offset, page.limit)
    return page.reply([each.published() for each in found], total)


def _is_in_inbox(prompt: StoredInterrupt, caller: Principal | None) -> bool:
    """Someone who cannot answer at all is shown the prompts that ask nobody in particular."""
    if caller and "approver" not in caller.roles:
        return not prompt.tally
    return not prompt.refusal(time.time(), voter_of(caller))


def _viewed(caller: Principal | None, flowdrop: Runs) -> Scope:
    """The workflows whose runs the caller may read."""
    return Scope.of(caller, ("viewer", "operator"), flowdrop.settings)


@router.get("/interrupts/{id}", **described(OneInterrupt))
async def read_interrupt(caller: InboxReader, id: str, flowdrop: Runs) -> Response:
    """While it is pending, `refusal` says why an answer of the caller's would not count."""
    if run_of_timer(id):
        if (timer := await flowdrop.interrupt(id))["workflowId"] not in _viewed(caller, flowdrop):
            raise ForbiddenError("A timer asks nobody, so it needs the role viewer or operator.")
        return success(timer)
    stored, voter = await flowdrop.stored_interrupts.load(id), voter_of(caller)
    if not (stored.asks(voter) or stored.argument.run.workflow_id in _viewed(caller, flowdrop)):
        raise NotAskedError("This prompt asks other people.")
    if stored.is_pending and (why := stored.refusal(time.time(), voter)):
        return success(stored.published(), refusal={"error": str(why), "error_code": why.code})
    return success(stored.published())


@router.post("/interrupts/{id}", **described(Success[InterruptReply], 200, 202, body=PromptAnswer))
async def answer(caller: Approver, id: str, request: Request, flowdrop: Runs) -> Response:
    """A wrong answer gives 400, and leaves the prompt open. 202 says only that it is stored.

    After a vote that counts, an approval stays `pending` until it is decided.
    """
    body = await body_of(request, PromptAnswer, MAX_VALUE_BODY_BYTES)
    send = partial(flowdrop.answer, id, by=caller, comment=body.comment, via="api")
    try:
        counts = await send(body.value)
    except InputError as error:
        if error.code != "INVALID_ANSWER" or not isinstance(body.value, dict):
            raise
        counts = await send(forms.meant((await flowdrop.interrupt(id))["schema"], body.value))
    return success(await flowdrop.interrupt(id), 200 if counts else 202)


@router.post(
    "/interrupts/{id}/extend", **described(Success[InterruptReply], 200, 202, body=Extension)
)
async def extend(_: Operator, id: str, request: Request, flowdrop: Runs) -> Response:
    """Moves the deadline of a prompt or a call-and-wait on. 202 if no worker has confirmed it."""
    is_confirmed = await flowdrop.extend(id, (await body_of(request, Extension)).until)
    return success(await flowdrop.interrupt(id), 200 if is_confirmed else 202)


@callback_router.post(
    "/interrupts/{id}/callback", **described(Success[Receipt], 200, 202, body=Answer)
)
async def callback(caller: access.Remote, id: str, request: Request, flowdrop: Runs) -> Response:
    """INT-19. Only the winner gets 200. 202 says that the answer is stored, not that it won."""
    with access.counting_refusals():
        body = parsed(await webhook_of(request), Answer)
    has_won = await flowdrop.callback(id, body.value, by=caller)
    receipt = Receipt(id=id, status="resolved" if has_won else "pending", confirmed=has_won)
    return success(receipt, 200 if has_won else 202)


@router.post("/events/{key:path}", **described(Success[Delivered], 202, body=VendorEvent))
async def deliver(
    caller: access.Vendor,
    scope: InScope,
    key: str,
    request: Request,
    flowdrop: Runs,
    idempotency_key: Annotated[str, Header(description="A repeat of it is dropped.")] = "",
) -> Response:
    """Gives the whole body to the job that waits for `key`, or keeps it until one does."""
    with access.counting_refusals():
        value = await webhook_of(request)
        await flowdrop.deliver(
            key, value, id=idempotency_key or None, by=caller, workflows=scope.patterns
        )
    return success({"key": key}, 202)
