"""A run keeps its promises when it is moved to an edited plan, at any moment."""

import pytest

from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.migration import assessment
from flowdrop_temporal.engine.migration.open_jobs import OpenJobs
from flowdrop_temporal.engine.run_loop import RunLoop
from tests.simulation.migrating import MigratingWorld
from tests.simulation.test_simulation import plant
from tests.simulation.world import SeedFailed, simulate

SEEDS = range(120)

BUGS = {
    # As in `test_simulation`.
    "a move forgets which nodes have run": (
        *(assessment, "_fit_to_the_graph", "if id in nodes}\n    state.held"),
        "if id in nodes and (id not in ended or plans.keeps_settings(id) > plans.is_rewired(id))}"
        "\n    state.held",
        "no finished job repeats",
    ),
    "a move drops an answer that was given": (
        *(OpenJobs, "adapt", "job.inputs = inputs", "job.inputs, job.answered = inputs, None"),
        "an answer is never lost",
    ),
    "a yes passes to a node with other settings": (
        *(OpenJobs, "adapt", "plans.keeps_settings(job.node) and ", ""),
        "no answer passes to another question",
    ),
    "a new node below a finished one is not started": (
        *(Jobs, "catch_up", "dict.fromkeys(reached)", "{}"),
        "a completed run has run each node that was ready",
    ),
    "a move does not wait for jobs in flight": (
        *(RunLoop, "_may_migrate", "engine.running or ", ""),
        "a job is never cut off",
    ),
    "a question that is taken back stays in the inbox": (
        *(RunLoop, "_take_back_questions", "await self._host.partners.ask_to_cancel(interrupt)"),
        *("pass", "a question that is taken back is closed"),
    ),
}


@pytest.mark.rule("INT-5")
def test_every_promise_is_kept_across_moves(size):
    seeds = SEEDS[: size(len(SEEDS), small=100)]
    tally = simulate([*seeds, 2039], MigratingWorld)  # there, a node leaves a loop that has ended

    assert tally["moves in completed runs"] > len(seeds) / 2
    reached = ("run.migration_refused", "asked afresh", "passed over", "started over")
    assert [what for what in reached if not tally[what]] == []


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    owner, name, before, after, promise = BUGS[bug]
    plant(monkeypatch, owner, name, before, after)
    with pytest.raises(SeedFailed, match=rf"^seed \d+ .*: {promise}"):
        simulate(range(2000), MigratingWorld)
