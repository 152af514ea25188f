"""PHP's date formats and date phrases."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from flowdrop_temporal.expressions import ExpressionError, evaluate, parse_date, php_date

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
        ("@86400", "1970-01-02T01:00:00+01:00"),
        (0, "1970-01-01T01:00:00+01:00"),
        (-189291360, "1964-01-02T04:04:00+01:00"),
        ("1805101200", "2027-03-15T10:00:00+01:00"),
        (1805101200.25, "2027-03-15T10:00:00.250000+01:00"),
        (1805101200250, "2027-03-15T10:00:00.250000+01:00"),
        ("20270315 +1 day", "2027-03-16T00:00:00+01:00"),
        ("2027-10-31T02:30+01:00", "2027-10-31T02:30:00+01:00"),
        ("2027-03-27 02:30 +1 day", "2027-03-28T03:30:00+02:00"),
        ("2027-01-31 +1 day +1 month", "2027-03-04T00:00:00+01:00"),
        ("2027-03-15 2 days 3 hours ago", "2027-03-12T21:00:00+01:00"),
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


@cases(
    "value",
    [
        *(20270315, 20270315.0, "20270315", " 2027-03-15\n", "2027/3/15", "2027-W11-1", "2027W111"),
        *(
            "15/03/2027",
            "3/15/2027",
            "15.03.2027",
            "15. 3. 2027",
            "15-Mar-2027",
            "March 15th, 2027",
        ),
        *("Monday, 15 March 2027", "Mon, 15 Mar 27", "Mar. 15, 2027 12:00 AM"),
    ],
)
def test_spellings_of_one_day(value):
    assert parse_date(value, PARIS).isoformat() == "2027-03-15T00:00:00+01:00"


@cases(
    "value",
    [
        *(20270315140000, "20270315T14", "20270315 1400", "20270315130000Z", "20270315T130000Z"),
        *("2027-03-15t13:00:00.000z", "2027-03-15 13:00:00 UTC", "2027-03-15 13:00:00 +0000 UTC"),
        *(
            "2027-03-15 8:00-05",
            "2027-03-15T22:00+09:00[Asia/Tokyo]",
            "2027-03-15 22:00 Asia/Tokyo",
        ),
        *("Mon, 15 Mar 2027 18:30:00 +0530 (IST)", "Monday, 15-Mar-27 13:00:00 GMT"),
        *("Mon Mar 15 2027 14:00:00 GMT+0100 (Central European Time)", "15 Mar 2027 07:00 CST"),
        *("3/15/2027, 2:00:00\u202fPM", "March 15, 2027 at 2pm"),
    ],
)
def test_spellings_of_one_moment(value):
    assert parse_date(value, PARIS).isoformat() == "2027-03-15T14:00:00+01:00"


@cases(
    ("value", "cause"),
    [
        *((short, "or Unix time in 1970") for short in (2027, "202703", 46461, "15032027", "0.5")),
        *((long, "or Unix time in some unit") for long in ("202703151400", 1805101200000000)),
        ("01/02/2027", "could be 2027-01-02 or 2027-02-01"),
        ("1.2.2027 10:00", "could be 2027-01-02 or 2027-02-01"),
        ("15/03/27", "which number is the year"),
        ("27-Mar-15", "which number is the year"),
        ("Tue, 15 Mar 2027 10:00 GMT", "2027-03-15 is a Monday"),
        ("15 Mar 2027 10:00 IST", "the abbreviation IST"),
        ("2027-03-15 10:00 CST", "the abbreviation CST"),
        ("2027-03-28 02:30", "does not exist in Europe/Paris"),
        ("2027-10-31 02:30", "happens twice in Europe/Paris.*02:00 or .01:00"),
    ],
)
def test_what_could_be_several_moments_is_refused_with_the_cause(value, cause):
    with pytest.raises(ExpressionError, match=cause):
        parse_date(value, PARIS)


def test_a_day_whose_midnight_is_skipped_begins_an_hour_later():
    moment = parse_date("2024-09-08", ZoneInfo("America/Santiago"))
    assert moment.isoformat() == "2024-09-08T01:00:00-03:00"


@cases(
    ("expression", "text"),
    [
        ("20270315|date('Y-m-d')", "2027-03-15"),
        ("95|date('i:s')", "01:35"),
        ("'2027-03-15T10:00+02:00'|date('H:i P', false)", "10:00 +02:00"),
        ("'2027-03-15T10:00Z'|date('H:i', '-05:00')", "05:00"),
        ("'2027-03-15T10:00:00.123Z'|date_modify('+1 sec')|date('s.v')", "01.123"),
        (
            "date(1806141600, 'Europe/Paris')|date_modify('+1 day')|date('H:i T', false)",
            "11:00 CEST",
        ),
        ("date('2027-03-15T10:00+05:00', false) < date('2027-03-15T06:00Z')", "1"),
    ],
)
def test_dates_in_twig(expression, text):
    assert evaluate("twig", f"{{{{ {expression} }}}}", {}) == text


def test_words_are_relative_to_now():
    assert parse_date("yesterday", UTC) < parse_date("Now", UTC) < parse_date("+1 hour", UTC)


@cases(
    "value",
    [
        *("soon", "2024-13-01", "20270230", "31/04/2027", "+99999 years", 1e300, True, [1]),
        *(f"2 Jun 2024 10:00 {rest}" for rest in ("sharp", "02:00", "+25:00", "GMT or so")),
        *("2027-03-15-05:00", "2027-03-15T10.5", "2027-03-15 13:00 PM", "March 2027"),
    ],
)
def test_what_is_no_date_is_refused(value):
    with pytest.raises(ExpressionError, match="is not a date: use ISO 8601"):
        parse_date(value, UTC)
