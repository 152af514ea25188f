"""The timers that `delay` and `schedule` ask for, and what they say once those have fired."""

import time

import pytest

from tests.support.jobs import Job, answer

cases = pytest.mark.parametrize


@cases(("unit", "seconds"), [("seconds", 1.5), ("minutes", 90), ("hours", 5400), ("days", 129600)])
async def test_a_delay_counts_from_now(unit, seconds):
    before, waiting = time.time(), await Job("delay", value=1.5, unit=unit).run()
    assert waiting.type == "timer"
    assert before + seconds <= waiting.until <= time.time() + seconds


@cases(
    "when",
    ["2026-07-01 10:00", "2026-07-01T12:00:00+02:00", 1782900000, 1782900000000, 20260701100000],
)
@cases("by", [None, "operator"])
async def test_a_schedule_is_in_utc_and_reports_how_it_ended(when, by):
    job = Job("schedule", when=when)
    resumed = await job.run(answered=answer(await job.run(), at=1782900002.5, by=by))
    assert resumed.outputs == {
        "scheduled_at": 1782900000,
        "resumed_at": 1782900002,
        "drift_seconds": 2.5,
        "resolved_by_timer": by is None,
        "user_id": by,
    }


async def test_a_delay_that_is_over_does_not_start_again():
    job = Job("delay", value=60)
    waiting = await job.run()
    resumed = await job.run(answered=answer(waiting, at=waiting.until))
    assert resumed.outputs["drift_seconds"] == 0


@cases(
    ("kind", "inputs", "cause"),
    [
        ("delay", {"value": -1}, "at least"),
        ("delay", {"value": 1e308}, "at most 10 years"),
        ("schedule", {"when": "9999-01-01"}, "at most 10 years"),
        ("schedule", {"when": "teatime"}, "is not a date"),
        ("schedule", {"when": "01/02/2027"}, "could be 2027-01-02 or 2027-02-01"),
        ("schedule", {"when": "2027"}, "or Unix time in 1970"),
        ("schedule", {"when": " "}, "when is empty"),
    ],
)
async def test_a_time_that_cannot_be_waited_for(kind, inputs, cause):
    assert cause in await Job(kind).error(**inputs)
