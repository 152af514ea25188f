"""Reads a list's filters as people type them, in an address or on a command line."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.labels import MAX_LABELS
from flowdrop_temporal.expressions import ExpressionError, parse_date

_LOST_PLUS = re.compile(r"(T\d\d:?\d\d[\d:.,]*) (\d\d(?::?\d\d)?)$")


def typed_labels(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Each is `order:42` or `order=42`. A name holds neither sign, and a value may hold both."""
    pairs = []
    for text in texts:
        if not (found := re.fullmatch(r"([^:=]+)[:=](.*)", text, re.DOTALL)):
            example = "A label is asked for by its name and value, such as order:42"
            raise MalformedError(f"{example}, and {text[:100]!r} is not. A search finds a part.")
        pairs.append((found[1], found[2]))
    if len(pairs) > MAX_LABELS:
        raise MalformedError(f"A run has at most {MAX_LABELS} labels, so ask for no more.")
    return pairs


def typed_time(text: str | None, what: str) -> datetime | None:
    """A time, which is in UTC unless it names a zone."""
    if not (text and text.strip()):
        return None
    try:  # in an address, the `+` of `12:00+02:00` reads as a space unless it is escaped
        return parse_date(_LOST_PLUS.sub(r"\1+\2", text), UTC)
    except ExpressionError as error:
        cause = str(error).partition(": use ")[0]  # drop advice that is meant for expressions
        advice = 'Give a time such as 2031-01-31T12:00Z, or "-2 hours".'
        raise MalformedError(f"{what}: {cause}. {advice}") from None
