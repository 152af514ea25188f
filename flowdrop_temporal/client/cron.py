"""Parses cron expressions, because Temporal reads several spellings differently from cron."""

import re
from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TypeAlias

MAX_LENGTH = 1000

DayRule: TypeAlias = Callable[[date], bool]

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIVE_FIELDS = "minute, hour, day of the month, month and weekday"


class CronError(ValueError):
    """Says what is wrong with an expression."""


@dataclass(frozen=True)
class Cron:
    """A parsed expression: the times of day at which it fires, and the days."""

    seconds: frozenset[int]
    minutes: frozenset[int]
    hours: frozenset[int]
    runs_on: DayRule
    is_fixed: bool
    """True if neither minute nor hour begins with `*`.

    Cron runs such a job exactly once on a night when the clocks change.
    """


@dataclass(frozen=True)
class _Field:
    """One field of an expression, with its range and the names that may stand for numbers."""

    name: str
    low: int
    high: int
    words: str = ""
    shortest_word: int = 3

    def values(self, text: str) -> frozenset[int]:
        return frozenset(value for part in text.split(",") for value in self._span(part))

    def value(self, text: str) -> int:
        if re.fullmatch("[0-9]+", text) and self.low <= int(text) <= self.high:
            return int(text)
        for number, word in enumerate(self.words.split(), self.low):
            if len(text) >= self.shortest_word and word.startswith(text):
                return number
        names = f", or a name such as {self.words[:3]}" if self.words else ""
        raise CronError(f"{text!r} is no {self.name}, which is {self.low} to {self.high}{names}.")

    def _span(self, part: str) -> list[int]:
        span, has_step, step = part.partition("/")
        first, has_end, last = span.partition("-")
        if span == "*":
            start, end = self.low, self.high
        else:
            start = self.value(first)
            end = self.value(last) if has_end else self.high if has_step else start
        if not has_step:
            wrapped = [*range(start, self.high + 1), *range(self.low, end + 1)]
            return wrapped if end < start else list(range(start, end + 1))
        count = self.high - self.low + 1
        if not re.fullmatch("[0-9]+", step) or not 1 <= int(step) <= count:
            raise CronError(
                f"The step of the {self.name} in {part!r} has to be 1 to {count}."
                " For a longer interval write, for example, `@every 90m`."
            )
        if end < start or (self is _WEEKDAY and span != "*" and not has_end):
            raise CronError(f"Crons differ on what {part!r} means. List each {self.name}.")
        return list(range(start, end + 1, int(step)))


_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field(
    "month",
    1,
    12,
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER",
)
_WEEKDAY = _Field("weekday", 0, 7, "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY", 2)
_YEAR = _Field("year", 2000, 2100)


def split(text: str) -> tuple[str | None, str]:
    """The zone that a `CRON_TZ=` prefix names, and the expression with no prefix or comment."""
    if len(text) > MAX_LENGTH:
        raise CronError(f"An expression has at most {MAX_LENGTH} characters.")
    if re.search(r"\s#[1-5]\s*$", text):
        raise CronError("A month's second Monday is `MON#2`, with no space before the `#`.")
    words = re.split(r"\s#", text, maxsplit=1)[0].split()
    prefix = re.fullmatch("(?:CRON_)?TZ=(.+)", words[0]) if len(words) > 1 else None
    return (prefix[1], " ".join(words[1:])) if prefix else (None, " ".join(words))


def parse(expression: str) -> Cron:
    """Five fields or a nickname; or seven fields, with the second first and the year last."""
    second, minute, hour, day, month, weekday, year = _seven_fields(expression)
    months, years = _MONTH.values(month), _YEAR.values(year)
    is_a_day = _days(day, weekday)
    return Cron(
        _SECOND.values(second),
        _MINUTE.values(minute),
        _HOUR.values(hour),
        lambda when: when.month in months and when.year in years and is_a_day(when),
        is_fixed=not (minute.startswith("*") or hour.startswith("*")),
    )


def weekday_of(when: date) -> int:
    """The weekday as cron and Temporal number it, with Sunday as 0."""
    return when.isoweekday() % 7


def _seven_fields(expression: str) -> list[str]:
    if expression.startswith("@") and expression.lower() not in _NICKNAMES:
        raise CronError(f"The nicknames are {', '.join(_NICKNAMES)}, and such as `@every 90m`.")
    fields = _NICKNAMES.get(expression.lower(), expression).upper().split()
    if len(fields) == 5:
        return ["0", *fields, "*"]
    if len(fields) == 6:
        raise CronError(
            f"Of six fields, the first may be a second or the last a year. Write five:"
            f" {_FIVE_FIELDS}. Or write seven, with the second first and the year last."
        )
    if len(fields) != 7:
        raise CronError(f"An expression has five fields: {_FIVE_FIELDS}.")
    is_quartz = fields[3] == "?" or re.search("#|L$", fields[5])
    if is_quartz and re.search("(?<![#/])[0-9]", fields[5]):
        raise CronError("Weekday 1 is Sunday to Quartz and Monday to cron. Write the day's name.")
    return fields


def _days(day: str, weekday: str) -> DayRule:
    day, weekday = ("*" if each == "?" else each for each in (day, weekday))
    joint = weekday[0] if weekday[0] in "+|" else ""
    by_day = _any_of(day, _day_rule)
    by_weekday = _any_of(weekday.removeprefix(joint), _weekday_rule)
    if joint == "|":
        return lambda when: by_day(when) or by_weekday(when)
    # With a step such as `*/2`, some crons take both fields and others take either.
    if not (joint or {day, weekday} & {"*", "*/1"}):
        raise CronError(
            "With a day of the month and a weekday, cron runs on either and Temporal on days that"
            f" are both. Write the weekday as `|{weekday}` for either, or `+{weekday}` for both."
        )
    return lambda when: by_day(when) and by_weekday(when)


def _any_of(text: str, rule_of: Callable[[str], DayRule]) -> DayRule:
    rules = [rule_of(part) for part in dict.fromkeys(text.split(","))]
    return lambda when: any(rule(when) for rule in rules)


def _day_rule(part: str) -> DayRule:
    if part == "L":
        return lambda when: when.day == _last_day(when)
    if part == "LW":
        return lambda when: when.day == _nearest_workday(when, _last_day(when))
    if part.endswith("W"):
        day = _DAY.value(part[:-1])
        return lambda when: (
            abs(when.day - day) <= 2
            and day <= _last_day(when)
            and when.day == _nearest_workday(when, day)
        )
    days = _DAY.values(part)
    return lambda when: when.day in days


def _weekday_rule(part: str) -> DayRule:
    name, has_place, place = part.partition("#")
    if has_place:
        if place not in ("1", "2", "3", "4", "5"):
            raise CronError(f"In {part!r}, `#` takes 1 to 5: `MON#2` is a month's second Monday.")
        weekday = _WEEKDAY.value(name) % 7
        return lambda when: weekday_of(when) == weekday and (when.day + 6) // 7 == int(place)
    if part.endswith("L") and part != "L":
        weekday = _WEEKDAY.value(part[:-1]) % 7
        return lambda when: weekday_of(when) == weekday and when.day + 7 > _last_day(when)
    weekdays = {each % 7 for each in _WEEKDAY.values(part)}
    return lambda when: weekday_of(when) in weekdays


def _last_day(when: date) -> int:
    return monthrange(when.year, when.month)[1]


def _nearest_workday(when: date, day: int) -> int:
    """The Monday to Friday that is nearest to `day`, within the month of `when`."""
    near = range(max(day - 2, 1), min(day + 2, _last_day(when)) + 1)
    workdays = (each for each in near if when.replace(day=each).isoweekday() <= 5)
    return min(workdays, key=lambda each: abs(each - day))
