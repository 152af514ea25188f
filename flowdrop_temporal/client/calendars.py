"""Turns a cron expression into a Temporal schedule that fires when cron would.

Temporal's calendars go wrong around a change of the clocks: they skip a time that the night lacks,
fire twice in or before a repeated hour, and misread the weekday of a day that has no midnight.
So the calendars leave out those hours of those nights, and each firing in them is given as an
instant. All other firings go by the zone's name, and so follow the server's time zone database.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby, pairwise, product
from typing import TypeVar
from zoneinfo import ZoneInfo

from temporalio.client import (
    ScheduleCalendarSpec,
    ScheduleIntervalSpec,
    ScheduleRange,
    ScheduleSpec,
)

from flowdrop_temporal.client.cron import Cron, CronError, weekday_of

MAX_INSTANTS = 25_000  # about 450 kB; a job that fires every minute needs fewer in every zone

_END = date(2100, 1, 1)  # Temporal's calendars end with that year
_HOUR = timedelta(hours=1)
_CYCLE = (28 * 365 + 7) * 86_400  # in seconds. After 28 years, dates have the same weekdays again
_WEEK = frozenset(range(7))

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _ClockChange:
    """A change of the clocks. `before` and `after` are offsets from UTC."""

    at: datetime
    before: timedelta
    after: timedelta

    def hours(self) -> Iterator[datetime]:
        """The local hours that the change skips or repeats, and the hour before a repeated one."""
        start, end = sorted(self.local_time(each) for each in (self.before, self.after))
        hour = start.replace(minute=0) - _HOUR * (self.after < self.before)
        while hour < end:
            yield hour
            hour += _HOUR

    def local_time(self, offset: timedelta) -> datetime:
        return (self.at + offset).replace(tzinfo=None)


def spec_of(cron: Cron, zone: ZoneInfo, today: date) -> ScheduleSpec:
    first = today - timedelta(days=2)  # it is still yesterday in some zones
    days = [first + timedelta(days=n) for n in range((_END - first).days)]
    chosen = set(filter(cron.runs_on, days))
    changes = list(_changes(zone, days))
    times = ScheduleCalendarSpec(second=_ranges(cron.seconds), minute=_ranges(cron.minutes))

    if changes and not cron.is_fixed and len(cron.hours) == 24 and len(chosen) == len(days):
        in_utc = {_minutes_in_utc(cron, o) for each in changes for o in (each.before, each.after)}
        if len(in_utc) == 1:  # every hour fires alike, so a change of the clocks has no effect
            hourly = replace(times, minute=_ranges(in_utc.pop()), hour=_ranges(cron.hours))
            return ScheduleSpec(calendars=[hourly], time_zone_name="UTC")

    left_out: dict[int, set[date]] = {hour: set() for hour in sorted(cron.hours)}
    instants: set[int] = set()
    for change in changes:
        hours = [each for each in change.hours() if each.hour in left_out and each.date() in chosen]
        for each in hours:
            left_out[each.hour].add(each.date())
        instants.update(int(each.timestamp()) for each in _firings(cron, change, hours))
        if len(instants) > MAX_INSTANTS:
            raise CronError(
                f"It fires over {MAX_INSTANTS:,} times in the hours in which {zone.key} changes"
                " its clocks. Use UTC, or an interval such as `@every 10s`."
            )

    skipped_from = (each.local_time(each.before) for each in changes if each.after > each.before)
    no_midnight = {(each.month, each.day) for each in skipped_from if each.time() == time.min}
    calendars = [
        replace(dates, second=times.second, minute=times.minute, hour=_ranges(alike))
        for nights, alike in _grouped((frozenset(v), k) for k, v in left_out.items()).items()
        for dates in _calendars(days, chosen - nights, no_midnight)
    ]
    spec = _at_instants(instants, first, cron.seconds)
    return replace(spec, calendars=calendars, time_zone_name=zone.key)


def _changes(zone: ZoneInfo, days: list[date]) -> Iterator[_ClockChange]:
    def offset(moment: datetime) -> timedelta:
        return moment.astimezone(zone).utcoffset() or timedelta()

    def change_after(start: datetime, before: timedelta, after: timedelta) -> _ClockChange:
        moments = [start + timedelta(minutes=n) for n in range(24 * 60 + 1)]
        at = moments[bisect_left(moments, True, key=lambda each: offset(each) == after)]
        return _ClockChange(at, before, after)

    midnights = (datetime.combine(day, time.min, UTC) for day in days)
    for (start, before), (_, after) in pairwise((each, offset(each)) for each in midnights):
        if before != after:
            yield change_after(start, before, after)


def _minutes_in_utc(cron: Cron, offset: timedelta) -> frozenset[int]:
    return frozenset((minute - offset // timedelta(minutes=1)) % 60 for minute in cron.minutes)


def _firings(cron: Cron, change: _ClockChange, hours: list[datetime]) -> Iterator[datetime]:
    """A fixed time fires once. Any other job fires whenever the clock shows one of its times."""
    first_skipped = None
    for hour, minute, second in product(hours, sorted(cron.minutes), sorted(cron.seconds)):
        wall = hour.replace(minute=minute, second=second, tzinfo=UTC)
        early, late = wall - change.before, wall - change.after
        shown = [early] * (early < change.at) + [late] * (late >= change.at)
        if not cron.is_fixed:
            yield from shown
        elif shown:
            yield shown[0]
        else:  # skipped times are made up for from the change on, at their usual distances
            first_skipped = first_skipped or wall
            yield change.at + (wall - first_skipped)


def _at_instants(instants: set[int], first: date, seconds: Set[int]) -> ScheduleSpec:
    """Express each instant as an interval, which fires at its offset from 1970 and then repeats.

    The offset must be in the past, so the instant is one of the repeats.
    """
    start, end = (datetime.combine(each, time.min, UTC).timestamp() for each in (first, _END))
    idle_second = min(set(range(60)) - seconds, default=0)
    intervals, skip = [], []
    for offset, alike in _grouped((each % _CYCLE, each) for each in sorted(instants)).items():
        if len(alike) == (end - offset) // _CYCLE - (start - offset) // _CYCLE:
            intervals.append((_CYCLE, offset))
            continue
        # The interval of a lone instant repeats after some 60 years, so it is shifted to make that
        # repeat fall on a second which the schedule skips.
        skip = [] if idle_second in seconds else [_each_minute_at(idle_second)]
        for each in alike:
            shift = (2 * each - idle_second) % 60
            intervals.append((each - shift, shift))
    lengths = ((timedelta(seconds=every), timedelta(seconds=at)) for every, at in intervals)
    return ScheduleSpec(intervals=[ScheduleIntervalSpec(*each) for each in lengths], skip=skip)


def _each_minute_at(second: int) -> ScheduleCalendarSpec:
    return ScheduleCalendarSpec(_ranges([second]), _ranges(range(60)), _ranges(range(24)))


def _calendars(
    days: list[date], chosen: Set[date], no_midnight: Set[tuple[int, int]]
) -> Iterator[ScheduleCalendarSpec]:
    """Calendars that match the `chosen` of all `days`: by weekday where they can, else by year."""
    rules = []
    for (month, day), dates in _grouped(((each.month, each.day), each) for each in days).items():
        if wanted := [each for each in dates if each in chosen]:
            weekdays, years = frozenset(map(weekday_of, wanted)), frozenset[int]()
            if wanted == dates:
                weekdays = _WEEK
            elif (month, day) in no_midnight or wanted != [
                each for each in dates if weekday_of(each) in weekdays
            ]:
                weekdays, years = _WEEK, frozenset(each.year for each in wanted)
            rules.append(((month, weekdays, years), day))
    by_month = (
        ((_to_the_end(month, set(of_month)), weekdays, years), month)
        for (month, weekdays, years), of_month in _grouped(rules).items()
    )
    for (of_month, weekdays, years), months in _grouped(by_month).items():
        yield ScheduleCalendarSpec(
            day_of_month=_ranges(of_month),
            month=_ranges(months),
            day_of_week=_ranges(weekdays),
            year=_ranges(years),
        )


def _to_the_end(month: int, days: set[int]) -> frozenset[int]:
    """A whole month is 1 to 31 however long it is, so that all months can share a calendar."""
    length = 29 if month == 2 else 30 if month in (4, 6, 9, 11) else 31
    return frozenset(range(1, 32) if len(days) == length else days)


def _ranges(values: Iterable[int]) -> list[ScheduleRange]:
    runs = groupby(enumerate(sorted(values)), lambda pair: pair[1] - pair[0])
    return [ScheduleRange(run[0][1], run[-1][1]) for run in (list(each) for _, each in runs)]


def _grouped(pairs: Iterable[tuple[_Key, _Value]]) -> dict[_Key, list[_Value]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
