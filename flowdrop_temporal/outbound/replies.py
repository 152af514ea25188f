"""A remote's reply, and what its headers say about it."""

import re
import time
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from urllib.parse import unquote, urlsplit

from flowdrop_temporal.content.files import File
from flowdrop_temporal.content.media import MediaType, parameter
from flowdrop_temporal.content.text import as_text

MAX_RETRY_AFTER = 3600
"""The longest delay, in seconds, that a remote's `Retry-After` can ask for."""


@dataclass(frozen=True)
class Reply:
    """An HTTP response, with its body decompressed and its header names in lower case."""

    status: int
    headers: dict[str, list[str]]
    body: bytes
    url: str  # after any redirects
    was_redirected: bool = False

    def header(self, name: str) -> str:
        return self.headers.get(name, [""])[0].strip()

    @property
    def media(self) -> MediaType:
        return MediaType(self.header("content-type"))

    @cached_property
    def text(self) -> str | None:
        """`None` if the body is no text."""
        return as_text(self.body, self.media)

    @property
    def file(self) -> File:
        named = parameter(self.header("content-disposition"), "filename")
        path = named or unquote(urlsplit(self.url).path)
        return File(self.body, self.media.header, re.split(r"[/\\]", path)[-1])

    @property
    def retry_after(self) -> float | None:
        """The seconds that `Retry-After` asks for, as a number or as a date, up to the cap."""
        asked = self.header("retry-after")
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
            seconds = float(asked)
        elif (until := _timestamp(asked)) is not None:
            # The date is by the remote's clock, which may differ from ours.
            seconds = until - (_timestamp(self.header("date")) or time.time())
        else:
            return None
        return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else None


def _timestamp(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
