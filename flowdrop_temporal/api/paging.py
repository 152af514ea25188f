"""The pagination block that every list shares (API-5, API-6)."""

from collections.abc import AsyncIterable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request, Response

from flowdrop_temporal.api.envelope import success
from flowdrop_temporal.api.replies import Pagination
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.values import Json

T = TypeVar("T")

MAX_LIMIT = 100


@dataclass(frozen=True)
class Page:
    """The rows that a request asks for. `was_asked_for` is false if it gave no limit or offset."""

    limit: int
    offset: int
    was_asked_for: bool

    @property
    def end(self) -> int:
        return self.offset + self.limit

    def of(self, rows: Sequence[T]) -> Sequence[T]:
        return rows[self.offset : self.end]

    async def taken_from(self, rows: AsyncIterable[T]) -> tuple[list[T], int]:
        """This page's rows and the total count. The other rows are counted but not kept."""
        kept, total = [], 0
        async for row in rows:
            if self.offset <= total < self.end:
                kept.append(row)
            total += 1
        return kept, total

    def reply(self, rows: Sequence[Json], total: int, **more: Json) -> Response:
        block = Pagination(
            total=total, limit=self.limit, offset=self.offset, has_more=self.end < total
        )
        return success(rows, pagination=block, **more)

    def reply_if_asked(self, rows: Sequence[Json], **more: Json) -> Response:
        """Reply with all rows unless a page was asked for, since the editor reads these lists
        whole.
        """
        if self.was_asked_for:
            return self.reply(self.of(rows), len(rows), **more)
        return success(rows, **more)


def truncation(is_cut: bool) -> dict[str, Json]:
    """The member by which a reply says that older rows are missing."""
    return {"truncated": True} if is_cut else {}


async def _page(
    request: Request,
    limit: Annotated[int, Query(description="Corrected to between 1 and 100.")] = MAX_LIMIT,
    offset: Annotated[int, Query(description="Corrected to at least 0.")] = 0,
) -> Page:
    was_asked_for = "limit" in request.query_params or "offset" in request.query_params
    return Page(min(max(limit, 1), MAX_LIMIT), max(offset, 0), was_asked_for)


async def _search(
    request: Request,
    search: Annotated[str, Query(description="Literal text to find, in any case.")] = "",
) -> str:
    """The `search` parameter, case-folded. It must be one plain value (STORE-15)."""
    given = [key for key, _ in request.query_params.multi_items() if key.split("[")[0] == "search"]
    if given not in ([], ["search"]):
        raise MalformedError("`search` must be one value.")
    return search.casefold()


Paging = Annotated[Page, Depends(_page)]
Search = Annotated[str, Depends(_search)]
