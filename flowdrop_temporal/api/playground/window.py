"""Which of a session's messages a poll gets (PLAY-3)."""

import math
import re
from collections import deque
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query

from flowdrop_temporal.client.transcripts import Line, is_open_prompt
from flowdrop_temporal.core.values import dumps

MAX_MESSAGES, MAX_BYTES = 5000, 16_000_000
"""The most in one page, which is also the default, since the editor never asks for a second."""


@dataclass(frozen=True)
class Found:
    """A page of lines, oldest first."""

    lines: list[Line]
    is_full: bool
    has_older: bool


@dataclass(frozen=True)
class Window:
    """The first `limit` lines after `since` or, without that, the last ones."""

    limit: int
    since: int | datetime | None = None
    before: int | None = None

    async def of(self, newest_first: AsyncIterable[Line], first_open: float = math.inf) -> Found:
        """Read back only as far as the page needs. Open turns begin at line `first_open`."""
        page: deque[tuple[Line, int]] = deque()
        size, is_full, has_older = 0, False, False
        async for line in newest_first:
            if self.before is not None and line["number"] >= self.before:
                continue
            if self._is_known(line):
                has_older = True
                if isinstance(self.since, datetime) and line["number"] >= first_open:
                    continue  # an open turn may have a prompt further back, or a turn ahead of it
                break
            if is_full and self.since is None:
                has_older = True
                break
            page.appendleft((line, len(dumps(line))))
            size += page[0][1]
            is_full = is_full or len(page) >= self.limit or size > MAX_BYTES
            while self.since is not None and (len(page) > self.limit or size > MAX_BYTES):
                size -= page.pop()[1]
        return Found([line for line, _ in page], is_full, has_older)

    def _is_known(self, line: Line) -> bool:
        if isinstance(self.since, datetime):
            # A sub-workflow's prompt can appear after a line with a later time has been read.
            return datetime.fromisoformat(line["time"]) <= self.since and not is_open_prompt(line)
        return self.since is not None and line["number"] <= self.since


def _number(cursor: str) -> int | None:
    return int(cursor.lstrip("0")[:20] or 0) if re.fullmatch("[0-9]+", cursor) else None


def _time(cursor: str) -> datetime | None:
    with suppress(ValueError):
        # The + of a zone arrives as a space if the caller did not escape it.
        moment = datetime.fromisoformat(re.sub(r"(?<=\d) (?=\d\d:?\d\d$)", "+", cursor))
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


async def _window(
    since: Annotated[str, Query(description="A `sequenceNumber`, or a `timestamp`.")] = "",
    before: Annotated[str, Query(description="A `sequenceNumber`.")] = "",
    limit: Annotated[int, Query(description="Corrected to between 1 and 5,000.")] = MAX_MESSAGES,
) -> Window:
    """A cursor of any other form is ignored."""
    start = _time(since) if (number := _number(since)) is None else number
    return Window(min(max(limit, 1), MAX_MESSAGES), start, _number(before))


Wanted = Annotated[Window, Depends(_window)]
