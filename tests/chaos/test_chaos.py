"""The short forms of `python -m tests.chaos`."""

import pytest

from tests.chaos.stampede import stampede
from tests.chaos.storm import storm

pytestmark = [pytest.mark.server, pytest.mark.timeout(600)]


@pytest.mark.rule("INT-19", "INT-20")
async def test_no_run_or_answer_is_lost_when_each_process_is_killed(tmp_path):
    figures, faults = await storm(tmp_path, runs=12, seed=1, pause=4, sweeps=2)
    assert faults == []
    assert all(figures[f"{each} killed"] for each in ("server", "api", "worker"))
    assert figures["jobs through the rate limit"] >= figures["limited runs completed"] >= 4
    assert figures["votes refused"] and figures["votes counted"] + figures["votes stored"]


async def test_a_rolling_restart_repeats_no_job(tmp_path):
    figures, faults = await storm(tmp_path, runs=12, seed=1, pause=4, orderly=True, sweeps=1)
    assert (faults, figures["repeated calls"], figures["outbound calls"]) == ([], 0, 48)
    assert figures["agents' calls"] == 20


async def test_a_new_worker_takes_over_large_runs_at_once(tmp_path):
    figures, faults = await stampede(tmp_path, runs=8)
    assert (faults, figures["runs completed"]) == ([], 8)
