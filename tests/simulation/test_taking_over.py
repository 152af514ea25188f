"""A run that takes over a burst's state ends up as if it had decided each job itself."""

import pytest

from flowdrop_temporal.engine import catching_up, preview
from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.preview import Preview
from tests.simulation.looping import LoopingWorld
from tests.simulation.test_simulation import plant
from tests.simulation.world import SeedFailed, simulate

BUGS = {
    "shared state is lost": (Preview, "reached", "state.shared and", "False and"),
    "a call's result is lost": (preview, "_has_calls", "job.calls or job.parent", "False"),
    "a bulky value is lost": (Preview, "reached", " if each.order > self._began", ""),
    "a record lacks its inputs": (catching_up, "_take_over", "sent.jobs[first] =", "_ ="),
    "the jobs of before seem to be open": (Jobs, "read_state_again", "self._flow.note_jobs()", ""),
}


def test_taking_over_changes_nothing(size):
    seeds = range(size(250, small=100))
    assert simulate(seeds, LoopingWorld)["take-overs"] > len(seeds) / 5


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    plant(monkeypatch, *BUGS[bug])
    with pytest.raises(SeedFailed, match=r"changes? nothing"):
        simulate(range(400), LoopingWorld)
