"""Shows who holds the places of each concurrency key, and who waits. Needs no worker."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from temporalio.client import Client

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.records import memo_of
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.state import Place
from flowdrop_temporal.jobs.limit_keys import key_text
from flowdrop_temporal.protocol.lines import key_digest, key_of
from flowdrop_temporal.protocol.names import IS_OPEN, RUN_WORKFLOW

MOST_KEYS, NEXT_SHOWN, KEY_SHOWN = 100, 5, 200


@dataclass(frozen=True)
class LimitRecord:
    """One value of a workflow's concurrency key. `next` has the first few runs that wait."""

    workflow_id: str
    task_queue: str
    key: str | None  # the name of the input
    value: str | None
    limit: int
    holders: list[str]
    waiting: int
    next: list[str]


class _Line(NamedTuple):
    workflow_id: str
    task_queue: str
    key: str


class _Member(NamedTuple):
    started: float
    place: Place


_Members: TypeAlias = dict[str, _Member]  # by the id of the run


class Limits:
    """Reads the memos of the open runs from Temporal's visibility, which may lag by a moment."""

    def __init__(self, client: Client) -> None:
        self._client, self._executions = client, Executions(client)

    async def all(
        self, workflow_id: str | None, value: Json, only: Callable[[str], bool]
    ) -> list[LimitRecord]:
        lines = await self._lines()
        wanted = (
            line
            for line in lines
            if workflow_id in (None, line.workflow_id)
            and only(line.workflow_id)
            and (value is None or line.key == key_digest(line.workflow_id, value))
        )
        longest = sorted(wanted, key=lambda each: (-len(_waiting(lines[each])), each))[:MOST_KEYS]
        return await asyncio.gather(*(self._record(each, lines[each]) for each in longest))

    async def of_run(self, run_id: str) -> LimitRecord | None:
        execution = await self._executions.find(run_id)
        if execution.is_closed or not (place := execution.memo.place):
            return None
        queue = place.task_queue or execution.description.task_queue
        line = _Line(execution.memo.workflow_id, queue, place.key)
        members = (await self._lines())[line]
        started = execution.memo.started or execution.description.start_time.timestamp()
        members[run_id] = _Member(started, place)
        return await self._record(line, members)

    async def _lines(self) -> dict[_Line, _Members]:
        query = f"WorkflowType = '{RUN_WORKFLOW}' AND {IS_OPEN}"
        found: dict[_Line, _Members] = defaultdict(dict)
        with rpc.translated():
            async for each in self._client.list_workflows(query, rpc_timeout=rpc.TIMEOUT):
                with rpc.unless_undecodable():
                    if (memo := await memo_of(each)).place:
                        started = memo.started or each.start_time.timestamp()
                        queue = memo.place.task_queue or each.task_queue
                        line = _Line(memo.workflow_id, queue, memo.place.key)
                        found[line][each.id] = _Member(started, memo.place)
        return found

    async def _record(self, line: _Line, members: _Members) -> LimitRecord:
        """The key's value is in no memo, so it is read from the launch of one of its runs."""
        members = dict(sorted(members.items(), key=lambda each: each[1].started))
        name, value, waiting, newest = None, None, _waiting(members), next(reversed(members))
        with suppress(NotFoundError):
            launch = await self._executions.launch(await self._executions.find(newest))
            name = launch.plan.concurrency.key if launch.plan.concurrency else None
            if name:
                value = key_text(key_of(launch))[:KEY_SHOWN]
        holders = [id for id, each in members.items() if each.place.number]
        limit, first = members[newest].place.limit, waiting[:NEXT_SHOWN]
        return LimitRecord(
            line.workflow_id, line.task_queue, name, value, limit, holders, len(waiting), first
        )


def _waiting(members: _Members) -> list[str]:
    return [id for id, each in members.items() if not each.place.number]
