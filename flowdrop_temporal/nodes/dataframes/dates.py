"""Reads a column of dates, whose order as text is seldom their order in time."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

_MAY_BE_DATE = re.compile(
    r"(?!\d\.\d\d?\.\d\d?$)"  # a version
    r"(?:\d{1,4}[-/. ]+\w{1,9}[-/., ]+|[A-Za-z]{3,9} \d\d?,? )\d{1,4}(?:[ T,].{1,30})?"
)
_DAYS = [
    *(day.replace("/", mark) for day in ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d") for mark in "/-"),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%Y.%m.%d", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
]
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def may_be_date(text: str) -> bool:
    return _MAY_BE_DATE.fullmatch(text) is not None


def iso_date(text: str) -> datetime:
    """In UTC, unless it names a zone. Raises `ValueError`."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def readings(texts: Collection[str]) -> dict[str, dict[str, datetime]]:
    """Under each format that fits them all, what these texts stand for. ISO 8601 fits any."""
    found: dict[str, datetime] = {}
    for text in texts:
        with suppress(ValueError):
            found[text] = iso_date(text)
    if not (others := [text for text in texts if text not in found]):
        return {"ISO 8601": found}
    fitting = {}
    for day in _DAYS:
        with suppress(ValueError):
            fitting[day] = found | {text: _in_format(day, text) for text in others}
    return fitting


def _in_format(day: str, text: str) -> datetime:
    text = text.replace(",", "")
    time = _TIMES[min(text.count(":"), 2) + 2 * (":" in text and text[-1] in "mM")]
    return datetime.strptime(text, day + time).replace(tzinfo=UTC)
