"""Routes of the editor's playground: sessions, and the messages of their turns (PLAY).

A session is found only by its owner (MEM-9). With no tokens, anyone finds any.
"""

import asyncio
import logging
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from flowdrop_temporal.api.access import Runs, SessionDriver, SessionReader
from flowdrop_temporal.api.bodies import MAX_VALUE_BODY_BYTES, body_of
from flowdrop_temporal.api.editor.interface import EmptyList
from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.openapi import described
from flowdrop_temporal.api.paging import Paging
from flowdrop_temporal.api.playground.rows import (
    MessageRow,
    Messages,
    MessageState,
    SessionRow,
    message_row,
    session_row,
)
from flowdrop_temporal.api.playground.window import Wanted
from flowdrop_temporal.api.replies import InterruptReply, Rows, Success
from flowdrop_temporal.api.store.folder import Folder
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.sessions import NO_SUCH_SESSION, SessionRecord
from flowdrop_temporal.client.transcripts import LINES_IN_A_TURN, opening
from flowdrop_temporal.core.errors import ConflictError, NotFoundError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.chat import chat_inputs
from flowdrop_temporal.jobs.verdicts import InterruptStatus
from flowdrop_temporal.protocol.memory import session_uuid
from flowdrop_temporal.settings import Principal

logger = logging.getLogger(__name__)
router = APIRouter(tags=["Playground"])


class NewSession(BaseModel):
    name: str | None = None
    metadata: dict[str, Json] | EmptyList | None = None


# Unknown keys are refused, since a misspelt `inputs` would start a turn with none.
class NewMessage(BaseModel, extra="forbid"):
    content: str
    inputs: dict[str, Json] | EmptyList | None = None


@router.get("/workflows/{id}/playground/sessions", **described(Rows[SessionRow]))
async def list_sessions(
    caller: SessionReader,
    id: str,
    flowdrop: Runs,
    page: Paging,
    ids: Annotated[str | None, Query(description="Internal ids, which no session has.")] = None,
) -> Response:
    """The caller's sessions that began with this workflow, newest first. It may lag by a moment."""
    by, found = caller.identity if caller else None, []
    if ids is None:  # PLAY-5: a filter that matches nothing never gives the whole list
        found = await flowdrop.sessions.of_workflow(id, by=by, of_anyone=not caller)
    few_at_once = asyncio.Semaphore(16)

    async def row(session_id: str) -> SessionRow | None:
        async with few_at_once:
            with suppress(NotFoundError):  # it was deleted just now
                return session_row(await _session(flowdrop, caller, session_id))
            return None

    rows = await asyncio.gather(*map(row, page.of(found)))
    return page.reply([each for each in rows if each], len(found) - rows.count(None))


@router.post(
    "/workflows/{id}/playground/sessions", **described(Success[SessionRow], 201, body=NewSession)
)
async def create_session(
    caller: SessionDriver, id: str, request: Request, flowdrop: Runs, folder: Folder
) -> Response:
    body = await body_of(request, NewSession)
    await asyncio.to_thread(lambda: folder.library().workflow(id))
    session = await flowdrop.sessions.create(
        id,
        title=body.name,
        metadata=dict(body.metadata or {}),
        by=caller.identity if caller else None,
        owner_name=caller.name if caller else None,
    )
    return success(session_row(session), 201)


@router.get("/playground/sessions/{id}", **described(Success[SessionRow]))
async def read_session(caller: SessionReader, id: str, flowdrop: Runs) -> Response:
    return success(session_row(await _session(flowdrop, caller, id)))


@router.delete("/playground/sessions/{id}", **described(Success[None]))
async def delete_session(caller: SessionDriver, id: str, flowdrop: Runs) -> Response:
    """Stops its turns, and erases it with its memory and its messages. Its runs stay."""
    session = await _session(flowdrop, caller, id)
    await flowdrop.sessions.delete(session.name, by=session.owner)
    return success(None, message="The session is deleted.")


@router.post("/playground/sessions/{id}/stop", **described(Success[None]))
async def stop_session(caller: SessionDriver, id: str, flowdrop: Runs) -> Response:
    """Cancels the turn that runs, and any that wait. Jobs in flight finish."""
    if not (session := await _session(flowdrop, caller, id)).open_runs:
        raise ConflictError("The session has no turn to stop.", code="NO_OPEN_TURN")
    await flowdrop.sessions.stop(session.name, by=session.owner)
    return success(None, message="The turn is stopping.")


@router.post(
    "/playground/sessions/{id}/messages", **described(Success[MessageRow], body=NewMessage)
)
async def send_message(
    caller: SessionDriver, id: str, request: Request, flowdrop: Runs, folder: Folder
) -> Response:
    """Begins a turn with the workflow as it is stored now, and gives the user's message."""
    body = await body_of(request, NewMessage, MAX_VALUE_BODY_BYTES)
    session = await _session(flowdrop, caller, id)
    try:
        plan = await asyncio.to_thread(lambda: folder.library().plan(session.workflow_id or ""))
    except NotFoundError:  # API-3
        logger.warning("The session %s lacks its workflow %r.", session.id, session.workflow_id)
        raise ConflictError("The session's workflow is not there.", code="NO_WORKFLOW") from None
    if await flowdrop.sessions.is_busy(session):
        message = "The session is in a turn. Wait for its end, or stop it."
        raise ConflictError(message, code="TURN_IS_OPEN")
    inputs = chat_inputs(plan.contract, body.content, dict(body.inputs or {}))
    run = await flowdrop.start(
        plan, inputs, message=body.content, session=session.name, by=caller or session.owner
    )
    session = await _session(flowdrop, caller, id)
    for turn in session.turns:
        if turn.run_id == run.id:
            return success(message_row(session, opening(turn, body.content)))
    raise NotFoundError(NO_SUCH_SESSION)  # it was deleted meanwhile


@router.get("/playground/sessions/{id}/messages", **described(Messages))
async def list_messages(caller: SessionReader, id: str, flowdrop: Runs, wanted: Wanted) -> Response:
    """Oldest first: those after `since`, or else the newest. A time repeats any open prompt."""
    session = await _session(flowdrop, caller, id)
    open_turns = [turn.number * LINES_IN_A_TURN for turn in session.turns if not turn.status]
    # The status was read before the lines, so a turn that it shows as ended has all its replies.
    async with aclosing(flowdrop.sessions.lines(session)) as lines:
        page = await wanted.of(lines, *open_turns[:1])
    return success(
        [message_row(session, line) for line in page.lines],
        hasMore=page.is_full,
        hasOlder=page.has_older,
        sessionStatus=session.status,
    )


@router.get("/playground/sessions/{id}/messages/{message_id}", **described(Success[MessageRow]))
async def read_message(caller: SessionReader, id: str, message_id: str, flowdrop: Runs) -> Response:
    return success(await _message(flowdrop, caller, id, message_id))


@router.get(
    "/playground/sessions/{id}/messages/{message_id}/status", **described(Success[MessageState])
)
async def read_message_status(
    caller: SessionReader, id: str, message_id: str, flowdrop: Runs
) -> Response:
    """Of a user's message, that is the status of its turn."""
    row = await _message(flowdrop, caller, id, message_id)
    return success(
        {key: value for key, value in row.items() if key in MessageState.__annotations__}
    )


@router.get("/playground/sessions/{id}/interrupts", **described(Rows[InterruptReply]))
async def list_session_prompts(
    caller: SessionReader,
    id: str,
    flowdrop: Runs,
    page: Paging,
    status: InterruptStatus | None = None,
) -> Response:
    """What the session's turns have asked of a person, oldest first."""
    session = await _session(flowdrop, caller, id)
    lines = flowdrop.sessions.lines(session)
    prompts = [line["interrupt"] async for line in lines if "interrupt" in line]
    return page.reply_if_asked([k for k in reversed(prompts) if status in (None, k["status"])])


async def _session(flowdrop: FlowDrop, caller: Principal | None, id: str) -> SessionRecord:
    if session_uuid(id := id.lower()) != id:  # PLAY-1: a route takes no name
        raise NotFoundError(NO_SUCH_SESSION)
    by = caller.identity if caller else None
    return await flowdrop.sessions.get(id, by=by, of_anyone=not caller)


async def _message(
    flowdrop: FlowDrop, caller: Principal | None, id: str, message_id: str
) -> MessageRow:
    session = await _session(flowdrop, caller, id)
    async with aclosing(flowdrop.sessions.lines(session)) as lines:
        async for line in lines:
            if line["id"] == message_id.lower():
                return message_row(session, line)
    raise NotFoundError("The session has no such message.")
