"""PHP's date formats, and the part of `strtotime` that workflows use."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

from flowdrop_temporal.expressions.errors import ExpressionError, quote
from flowdrop_temporal.expressions.php import numeric, to_text
from flowdrop_temporal.values import Json

MAX_DATE_CHARS = 200
MAX_FORMAT_CHARS = 10_000

# The names in `calendar` follow the process's locale. PHP's never do.
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_LETTERS: dict[str, Callable[[datetime], object]] = {
    "d": lambda t: f"{t.day:02}",
    "D": lambda t: _DAYS[t.weekday()][:3],
    "j": lambda t: t.day,
    "l": lambda t: _DAYS[t.weekday()],
    "N": lambda t: t.isoweekday(),
    "S": lambda t: _ORDINALS.get(t.day, "th"),
    "w": lambda t: t.isoweekday() % 7,
    "z": lambda t: t.timetuple().tm_yday - 1,
    "W": lambda t: f"{t.isocalendar().week:02}",
    "F": lambda t: _MONTHS[t.month - 1],
    "m": lambda t: f"{t.month:02}",
    "M": lambda t: _MONTHS[t.month - 1][:3],
    "n": lambda t: t.month,
    "t": lambda t: calendar.monthrange(t.year, t.month)[1],
    "L": lambda t: int(calendar.isleap(t.year)),
    "o": lambda t: t.isocalendar().year,
    "Y": lambda t: f"{t.year:04}",
    "y": lambda t: f"{t.year % 100:02}",
    "a": lambda t: "am" if t.hour < 12 else "pm",
    "A": lambda t: "AM" if t.hour < 12 else "PM",
    "g": lambda t: t.hour % 12 or 12,
    "G": lambda t: t.hour,
    "h": lambda t: f"{t.hour % 12 or 12:02}",
    "H": lambda t: f"{t.hour:02}",
    "i": lambda t: f"{t.minute:02}",
    "s": lambda t: f"{t.second:02}",
    "u": lambda t: f"{t.microsecond:06}",
    "v": lambda t: f"{t.microsecond // 1000:03}",
    "e": lambda t: getattr(t.tzinfo, "key", None) or php_date("T", t),
    "I": lambda t: int(bool(t.dst())),
    "O": lambda t: f"{t:%z}"[:5],
    "P": lambda t: f"{t:%z}"[:3] + ":" + f"{t:%z}"[3:5],
    "p": lambda t: php_date("P", t) if t.utcoffset() else "Z",
    "T": lambda t: (t.tzname() or "").removeprefix("UTC") or "UTC",
    "Z": lambda t: int((t.utcoffset() or timedelta()).total_seconds()),
    "c": lambda t: php_date(r"Y-m-d\TH:i:sP", t),
    "r": lambda t: php_date("D, d M Y H:i:s O", t),
    "U": lambda t: int(t.replace(microsecond=0).timestamp()),
}

_SHIFT = re.compile(
    r"(?:^|\s)(next|last|[+-]?\s?\d+)\s*"
    r"(sec(?:ond)?|min(?:ute)?|hour|day|week|fortnight|month|year)s?(\s+ago)?\b",
    re.IGNORECASE | re.ASCII,
)
_TIME_AT_THE_END = re.compile(r"(?i) \d\d?(:\d\d){1,2}( ([+-]\d{4}|UTC?|GMT|Z|[ECMP][SD]T))?$")
_UNIT_SECONDS = {"sec": 1, "min": 60, "hou": 3600}
_UNIT_DAYS = {"day": 1, "wee": 7, "for": 14}
_MIDNIGHTS = {"today": 0, "midnight": 0, "tomorrow": 1, "yesterday": -1}


def php_date(format: str, moment: datetime) -> str:
    """PHP's `date()`. A moment without a zone is taken as UTC."""
    if len(format) > MAX_FORMAT_CHARS:
        raise ExpressionError(f"a date format may have at most {MAX_FORMAT_CHARS:,} characters")
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def expand(match: re.Match[str]) -> str:
        letter = _LETTERS.get(match[0])
        return str(letter(aware)) if letter else match[0][-1]

    return re.sub(r"(?s)\\.|[A-Za-z]", expand, format)


def parse_date(value: Json, zone: tzinfo) -> datetime:
    """The moment that a value names, in `zone`, which is also the zone of a time without one."""
    text = value.strip() if isinstance(value, str) else to_text(value)
    try:
        if len(text) > MAX_DATE_CHARS or isinstance(value, bool):
            raise ValueError
        seconds = numeric(text.removeprefix("@") if isinstance(value, str) else value)
        if seconds is not None:
            return datetime.fromtimestamp(seconds, zone)
        moment = _start(_SHIFT.sub("", text).strip(), zone)
        for amount, unit, ago in _SHIFT.findall(text.lower()):
            count = {"next": 1, "last": -1}.get(amount) or int("".join(amount.split()))
            moment = _shift(moment, -count if ago else count, unit[:3])
        return moment.astimezone(zone)
    except (ValueError, OverflowError, OSError):
        raise ExpressionError(
            f'{quote(text)} is not a date: use ISO 8601, Unix time, "now" or a form like "+2 days"'
        ) from None


def _start(text: str, zone: tzinfo) -> datetime:
    word = text.lower()
    if word in ("", "now"):
        return datetime.now(zone)
    if word in _MIDNIGHTS:
        today = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        return today + timedelta(days=_MIDNIGHTS[word])
    moment = datetime.fromisoformat(text) if text[:4].isdigit() else _from_rfc_2822(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _from_rfc_2822(text: str) -> datetime:
    """The library ignores what it does not know, such as `PM` or `CET`, so the end is checked."""
    from email.utils import parsedate_to_datetime

    if ":" not in text:
        text += " 00:00"
    if not _TIME_AT_THE_END.search(text):
        raise ValueError
    return parsedate_to_datetime(text.replace(" -0000", " +0000"))


def _shift(moment: datetime, count: int, unit: str) -> datetime:
    """Hours and less are elapsed time; days and more keep the time on the wall."""
    if unit in _UNIT_SECONDS:
        later = moment.astimezone(UTC) + timedelta(seconds=count * _UNIT_SECONDS[unit])
        return later.astimezone(moment.tzinfo)
    if unit in _UNIT_DAYS:
        return moment + timedelta(days=count * _UNIT_DAYS[unit])
    years, month = divmod(moment.month - 1 + count * (12 if unit == "yea" else 1), 12)
    # As in PHP, a day that the month lacks runs over: 31 January and a month is 3 March.
    first = moment.replace(year=moment.year + years, month=month + 1, day=1)
    return first + timedelta(days=moment.day - 1)
