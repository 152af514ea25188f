"""The order of a session's turns, and the transcript that they leave.

A session outlives its runs. So the lines of a turn that has ended are copied to pages, which are
keys of the session's memory that no node can name.
"""

import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from itertools import count, takewhile

from temporalio.client import Client

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.transcripts import Line, Transcripts, fitted
from flowdrop_temporal.core.errors import NotFoundError, NoWorkerError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.memory.ledgers import unless_gone
from flowdrop_temporal.memory.places import InLedger, Ledgers
from flowdrop_temporal.protocol.memory import Session, SessionEdit, Turn

PAGE_BYTES = 200_000
"""A page takes no further turn past this size, so that reading the newest lines stays quick."""


class Turns:
    """Puts runs into their session's queue, and takes them out."""

    def __init__(self, client: Client, task_queue: str, transcripts: Transcripts) -> None:
        self._client, self._transcripts = client, transcripts
        self._ledgers = Ledgers(client, task_queue)

    async def join(
        self, name: str, owner: str | None, run_id: RunId, run_key: str, workflow_id: str
    ) -> Session | None:
        """Queue the run, once. None if there is no such session of this owner's."""
        edit = SessionEdit("join", run_key, time.time(), owner, run_id, workflow_id)
        ledger = self._ledgers.session(name)
        if (session := await ledger.read()) and not session.has_seen(edit.id):
            session = await ledger.edit(edit)
        return session if session and session.owner == owner else None

    async def leave(self, session: Session, turn: Turn) -> Session | None:
        """Keep the lines of a turn whose run has ended, and call the next turn."""
        status = "failed"
        with suppress(NotFoundError):  # it was terminated, and is past the namespace's retention
            lines = await self._transcripts.lines(turn)
            status = {"error": "failed", "warning": "cancelled"}.get(
                lines[-1].get("level", "") if lines[-1]["role"] == "system" else "", "completed"
            )
            await self._keep(session, turn, fitted(lines))
        edit = SessionEdit("leave", turn.key, time.time(), session.owner, status=status)
        after = await self._ledgers.session(session.name).edit(edit)
        if after and after.turns:
            with unless_gone():
                handle = rpc.handle(self._client, after.turns[0].run_id)
                await handle.signal("your_turn", rpc_timeout=rpc.TIMEOUT)
        return after

    async def without_the_lost(self, session: Session, own_key: str = "") -> Session | None:
        """The session, once no turn at the head of its queue is one that was terminated."""
        now: Session | None = session
        while now and now.turns and (first := now.turns[0]).key != own_key:
            with suppress(NotFoundError):
                if not (await self._transcripts.run(first.run_id).summary()).is_over:
                    break
            now = await self.leave(now, first)
        return now

    async def newest_first(self, session: Session) -> AsyncGenerator[Line, None]:
        """The session's lines, from the last one back. Those of open turns come from their runs."""
        seen = set()
        for turn in reversed(session.turns):
            with suppress(NotFoundError):
                try:
                    lines = await self._transcripts.lines(turn)
                except NoWorkerError:
                    lines = await self._transcripts.lines(turn, is_bare=True)
                for line in reversed(lines):
                    seen.add(line["id"])
                    yield line
        for page in reversed(self._pages(session)):
            kept: list[Line] = (await page.read()).value or []
            for line in sorted(kept, key=lambda line: -line["number"]):
                if line["id"] not in seen:
                    seen.add(line["id"])
                    yield line

    async def _keep(self, session: Session, turn: Turn, lines: list[Line]) -> None:
        pages = self._pages(session)
        last = await pages[-1].ledger.read() if pages else None
        if last and last.has_seen(turn.key):
            return
        is_full = last and last.memory.bytes + len(dumps(lines)) > PAGE_BYTES
        page = self._page(session, len(pages)) if is_full or not pages else pages[-1]
        await self._ledgers.add_key(session, page)
        await page.edit(Edit(turn.key, "extend", page.key, time.time(), lines))

    def _pages(self, session: Session) -> list[InLedger]:
        pages = (self._page(session, number) for number in count())
        return list(takewhile(lambda page: page.ledger.id in session.parts, pages))

    def _page(self, session: Session, number: int) -> InLedger:
        return self._ledgers.key_in(session, str(number), scope="transcript")
