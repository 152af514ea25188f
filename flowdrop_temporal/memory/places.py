"""Where one key of memory is kept: in a run, or in a ledger of its own."""

import asyncio
import time
import uuid
from dataclasses import dataclass

from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.memory.ledgers import RPC_TIMEOUT, Ledger, one_writer, unless_gone
from flowdrop_temporal.protocol.memory import (
    EDIT_SIGNAL,
    KeptKey,
    Recall,
    Recalled,
    Session,
    SessionEdit,
    memory_id,
    session_id,
)
from flowdrop_temporal.protocol.payloads import pack, unpack

PAGE_BYTES = 180_000
"""A page of a run's memory where there is a blob store. It is too small to become a blob."""

FULL_AT_BYTES = 25_000_000
"""A sub-workflow's edit waits while the history of the run that takes it is larger than this."""


@dataclass(frozen=True)
class InRun:
    """A key in a run's own memory. Both methods return None once that run has ended."""

    client: Client
    run_id: str
    key: str
    is_own: bool  # whether the job that asks is one of that run's

    async def read(self, edit_id: str | None = None) -> Recalled | None:
        """Read by queries, which history does not record."""
        page_bytes = PAGE_BYTES if self.client.data_converter.external_storage else MAX_INLINE_BYTES
        handle, at = self.client.get_workflow_handle(self.run_id), time.time()
        pages: list[bytes] = []
        version = None
        with unless_gone():
            while True:
                start = page_bytes * len(pages)
                asked = Recall(self.key, at, edit_id, start, start + page_bytes)
                raw = await handle.query(
                    "recall", pack(asked), result_type=RawValue, rpc_timeout=RPC_TIMEOUT
                )
                checksum, _, page = raw.payload.data.partition(b" ")
                if pages and checksum != version:  # an edit came between two pages
                    pages.clear()
                    continue
                pages.append(page)
                version = checksum
                if len(page) < page_bytes:
                    return unpack(RawValue(Payload(data=b"".join(pages))), Recalled)
        return None

    async def edit(self, edit: Edit) -> Recalled | None:
        handle = self.client.get_workflow_handle(self.run_id)
        with unless_gone():
            if self.is_own:  # its memory jobs run one at a time, and it has kept room for them
                await handle.signal(EDIT_SIGNAL, pack(edit), rpc_timeout=RPC_TIMEOUT)
            else:
                async with one_writer(self.run_id):
                    while await self._is_full():  # noqa: ASYNC110
                        await asyncio.sleep(1)
                    await handle.signal(EDIT_SIGNAL, pack(edit), rpc_timeout=RPC_TIMEOUT)
            return await self.read(edit.id)
        return None

    async def _is_full(self) -> bool:
        """Whether the run has to continue as new before it takes more."""
        run = await self.client.get_workflow_handle(self.run_id).describe(rpc_timeout=RPC_TIMEOUT)
        return not run.close_time and run.raw_info.history_size_bytes > FULL_AT_BYTES


@dataclass(frozen=True)
class InLedger:
    """A key that outlives runs."""

    ledger: Ledger[KeptKey]
    idle: float
    session: Ledger[Session] | None = None
    key: str = "value"

    async def read(self) -> Recalled:
        now = time.time()
        if not (kept := await self.ledger.read()):
            return Recalled()
        # A key that is only ever read is in use too.
        if not self.session and now - kept.used > kept.idle / 100:
            await self.ledger.edit(Edit(uuid.uuid4().hex[:16], "touch", self.key, now))
        return Recalled.of(kept.memory, self.key, now)

    async def edit(self, edit: Edit) -> Recalled:
        session, is_new = self.session, False

        def first() -> KeptKey:
            nonlocal is_new
            is_new = True
            return KeptKey(edit.at, self.idle, session.id if session else None)

        kept = await self.ledger.edit(edit, None if edit.action == "delete" else first)
        # A delete of the session that came before this key began has not ended it.
        if (
            is_new
            and session
            and not ((now := await session.read()) and self.ledger.id in now.parts)
        ):
            await self.ledger.erase()
        return Recalled.of(kept.memory, self.key, edit.at, edit.id) if kept else Recalled()


@dataclass(frozen=True)
class Ledgers:
    """The sessions and the lasting memory of one task queue."""

    client: Client
    task_queue: str

    def session(self, name: str) -> Ledger[Session]:
        return Ledger(self.client, self.task_queue, session_id(self.task_queue, name), Session)

    def of_key(self, id: str) -> Ledger[KeptKey]:
        return Ledger(self.client, self.task_queue, id, KeptKey)

    def key(self, scope: str, scope_id: str, key: str, idle: float) -> InLedger:
        return InLedger(self.of_key(memory_id(self.task_queue, scope, scope_id, key)), idle)

    def key_in(self, session: Session, key: str, scope: str = "session") -> InLedger:
        ledger = self.of_key(memory_id(self.task_queue, scope, session.key, key))
        return InLedger(ledger, session.idle, self.session(session.name))

    async def add_key(self, session: Session, place: InLedger) -> None:
        """Tell the session of a key before its first edit, so that it ends with the session."""
        if place.ledger.id not in session.parts:
            edit = SessionEdit("add_key", place.ledger.id, time.time(), session.owner)
            await self.session(session.name).edit(edit)


def new_session(name: str, owner: str | None, idle: float, workflow_id: str | None) -> Session:
    now = time.time()
    return Session(name, str(uuid.uuid4()), now, now, idle, owner, workflow_id=workflow_id)
