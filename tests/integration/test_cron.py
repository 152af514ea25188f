"""When a schedule fires, as the Temporal server itself reckons it."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest

from flowdrop_temporal import InputError
from tests.support.flows import flow

TICK = flow("nodes: {it: text_input}")
BERLIN = "Europe/Berlin"
# The calendar of 2083 is that of 2027. So far ahead, these tests also show that a schedule lasts.
YEAR = 2083


@pytest.fixture
async def planned(test):
    """Creates a schedule, and gives its times on some days of the zone."""
    flowdrop, id = test.flowdrop, test.flowdrop.task_queue

    async def times(cron, zone, first, days=1):
        await flowdrop.schedule(TICK, cron=cron, id=id, time_zone=zone)
        start = datetime(first.year, first.month, first.day, tzinfo=ZoneInfo(zone or "UTC"))
        request = ListScheduleMatchingTimesRequest(
            namespace=flowdrop.client.namespace,
            schedule_id=id,
            start_time=start.astimezone(UTC) - timedelta(seconds=1),
            end_time=(start + timedelta(days=days)).astimezone(UTC) - timedelta(seconds=1),
        )
        reply = await flowdrop.client.workflow_service.list_schedule_matching_times(request)
        return [each.ToDatetime(UTC).astimezone(start.tzinfo) for each in reply.start_time]

    yield times
    await flowdrop.schedules.act(id, "delete")


@pytest.mark.parametrize(
    ("cron", "zone", "month", "day", "expected"),
    [
        ("30 2 * * *", BERLIN, 3, 28, "03:00+0200"),
        ("30 2 * * *", BERLIN, 10, 31, "02:30+0200"),
        ("30 1 * * *", BERLIN, 10, 31, "01:30+0200"),
        ("15,45 2 * * SUN", BERLIN, 3, 28, "03:00+0200 03:30+0200"),
        ("30 1-3 * * *", BERLIN, 3, 28, "01:30+0100 03:00+0200 03:30+0200"),
        ("30 1-3 * * *", BERLIN, 10, 31, "01:30+0200 02:30+0200 03:30+0100"),
        ("30 2 * * MON-SAT", BERLIN, 3, 28, ""),
        ("*/30 2 * * *", BERLIN, 10, 31, "02:00+0200 02:30+0200 02:00+0100 02:30+0100"),
        ("30 1 * * *", "America/New_York", 11, 7, "01:30-0400"),
        ("@daily", "Europe/London", 10, 31, "00:00+0100"),
        ("@daily", "America/Santiago", 9, 5, "01:00-0300"),
        ("0 9 * * SUN", "America/Santiago", 9, 5, "09:00-0300"),
        ("0 9 * * SAT", "America/Santiago", 9, 5, ""),
        ("15 2 * * *", "Australia/Lord_Howe", 10, 3, "02:30+1100"),
        ("30 0-2 * * *", "Antarctica/Troll", 10, 31, "00:30+0200 01:30+0200 02:30+0200"),
    ],
)
async def test_a_night_on_which_the_clocks_change(planned, cron, zone, month, day, expected):
    times = await planned(cron, zone, date(YEAR, month, day))
    assert " ".join(f"{each:%H:%M%z}" for each in times) == expected


@pytest.mark.parametrize("zone", [BERLIN, "America/Havana", "Africa/Casablanca"])
async def test_a_nightly_job_fires_once_on_each_day(planned, zone):
    first = date.today() + timedelta(days=1)  # noqa: DTZ011
    times = await planned("30 0,2 * * *", zone, first, days=400)
    assert [each.date() for each in times] == [first + timedelta(n // 2) for n in range(800)]


@pytest.mark.parametrize("cron", ["*/20 * * * *", "*/20 * * * SUN"])
@pytest.mark.parametrize(("day", "hours"), [(date(YEAR, 3, 28), 23), (date(YEAR, 10, 31), 25)])
async def test_a_job_of_every_hour_keeps_its_spacing(planned, cron, day, hours):
    times = [each.timestamp() for each in await planned(cron, BERLIN, day)]
    assert times == [times[0] + 1200 * n for n in range(3 * hours)]


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("* * 1#2", "02-08 03-08 04-12 05-10"),
        ("? * friL", "02-26 03-26 04-30 05-28"),
        ("L * ?", "02-28 03-31 04-30 05-31"),
        ("LW * *", "02-26 03-31 04-30 05-31"),
        ("1W,14W feb,May *", "02-01 02-15 05-03 05-14"),
        ("31W * *", "03-31 05-31"),
        ("10 2 |MON", "02-01 02-08 02-10 02-15 02-22"),
        ("1-7 * +MON", "02-01 03-01 04-05 05-03"),
        ("*/2 2 +MON", "02-01 02-15"),
        ("*/1 2 MON", "02-01 02-08 02-15 02-22"),
        ("* 2 7 # Sundays", "02-07 02-14 02-21 02-28"),
        ("1-9 2 +Saturday-mo", "02-01 02-06 02-07 02-08"),
        ("5/15 NOV-FEB *", "02-05 02-20"),
        ("30 2 *", ""),
    ],
)
async def test_the_days_of_an_expression(planned, days, expected):
    times = await planned(f"0 9 {days}", None, date(YEAR, 2, 1), days=120)
    assert " ".join(f"{each:%m-%d}" for each in times) == expected


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("5/25 23-0 * * *", "00:05:00 00:30:00 00:55:00 23:05:00 23:30:00 23:55:00"),
        ("CRON_TZ=Asia/Tokyo\t0 18 * * *\r\n", "09:00:00"),
        (f"20 0 9 * * * {YEAR}", "09:00:20"),
        (f"20 0 9 * * * {YEAR + 1}", ""),
        ("@every 12h/1h", "01:00:00 13:00:00"),
    ],
)
async def test_the_times_of_an_expression(planned, cron, expected):
    times = await planned(cron, None, date(YEAR, 2, 1))
    assert " ".join(f"{each:%H:%M:%S}" for each in times) == expected


async def test_a_night_of_one_year_does_not_come_round_again(test, planned):
    year = datetime.now(UTC).year + 1
    times = await planned(f"0 30 2 * 3 SUN {year}", BERLIN, date(year, 1, 1), days=365 * 80)
    assert {each.year for each in times} == {year} and times[-1].hour == 3


async def test_other_nights_follow_the_servers_rules_for_the_zone(test, planned):
    await planned("30 2 * * *", BERLIN, date(YEAR, 1, 1))
    described = await test.flowdrop.client.get_schedule_handle(test.flowdrop.task_queue).describe()
    spec = described.raw_description.schedule.spec
    assert (spec.timezone_name, spec.timezone_data) == (BERLIN, b"")
    assert len(spec.interval) <= 2 * 28


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("0 0 9 * * *", "six fields"),
        ("0 9 * *", "five fields"),
        ("0 9 1 * MON", r"`\|MON` for either, or `\+MON` for both"),
        ("0 9 */2 * MON", r"`\|MON` for either"),
        ("0 9 1 * */2", r"`\+\*/2` for both"),
        ("0 9 * * MON #2", "no space before"),
        ("0 0 9 ? * 2 *", "Quartz"),
        ("0 9 * * 1#6", "1 to 5"),
        ("0 9 * * L", "no weekday"),
        ("0 9 * * MON/2", "Crons differ"),
        ("0 22-4/2 * * *", "Crons differ"),
        ("*/90 * * * *", "@every 90m"),
        ("*/0 * * * *", "1 to 60"),
        ("0 24 * * *", "no hour, which is 0 to 23"),
        ("0 9, * * *", "no hour"),
        ("H 9 * * *", "no minute"),
        ("@reboot", "nicknames"),
        ("@every 1500ms", "whole seconds"),
        ("@every day", "duration"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "names the time zone"),
        ("* * * * * SUN *", "25,000"),
        pytest.param("0," * 500 + "0 9 * * *", "1000 characters", id="long"),
    ],
)
async def test_what_is_wrong_or_ambiguous_is_refused(test, cron, cause):
    with pytest.raises(InputError, match=cause):
        await test.flowdrop.schedule(TICK, cron=cron, id=test.flowdrop.task_queue, time_zone=BERLIN)
