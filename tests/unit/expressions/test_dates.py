"""PHP's date formats and date phrases."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from flowdrop_temporal.expressions import ExpressionError, parse_date, php_date

cases = pytest.mark.parametrize
PARIS = ZoneInfo("Europe/Paris")


@cases(
    ("format", "text"),
    [
        ("d D j l N S w z W", "02 Sun 2 Sunday 7 nd 0 153 22"),
        ("F m M n t L o Y y", "June 06 Jun 6 30 1 2024 2024 24"),
        ("a A g G h H i s u v", "am AM 12 0 12 00 04 05 006000 006"),
        ("e I O P p T Z U", "Europe/Paris 1 +0200 +02:00 +02:00 CEST 7200 1717279445"),
        (r"c, r \Y", "2024-06-02T00:04:05+02:00, Sun, 02 Jun 2024 00:04:05 +0200 Y"),
    ],
)
def test_format_letters(format, text):
    assert php_date(format, datetime(2024, 6, 2, 0, 4, 5, 6000, PARIS)) == text


@cases(
    ("value", "moment"),
    [
        (86400, "1970-01-02T01:00:00+01:00"),
        ("@0", "1970-01-01T01:00:00+01:00"),
        ("2024-06-02 10:00", "2024-06-02T10:00:00+02:00"),
        ("Sun, 02 Jun 2024 10:00:00 GMT", "2024-06-02T12:00:00+02:00"),
        ("2 June 2024 10:00 -0000", "2024-06-02T12:00:00+02:00"),
        ("2 Jun 2024 10:00 EDT", "2024-06-02T16:00:00+02:00"),
        ("2 Jun 2024", "2024-06-02T00:00:00+02:00"),
        ("2023-01-31 +1 month", "2023-03-03T00:00:00+01:00"),
        ("2024-03-30T12:00 +1 day", "2024-03-31T12:00:00+02:00"),
        ("2024-03-30T12:00 +24 hours", "2024-03-31T13:00:00+02:00"),
        ("2024-01-15 2 weeks ago next year", "2025-01-01T00:00:00+01:00"),
    ],
)
def test_a_date_is_read_in_the_given_zone(value, moment):
    assert parse_date(value, PARIS).isoformat() == moment


def test_words_are_relative_to_now():
    assert parse_date("yesterday", UTC) < parse_date("Now", UTC) < parse_date("+1 hour", UTC)


@cases(
    "value",
    [
        *("soon", "2024-13-01", "01/02/2024", "+99999 years", 1e300, True, [1]),
        *(f"2 Jun 2024 10:00 {rest}" for rest in ("PM", "CET", "+02:00", "GMT or so")),
    ],
)
def test_what_is_no_date_is_refused(value):
    with pytest.raises(ExpressionError, match="is not a date: use ISO 8601"):
        parse_date(value, UTC)
