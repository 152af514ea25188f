"""Reads a date from a value: Unix time, a written date, and shifts such as `+2 days`.

A value is read only if it can mean one moment. The standard library's readers skip or misread what
they do not know, so text is cut into a day, a time and a zone, and each part must be read whole.
"""

import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions.date_formats import DAYS, MONTHS, php_date
from flowdrop_temporal.expressions.errors import ExpressionError, quote
from flowdrop_temporal.expressions.php import numeric, to_text

MAX_DATE_CHARS = 200

_WRITTEN = re.compile(
    r"""(?aix)
    (?: (?P<weekday> mon|tue|wed|thu|fri|sat|sun ) [a-z]* (?:,\s*|\s+) )?
    (?P<day> .+? )
    (?:
        (?: (?<=\d)T | ,?\s+(?:at\s+)? )
        (?P<clock>
            \d\d?:\d\d (?::\d\d (?:[.,]\d+)? )?
          | \d{6} (?:[.,]\d+)?
          | (?: (?<=\dT) | (?<=-\d\d\s) | (?<=\d{8}\s) ) \d\d(?:\d\d)?
          | \d\d? (?=\s*[AP]M)
        )
        \s* (?P<half> [AP]M\b )? \s* (?P<zone> .* )
    )?
    """
)
_COMPACT = re.compile(r"(?a)((?:1[89]|2[01])\d{6})(\d{6})?(?!\d)")
_OFFSET = re.compile(
    r"(?aix) (?:UTC?|GMT)? ([+-]) (\d\d?) (?::?([0-5]\d))? \s* (?: \(.*\) | \[.*\] | [A-Z]{3,5} )?"
)
_SHIFT = re.compile(
    r"(?ai)(?:^|\s)(next|last|[+-]?\s?\d+)\s*"
    r"(sec(?:ond)?|min(?:ute)?|hour|day|week|fortnight|month|year)s?(\s+ago)?\b"
)

# A month's name is turned into `m3` first, as `strptime` would look for the locale's names.
_MONTH_MARKS = {
    name.lower()[:length]: f"m{number}"
    for number, name in enumerate(MONTHS, 1)
    for length in (3, 4, None)
}
_DAY_LAYOUTS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d m%m %Y", "m%m %d %Y", "%Y m%m %d")
_RFC_822_LAYOUT = "%d m%m %y"
_RFC_822_ZONES = {
    "EST": -5,
    "CST": -6,
    "MST": -7,
    "PST": -8,
    "EDT": -4,
    "CDT": -5,
    "MDT": -6,
    "PDT": -7,
}
_DAYS_FROM_TODAY = {"today": 0, "midnight": 0, "tomorrow": 1, "yesterday": -1}
_UNITS = {
    "sec": ("seconds", 1),
    "min": ("seconds", 60),
    "hou": ("seconds", 3600),
    "day": ("days", 1),
    "wee": ("days", 7),
    "for": ("days", 14),
    "mon": ("months", 1),
    "yea": ("months", 12),
}


class _AmbiguousDateError(Exception):
    """Says why a value is not read, in words that follow the value."""


def parse_date(value: Json, zone: tzinfo) -> datetime:
    """The moment that a value names, in `zone`, which is also the zone of a time without one."""
    return read_date(value, zone, shown_in=zone)


def read_date(value: Json, zone: tzinfo, shown_in: tzinfo | None = None) -> datetime:
    """Like `parse_date`, but the moment keeps the zone that the value names."""
    text = repr(value).removesuffix(".0") if isinstance(value, float) else to_text(value)
    text = " ".join(text.split())  # A browser writes a narrow space before `PM`.
    try:
        if len(text) > MAX_DATE_CHARS or isinstance(value, bool):
            raise ValueError
        moment = _shifted(_before_shifts(_SHIFT.sub("", text).strip(), zone), text)
        return moment.astimezone(shown_in) if shown_in else moment
    except _AmbiguousDateError as cause:
        raise ExpressionError(f"{quote(text)} {cause}") from None
    except (ValueError, OverflowError, OSError):
        raise ExpressionError(
            f'{quote(text)} is not a date: use ISO 8601, Unix time, "now" or a form like "+2 days"'
        ) from None


def is_relative(text: str) -> bool:
    """Whether the text is blank or has a shift such as `+2 days`, and so may count from now."""
    return not text.strip() or bool(_SHIFT.search(text))


def shift_date(moment: datetime, shifts: str) -> datetime:
    if len(shifts) > MAX_DATE_CHARS or _SHIFT.sub("", shifts).strip():
        raise ExpressionError(f'{quote(shifts)} is not a shift: use a form like "+2 days"')
    return _shifted(moment, shifts)


def zone_named(name: str) -> tzinfo | None:
    """The zone of a name such as `Europe/Paris`, or of an offset such as `+01:00`."""
    if name.upper() in ("UT", "UTC"):
        return UTC
    if name.upper() == "Z":
        return timezone(timedelta(), "Z")
    if len(name) <= MAX_DATE_CHARS and (offset := _OFFSET.fullmatch(name)):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        sign = offset[1] if size else "+"
        spelled = f"{sign}{offset[2]:0>2}:{offset[3] or '00'}"
        return None if size.days else timezone(-size if sign == "-" else size, spelled)
    return ZoneInfo(name) if name in _zone_names() else None


@cache
def _zone_names() -> set[str]:
    """`ZoneInfo` opens the file that it is given the name of, so the name is checked first."""
    return available_timezones() - {"localtime"}


def _before_shifts(text: str, zone: tzinfo) -> datetime:
    if text.lower() in ("", "now"):
        return datetime.now(zone)
    if text.startswith("@") and (seconds := numeric(text[1:])) is not None:
        return datetime.fromtimestamp(seconds, zone_named("+00:00"))
    if compact := _COMPACT.match(text):
        text = f"{compact[1]}T{text[8:]}" if compact[2] else text
    elif (number := numeric(text)) is not None:
        return _from_number(number, zone)
    parts = _WRITTEN.fullmatch(text)
    if parts is None:
        raise ValueError
    has_month_name = any(name in parts["day"].lower() for name in _MONTH_MARKS)
    # A weekday or a zone marks RFC 822's order, in which a year of two digits comes last.
    day = _day(parts["day"].lower(), zone, is_rfc_822=bool(parts["weekday"] or parts["zone"]))
    weekday = DAYS[day.weekday()]
    if parts["weekday"] and not weekday.lower().startswith(parts["weekday"].lower()):
        raise _AmbiguousDateError(f"names the wrong day of the week: {day} is a {weekday}")
    if not parts["clock"]:
        return datetime.combine(day, time(), zone)
    zone = _stated_zone(parts["zone"], has_month_name) if parts["zone"] else zone
    return _unambiguous(datetime.combine(day, _clock(parts["clock"], parts["half"]), zone))


def _from_number(number: float, zone: tzinfo) -> datetime:
    """Read Unix time: seconds from 1973 to 2286, or milliseconds from 2001 to 2286.

    Only these ranges cannot be mistaken for a date in digits.
    """
    if 1e8 <= number < 1e10 or -1e10 < number <= 0:
        return datetime.fromtimestamp(number, zone)
    if 1e12 <= abs(number) < 1e13:
        return datetime.fromtimestamp(number / 1000, zone)
    if abs(number) >= 1e19:
        raise ValueError
    doubt = "Unix time in 1970 to 1973" if 0 < number < 1e8 else "Unix time in some unit"
    raise _AmbiguousDateError(
        f"could be a date in digits, or {doubt}: write a date as 2027-01-31, or @ before seconds"
    )


def _day(text: str, zone: tzinfo, *, is_rfc_822: bool) -> date:
    if text in _DAYS_FROM_TODAY:
        return datetime.now(zone).date() + timedelta(days=_DAYS_FROM_TODAY[text])
    if re.fullmatch(r"\d{8}|\d{4}-?w\d\d(-?\d)?", text):
        return date.fromisoformat(text.upper())
    words = re.split(r"(?:(?<=\d)(?:st|nd|rd|th))?(?:[.,]? |[-/.,])", text)
    marked = " ".join(_MONTH_MARKS.get(word, word) for word in words)
    readings = set()
    for layout in (*_DAY_LAYOUTS, _RFC_822_LAYOUT) if is_rfc_822 else _DAY_LAYOUTS:
        with suppress(ValueError):
            readings.add(datetime.strptime(marked, layout).replace(tzinfo=zone).date())
    if len(readings) > 1:
        first, second = sorted(readings)
        raise _AmbiguousDateError(f"could be {first} or {second}: write the one that you mean")
    if not readings and re.fullmatch(r"m?\d\d? m?\d\d? \d\d", marked):
        raise _AmbiguousDateError(
            "does not say which number is the year: write it with four digits"
        )
    if not readings:
        raise ValueError
    return readings.pop()


def _clock(text: str, half: str | None) -> time:
    clock = time.fromisoformat(text if text[1:2].isdigit() else f"0{text}")
    if not half:
        return clock
    if not 1 <= clock.hour <= 12:
        raise ValueError
    return clock.replace(hour=clock.hour % 12 + (12 if half.upper() == "PM" else 0))


def _stated_zone(name: str, has_month_name: bool) -> tzinfo:
    """An abbreviation counts only where RFC 2822 defines it: elsewhere `CST` is also China's."""
    if has_month_name and name.upper() in _RFC_822_ZONES:
        return timezone(timedelta(hours=_RFC_822_ZONES[name.upper()]), name.upper())
    if name.upper() == "GMT":
        return timezone(timedelta(), "GMT")
    if re.fullmatch("(?!UTC)[A-Z]{3,5}", name):
        advice = "write an offset such as +01:00, or a name such as Europe/Paris"
        raise _AmbiguousDateError(f"has the abbreviation {name}, and zones share those: {advice}")
    if zone := zone_named(name):
        return zone
    raise ValueError


def _unambiguous(moment: datetime) -> datetime:
    """Refuses a time that the clocks of its zone skip, or show twice."""
    other = moment.replace(fold=1)
    if moment.utcoffset() == other.utcoffset():
        return moment
    offsets = f"add an offset, {php_date('P', moment)} or {php_date('P', other)}"
    if moment.timestamp() < other.timestamp():
        raise _AmbiguousDateError(
            f"happens twice in {moment.tzinfo}, as the clocks go back: {offsets}"
        )
    raise _AmbiguousDateError(
        f"does not exist in {moment.tzinfo}, as the clocks go forward: {offsets}"
    )


def _shifted(moment: datetime, text: str) -> datetime:
    """As in PHP, months count first, then days on the wall clock, then elapsed time."""
    total: Counter[str] = Counter()
    for amount, name, ago in _SHIFT.findall(text.lower()):
        unit, size = _UNITS[name[:3]]
        total[unit] += size * ({"next": 1, "last": -1}.get(amount) or int(amount.replace(" ", "")))
        if ago:  # "ago" negates every shift before it: "2 days 3 hours ago"
            total = Counter({each: -count for each, count in total.items()})
    if total["months"] or total["days"]:
        years, month = divmod(moment.month - 1 + total["months"], 12)
        # A day that the month lacks runs over: 31 January and a month is 3 March.
        first = moment.replace(year=moment.year + years, month=month + 1, day=1)
        moment = first + timedelta(days=moment.day - 1 + total["days"])
    # Going by way of UTC also moves a time that the clocks skip to one that they show.
    return (moment.astimezone(UTC) + timedelta(seconds=total["seconds"])).astimezone(moment.tzinfo)
