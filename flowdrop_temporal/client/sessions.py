"""Sessions: who may use one, what was said in it, and how it is stopped and deleted."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.erasing.erasure import Erasure, erase
from flowdrop_temporal.client.erasing.family import Family
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.transcripts import Line, Transcripts
from flowdrop_temporal.client.turns import Turns
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.memory.places import Ledgers, new_session
from flowdrop_temporal.protocol.memory import Session, SessionMemo, Turn, digest, session_uuid
from flowdrop_temporal.protocol.names import IS_OPEN, MEMO_KEY, SESSION_WORKFLOW
from flowdrop_temporal.protocol.runs import Launch

MAX_NAME, MAX_METADATA_BYTES, MAX_OPEN_TURNS = 1000, 16_000, 100

NO_SUCH_SESSION = "There is no such session."


@dataclass(frozen=True)
class SessionRecord:
    """A session as it stands. Times are ISO 8601."""

    id: str  # a UUID, which names the session as well as `name` does
    name: str
    title: str | None
    workflow_id: str | None
    # STORE-12: it is `idle` only before its first turn.
    status: Literal["idle", "running", "completed", "failed"]
    owner: str | None
    owner_name: str | None
    created: str | None
    updated: str | None
    metadata: dict[str, Json]
    turns: list[Turn]  # the latest, oldest first. An open one has no `status`.
    stored: Session = field(repr=False, compare=False)

    @property
    def open_runs(self) -> list[RunId]:
        """The turn that has the session, and then those that wait for it."""
        return [turn.run_id for turn in self.turns if not turn.status]

    @classmethod
    def of(cls, session: Session) -> Self:
        turns = sorted([*session.ended, *session.turns], key=lambda turn: turn.number)
        has_failed = turns and turns[-1].status == "failed"
        ended: Literal["failed", "completed"] = "failed" if has_failed else "completed"
        return cls(
            session_uuid(session.name),
            session.name,
            session.title,
            session.workflow_id,
            "running" if session.turns else ended if turns else "idle",
            session.owner,
            session.owner_name or session.owner,
            iso(session.created),
            iso(session.used),
            session.metadata,
            turns,
            session,
        )


class Sessions:
    """The sessions of one task queue. None of these methods needs a worker.

    A method that takes `by` finds only a session whose owner that is, and raises `NotFoundError`
    for any other. Without `by`, that is a session whose first turn was launched with none.
    """

    def __init__(self, client: Client, task_queue: Callable[[], str], idle: float) -> None:
        self._client, self._task_queue, self._idle = client, task_queue, idle
        self._transcripts = Transcripts(client)

    async def create(
        self,
        workflow_id: str,
        *,
        title: str | None = None,
        metadata: Mapping[str, Json] = {},
        by: str | None = None,
        owner_name: str | None = None,
    ) -> SessionRecord:
        """A session with no turn yet, whose name is a new UUID."""
        if len(title or "") > MAX_NAME or len(dumps(dict(metadata))) > MAX_METADATA_BYTES:
            limits = f"{MAX_NAME:,} characters, and its metadata {MAX_METADATA_BYTES:,} bytes"
            raise InputError(f"A session's title has at most {limits}.")
        session = new_session(str(uuid.uuid4()), by, self._idle, workflow_id)
        session = replace(session, title=title, metadata=dict(metadata), owner_name=owner_name)
        with rpc.translated():
            await self._ledgers.session(session.name).start(session)
        return SessionRecord.of(session)

    async def get(
        self, name: str, *, by: str | None = None, of_anyone: bool = False, or_deleted: bool = False
    ) -> SessionRecord:
        """`or_deleted` also finds anybody's session whose delete has not taken effect yet."""
        if or_deleted:
            with rpc.translated():
                if last := await self._ledgers.session(checked_name(name)).read_deleted():
                    return SessionRecord.of(last)
        return SessionRecord.of(await self._own(name, by, of_anyone=of_anyone))

    async def exists(self, name: str) -> bool:
        with rpc.translated():
            return bool(await self._ledgers.session(checked_name(name)).read())

    async def owner(self, name: str, default: str | None = None) -> str | None:
        """Whose the session is, or `default` if it does not exist."""
        with rpc.translated():
            session = await self._ledgers.session(checked_name(name)).read()
        return session.owner if session else default

    async def of_workflow(
        self, workflow_id: str, *, by: str | None = None, of_anyone: bool = False
    ) -> list[str]:
        """The ids of the sessions that began with this workflow, newest first."""
        query = f"WorkflowType = '{SESSION_WORKFLOW}' AND {IS_OPEN}"
        found = []
        with rpc.translated():
            async for each in self._client.list_workflows(query, rpc_timeout=rpc.TIMEOUT):
                if each.task_queue == self._task_queue():
                    with rpc.decoding():
                        raw = await each.memo_value(MEMO_KEY, type_hint=RawValue)
                    memo = rpc.decoded(raw, SessionMemo)
                    is_seen = of_anyone or memo.owner == (by and digest(by))
                    if is_seen and memo.workflow_id == workflow_id:
                        found.append((memo.created, memo.id))
        return [id for _, id in sorted(set(found), reverse=True)]

    async def lines(
        self, session: SessionRecord, *, only_ended: bool = False
    ) -> AsyncGenerator[Line, None]:
        """What was said in the session, newest first. With no worker, an open turn is bare."""
        stored = replace(session.stored, turns=[]) if only_ended else session.stored
        with rpc.translated():
            async for line in self._turns.newest_first(stored):
                yield line

    async def is_busy(self, session: SessionRecord) -> bool:
        """Whether the session has an open turn that nobody has stopped."""
        for run_id in session.open_runs:
            run = await Executions(self._client).find(run_id)
            if run.is_closed or run.memo.signal == "cancel" or run.memo.status == "cancelled":
                continue
            stored = await self._transcripts.run(run_id).signal_in_force()  # no worker has seen it
            if not (stored and stored.action == "cancel"):
                return True
        return False

    async def stop(self, name: str, *, by: str | None = None) -> None:
        """Cancel the turn that runs, and those that wait."""
        for turn in reversed((await self._own(name, by)).turns):
            with suppress(ConflictError, NotFoundError):  # it is ending already
                await self._transcripts.run(turn.run_id).cancel(by=by)

    async def delete(self, name: str, *, by: str | None = None) -> None:
        """Stop the session, and erase it with its memory and its transcript. Its runs stay."""
        session = (await self.get(name, by=by, or_deleted=True)).stored
        if session.owner != by:
            raise NotFoundError(NO_SUCH_SESSION)
        with suppress(NotFoundError):  # this repeats a delete that was cut short
            await self.stop(name, by=by)
        await self.erase_ledgers(session)

    async def erase_ledgers(self, session: Session, *, dry_run: bool = False) -> Erasure:
        """End a session and its keys, and delete their histories and their blobs."""
        ledgers, family = self._ledgers, Family(self._client)
        ledger, keys = ledgers.session(session.name), session.parts
        if not dry_run:
            with rpc.translated():
                await ledger.end()
                # A turn that was stopping may have begun a key meanwhile.
                keys = ((await ledger.read_deleted()) or session).parts
                await asyncio.gather(*(ledgers.of_key(id).end() for id in keys))
        await family.add_ledgers(ledger.id, keys, only_closed=not dry_run)
        return await erase(self._client, session_uuid(session.name), family, dry_run=dry_run)

    # For `FlowDrop.start`.

    async def admit(self, launch: Launch) -> None:
        """See that the launch's session exists, is its launcher's, and has room for a turn."""
        ledger = self._ledgers.session(name := checked_name(launch.session))
        with rpc.translated():
            while not (session := await ledger.read()):
                first = new_session(name, launch.owner, self._idle, launch.plan.workflow_id)
                if await ledger.start(first):
                    return
            if session.owner != launch.owner:
                raise NotFoundError(NO_SUCH_SESSION)
            if len(session.turns) >= MAX_OPEN_TURNS:
                session = await self._turns.without_the_lost(session)
        if session and len(session.turns) >= MAX_OPEN_TURNS:
            message = f"The session has {MAX_OPEN_TURNS} turns waiting. Send this one again later."
            raise ConflictError(message, code="TOO_MANY_TURNS")

    async def join(self, launch: Launch, run_id: RunId, run_key: str) -> None:
        """Queue a run that has just started, so that turns keep the order of their launches.

        The run queues itself too, in case this never happens.
        """
        assert launch.session
        with rpc.translated():
            workflow_id = launch.plan.workflow_id
            await self._turns.join(launch.session, launch.owner, run_id, run_key, workflow_id)

    async def _own(self, name: str, by: str | None, *, of_anyone: bool = False) -> Session:
        with rpc.translated():
            session = await self._ledgers.session(checked_name(name)).read()
            is_theirs = session and (of_anyone or session.owner == by)
            if session and is_theirs and (session := await self._turns.without_the_lost(session)):
                return session
        raise NotFoundError(NO_SUCH_SESSION)

    @property
    def _ledgers(self) -> Ledgers:
        return Ledgers(self._client, self._task_queue())

    @property
    def _turns(self) -> Turns:
        return Turns(self._client, self._task_queue(), self._transcripts)


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
        raise InputError(f"A session is named by a text of 1 to {MAX_NAME:,} characters.")
    return name
