"""The activities with which a run begins and ends its turn in a session."""

from contextlib import aclosing
from dataclasses import replace

from temporalio import activity
from temporalio.common import RawValue

from flowdrop_temporal.client.transcripts import Transcripts, is_reply, opening_id
from flowdrop_temporal.client.turns import Turns
from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.values import JsonObject, dumps
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.protocol.memory import Session, TurnReply, TurnRequest
from flowdrop_temporal.protocol.names import BEGIN_TURN_ACTIVITY, END_TURN_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.worker.job_activities import with_heartbeats

HISTORY_MESSAGES, HISTORY_BYTES = 100, 200_000
"""How much of the earlier turns a `chat_input` gives as `history`."""


@activity.defn(name=BEGIN_TURN_ACTIVITY)
async def begin_turn(raw: RawValue) -> RawValue:
    return pack(await with_heartbeats(_begin(unpack(raw, TurnRequest))))


@activity.defn(name=END_TURN_ACTIVITY)
async def end_turn(raw: RawValue) -> RawValue:
    await with_heartbeats(_end(unpack(raw, TurnRequest).run))
    return pack(None)


async def _begin(request: TurnRequest) -> TurnReply:
    run = request.run
    turns, session = await _joined(run)
    # A run that was reset after its end is in the queue no more, and goes ahead.
    if session and session.turn(run.key):
        session = await turns.without_the_lost(session, run.key)
    if not session:
        return TurnReply(refusal="its session has been deleted")
    if session.turn(run.key) and session.turns[0].key != run.key:
        return TurnReply()
    chat = {"sessionId": run.session, "messageId": opening_id(run.key)}
    history = await _history(turns, session) if request.wants_history else []
    return TurnReply(secret_markers.escaped(chat | {"history": history}, run.mask_key))


async def _end(run: RunInfo) -> None:
    turns, session = await _joined(run)
    if session and (turn := session.turn(run.key)):
        await turns.leave(session, turn)


async def _joined(run: RunInfo) -> tuple[Turns, Session | None]:
    assert run.session
    client = activity.client()
    turns = Turns(client, run.memory_queue or activity.info().task_queue, Transcripts(client))
    return turns, await turns.join(run.session, run.owner, run.run_id, run.key, run.workflow_id)


async def _history(turns: Turns, session: Session) -> list[JsonObject]:
    messages: list[JsonObject] = []
    room = HISTORY_BYTES
    async with aclosing(turns.newest_first(replace(session, turns=[]))) as lines:
        async for line in lines:
            if line["content"] and (line["role"] == "user" or is_reply(line)):
                room -= len(dumps(line["content"]))
                if room < 0 or len(messages) == HISTORY_MESSAGES:
                    break
                messages.append({"role": line["role"], "content": line["content"]})
    return messages[::-1]
