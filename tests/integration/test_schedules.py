"""Cron triggers."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from flowdrop_temporal import InputError, NotFoundError
from tests.support.flows import flow
from tests.support.runs import ends, eventually, reaches

rule = pytest.mark.rule
ASKING = flow("{inputs: {q: ask.message}, nodes: {ask: confirmation}}")
NEVER_SOON = "0 6 29 2 *"


@pytest.fixture
async def id(test):
    yield test.flowdrop.task_queue
    try:
        await test.flowdrop.schedules.act(test.flowdrop.task_queue, "delete")
    except NotFoundError:
        return


async def started(test, id, count):
    async def enough():
        ids = (await test.flowdrop.schedules.get(id)).recent_runs
        return len(ids) >= count and [test.flowdrop.run(each) for each in reversed(ids)]

    return await eventually(enough)


@rule("TRIG-1", "TRIG-3")
async def test_a_firing_is_skipped_while_the_last_run_is_open(test, id):
    await test.flowdrop.schedule(ASKING, {"q": "Today?"}, cron="@every 1s", id=id)
    [run] = await started(test, id, 1)
    assert (await test.waiting(run, "ask"))["message"] == "Today?"

    async def has_skipped():
        return (record := await test.flowdrop.schedules.get(id)).skipped_count and record

    assert (await eventually(has_skipped)).run_count == 1


@rule("TRIG-1")
@pytest.mark.parametrize("overlap", ["cancel", "terminate"])
async def test_a_firing_can_cancel_the_open_run_which_is_announced(test, id, overlap):
    await test.flowdrop.schedule(ASKING, cron="@every 1s", id=id, overlap=overlap)
    first, *_ = await started(test, id, 2)
    await ends(first, "cancelled")
    await reaches(first, "run.cancelled")


@rule("CRON-1", "TRIG-2")
async def test_the_next_run_has_its_time_zone_and_jitter_and_an_empty_cron_has_none(test, id):
    zone = "Asia/Tokyo"
    record = await test.flowdrop.schedule(
        ASKING, cron=NEVER_SOON, id=id, time_zone=zone, jitter=600
    )
    due = datetime.fromisoformat(record.next_run).astimezone(ZoneInfo(zone))
    assert (due.month, due.day, due.hour, due.minute < 10) == (2, 29, 6, True)

    await test.flowdrop.schedule(ASKING, cron="", id=id)

    async def is_unscheduled():
        return (await test.flowdrop.schedules.get(id)).next_run is None

    await eventually(is_unscheduled)


@pytest.mark.parametrize("wrong", [{"cron": "0"}, {"cron": NEVER_SOON, "time_zone": "Mars/Base"}])
async def test_a_wrong_schedule_is_refused(test, id, wrong):
    with pytest.raises(InputError):
        await test.flowdrop.schedule(ASKING, id=id, **wrong)
