"""PHP's date formats."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from flowdrop_temporal.expressions.errors import ExpressionError

MAX_FORMAT_CHARS = 10_000

# The names in `calendar` follow the process's locale. PHP's never do.
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
_LETTERS: dict[str, Callable[[datetime], object]] = {
    "d": lambda t: f"{t.day:02}",
    "D": lambda t: DAYS[t.weekday()][:3],
    "j": lambda t: t.day,
    "l": lambda t: DAYS[t.weekday()],
    "N": lambda t: t.isoweekday(),
    "S": lambda t: _ORDINALS.get(t.day, "th"),
    "w": lambda t: t.isoweekday() % 7,
    "z": lambda t: t.timetuple().tm_yday - 1,
    "W": lambda t: f"{t.isocalendar().week:02}",
    "F": lambda t: MONTHS[t.month - 1],
    "m": lambda t: f"{t.month:02}",
    "M": lambda t: MONTHS[t.month - 1][:3],
    "n": lambda t: t.month,
    "t": lambda t: calendar.monthrange(t.year, t.month)[1],
    "L": lambda t: int(calendar.isleap(t.year)),
    "o": lambda t: t.isocalendar().year,
    "Y": lambda t: f"{t.year:04}",
    "x": lambda t: f"{t.year:04}",
    "X": lambda t: f"+{t.year:04}",
    "y": lambda t: f"{t.year % 100:02}",
    "a": lambda t: "am" if t.hour < 12 else "pm",
    "A": lambda t: "AM" if t.hour < 12 else "PM",
    "B": lambda t: f"{(int(t.timestamp()) + 3600) % 86400 * 10 // 864:03}",
    "g": lambda t: t.hour % 12 or 12,
    "G": lambda t: t.hour,
    "h": lambda t: f"{t.hour % 12 or 12:02}",
    "H": lambda t: f"{t.hour:02}",
    "i": lambda t: f"{t.minute:02}",
    "s": lambda t: f"{t.second:02}",
    "u": lambda t: f"{t.microsecond:06}",
    "v": lambda t: f"{t.microsecond // 1000:03}",
    "e": lambda t: getattr(t.tzinfo, "key", None) or t.tzname(),
    "I": lambda t: int(bool(t.dst())),
    "O": lambda t: f"{t:%z}"[:5],
    "P": lambda t: f"{t:%z}"[:3] + ":" + f"{t:%z}"[3:5],
    "p": lambda t: "Z" if t.tzname() in ("UTC", "Z", "+00:00") else php_date("P", t),
    "T": lambda t: php_date(r"\G\M\TO", t) if ":" in (t.tzname() or "") else t.tzname(),
    "Z": lambda t: int((t.utcoffset() or timedelta()).total_seconds()),
    "c": lambda t: php_date(r"Y-m-d\TH:i:sP", t),
    "r": lambda t: php_date("D, d M Y H:i:s O", t),
    "U": lambda t: int(t.replace(microsecond=0).timestamp()),
}


def php_date(format: str, moment: datetime) -> str:
    """PHP's `date()`. A moment without a zone is taken as UTC."""
    if len(format) > MAX_FORMAT_CHARS:
        raise ExpressionError(f"a date format may have at most {MAX_FORMAT_CHARS:,} characters")
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    def expand(match: re.Match[str]) -> str:
        letter = _LETTERS.get(match[0])
        return str(letter(aware)) if letter else match[0][-1]

    return re.sub(r"(?s)\\.|[A-Za-z]", expand, format)
