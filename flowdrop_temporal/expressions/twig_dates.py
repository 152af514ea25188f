"""Twig's `date` and `date_modify`."""

import re
from datetime import UTC, datetime, tzinfo

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.date_formats import php_date
from flowdrop_temporal.expressions.dates import read_date, shift_date, zone_named
from flowdrop_temporal.expressions.errors import Fault, quote

_CLOCK_ONLY = re.compile(r"(?:[GHisuv]|[^A-Za-z\\]|\\.)+")
_MAX_DURATION = 10**7  # seconds, and so below every date in eight digits


def date_filter(value: Json, format: Json = None, timezone: Json = None) -> str:
    """Twig's `|date`. A time with no offset is in UTC. `timezone` only sets how it is shown."""
    layout = "F j, Y H:i" if format is None else php.text(format)
    seconds = php.numeric(value)
    if seconds is not None and seconds < _MAX_DURATION and _CLOCK_ONLY.fullmatch(layout):
        value = f"@{seconds}"  # `95|date('i:s')` is Twig's way to show a length of time.
    return php_date(layout, _in_zone(_moment(value, UTC), timezone))


def date_function(date: Json = None, timezone: Json = None) -> php.Date:
    return _as_date(_in_zone(_moment(date, _zone(timezone)), timezone))


def date_modify(value: Json, modifier: Json) -> php.Date:
    return _as_date(shift_date(_moment(value, UTC), php.text(modifier)))


def _as_date(moment: datetime) -> php.Date:
    date = php.Date(php_date("c", moment.astimezone(UTC)))
    date.moment = moment
    return date


def _moment(value: Json, zone: tzinfo) -> datetime:
    if isinstance(value, php.Date):
        return value.moment
    return read_date(value if isinstance(value, float) else php.text(value), zone)


def _in_zone(moment: datetime, timezone: Json) -> datetime:
    """The moment in `timezone`. With `false`, it keeps its own zone."""
    return moment if timezone is False else moment.astimezone(_zone(timezone))


def _zone(name: Json) -> tzinfo:
    if zone := zone_named(php.text(name) or "UTC"):
        return zone
    raise Fault(f"there is no time zone {quote(php.text(name))}: use one like Europe/Paris")
