"""The open prompts of a namespace, of which there may be any number.

To read a prompt takes several requests. So a page is picked by what was last read of each prompt,
and only the prompts on that page are read again.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from temporalio.client import Client

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.stored_interrupts import StoredInterrupt, StoredInterrupts
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW, PROMPT_WORKFLOW
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX, IS_OPEN

_AT_ONCE = 16
_OPEN_PROMPTS = f"WorkflowType IN ('{PROMPT_WORKFLOW}', '{APPROVAL_WORKFLOW}') AND {IS_OPEN}"
"""A call-and-wait has another workflow type, so it is never listed (INT-20.7)."""

_Read = dict[str, StoredInterrupt | None]
"""Prompts by their id. One that has closed, or is not ours to decode, is None."""


class Inbox:
    """Lists the prompts that wait for a person, oldest first."""

    def __init__(self, client: Client, stored: StoredInterrupts) -> None:
        self._client, self._stored = client, stored
        self._last_read: dict[tuple[str, bytes], StoredInterrupt] = {}  # by id and memo

    async def prompts(self, newest: int | None = None) -> list[StoredInterrupt]:
        read = await self._read(await self._memos(newest))
        return [prompt for _, prompt in _oldest_first(read)]

    async def page(
        self, is_wanted: Callable[[StoredInterrupt], bool], offset: int, limit: int
    ) -> tuple[list[StoredInterrupt], int]:
        """These of the wanted prompts, and how many are wanted in all."""
        # A vote or a new deadline changes a prompt's memo, and so has it read again.
        memos = await self._memos(None)
        known: _Read = {id: self._last_read.get((id, memo)) for id, memo in memos.items()}
        fresh: _Read = {}
        unread = [id for id, prompt in known.items() if not prompt]
        while True:
            fresh |= await self._read(unread)
            wanted = [(id, k) for id, k in _oldest_first(known | fresh) if is_wanted(k)]
            page = dict(wanted[offset : offset + limit])
            if not (unread := [id for id in page if id not in fresh]):
                break
        self._last_read = {(id, memos[id]): k for id, k in (known | fresh).items() if k}
        return list(page.values()), len(wanted)

    async def _memos(self, limit: int | None) -> dict[str, bytes]:
        """By the prompt's id, since one that has just continued as new may be listed twice."""
        with rpc.translated():
            listed = self._client.list_workflows(
                _OPEN_PROMPTS, limit=limit, rpc_timeout=rpc.TIMEOUT
            )
            return {
                each.id.removeprefix(INTERRUPT_PREFIX): each.raw_info.memo.SerializeToString(
                    deterministic=True
                )
                async for each in listed
            }

    async def _read(self, ids: Iterable[str]) -> _Read:
        found: _Read = dict.fromkeys(ids)
        remaining = iter(list(found))

        async def read_some() -> None:
            for id in remaining:
                with suppress(NotFoundError), rpc.unless_undecodable():
                    prompt = await self._stored.without_verdict(id)
                    found[id] = prompt if prompt.is_pending else None

        await asyncio.gather(*(read_some() for _ in range(_AT_ONCE)))
        return found


def _oldest_first(read: _Read) -> list[tuple[str, StoredInterrupt]]:
    """The id breaks ties, so that no prompt is on two pages."""
    still_open = ((id, prompt) for id, prompt in read.items() if prompt)
    return sorted(still_open, key=lambda each: (each[1].argument.interrupt.created, each[0]))
