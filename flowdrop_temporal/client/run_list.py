"""A list of runs, read from Temporal's visibility as far as its reader goes."""

from datetime import UTC, datetime
from typing import Self

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.records import RunSummary, memo_of
from flowdrop_temporal.client.run_filter import Query, RunFilter
from flowdrop_temporal.client.run_index import RunIndex

MAX_SEARCHED = 5000
"""How many runs the API and the commands read to answer what Temporal cannot search for."""

PAGE_SIZE = 200

_STILL_OPEN = datetime.max.replace(tzinfo=UTC)


class RunList:
    """The runs that match a filter: the open ones, then the newest. It can be read once."""

    def __init__(self, index: RunIndex, which: RunFilter, max_searched: int | None = None) -> None:
        self._index, self._which, self._max_searched = index, which, max_searched
        self._parts: list[_Part] | None = None

    @property
    def is_cut_short(self) -> bool:
        """Whether a search has stopped at `max_searched`, so that older runs may match too."""
        return any(part.is_cut_short for part in self._parts or ())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> RunSummary:
        with rpc.translated():
            parts = [part for part in await self._opened() if await part.has_more()]
        if not parts:
            raise StopAsyncIteration
        return max(parts, key=lambda part: part.order).take()

    async def page(self, offset: int, limit: int) -> tuple[list[RunSummary], int]:
        """These rows of the list, and how many it has in all."""
        rows, position = [], 0
        while position < offset + limit and (run := await anext(self, None)):
            if position >= offset:
                rows.append(run)
            position += 1
        with rpc.translated():
            return rows, sum([await part.total() for part in await self._opened()])

    async def _opened(self) -> "list[_Part]":
        if self._parts is None:
            index, queries = self._index, await self._which.queries(self._index)
            self._parts = [_Part(index, each, self._which, self._max_searched) for each in queries]
        return self._parts


class _Part:
    """The matching runs of one query, of which it holds the next."""

    def __init__(self, index: RunIndex, query: Query, which: RunFilter, most: int | None) -> None:
        client, self._erased = index.client, set(index.erased)
        self._client, self._query, self._which = client, query, which
        self._most = most if query.is_search else None
        self._listed = client.list_workflows(
            str(query), page_size=PAGE_SIZE, rpc_timeout=rpc.TIMEOUT
        )
        self._next: RunSummary | None = None
        self._read = self._found = 0
        self.order = _STILL_OPEN, _STILL_OPEN  # of the next run, as Temporal sorts a list
        self.is_cut_short = False

    async def has_more(self) -> bool:
        while not (self._next or self.is_cut_short) and (each := await anext(self._listed, None)):
            if self._read == self._most:
                self.is_cut_short = True
                break
            self._read += 1
            if each.run_id in self._erased:
                continue
            with rpc.unless_undecodable():
                memo = await memo_of(each)
                if self._which.matches(run := RunSummary.of(each, memo), each, memo):
                    self._next, self._found = run, self._found + 1
                    self.order = each.close_time or _STILL_OPEN, each.start_time
        return self._next is not None

    def take(self) -> RunSummary:
        assert self._next
        run, self._next = self._next, None
        return run

    async def total(self) -> int:
        while await self.has_more():
            if self._query.is_exact and self._listed.next_page_token:
                counted = self._client.count_workflows(str(self._query), rpc_timeout=rpc.TIMEOUT)
                return max(self._found, (await counted).count)
            self.take()
        return self._found
