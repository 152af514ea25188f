"""The engine keeps its promises in random runs, and the simulation would see if it did not."""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

from flowdrop_temporal.engine import iteration, preview
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.flow import Flow
from flowdrop_temporal.engine.interrupts import Interrupts
from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.preview import Preview
from flowdrop_temporal.engine.rounds import Rounds
from flowdrop_temporal.engine.run_loop import RunLoop
from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Completed, Iterating
from flowdrop_temporal.jobs.votes import Tally
from flowdrop_temporal.jobs.waits.call import CallWait
from tests.simulation.__main__ import main
from tests.simulation.world import SeedFailed, World, simulate
from tests.support.bench import plan_of

SEEDS = range(2000)

BUGS = {
    # What is planted: the function, its text before and after, and the promise that breaks.
    "a pause is not seen": (
        *(Jobs, "upcoming", "state.signal or state.ending", "state.ending"),
        "no job starts while a signal is pending",
    ),
    "jobs start after a failure": (
        *(Jobs, "upcoming", "state.signal or state.ending", "state.signal"),
        "no job starts once the run is ending",
    ),
    "a cancel does not wait for jobs": (
        *(Engine, "settle", "not self.running and not state.interrupts", "not state.interrupts"),
        "a job is never cut off",
    ),
    "a second answer overrules the first": (
        *(Interrupts, "closed", "not interrupt or interrupt.verdict", "not interrupt"),
        "the first answer wins|an interrupt's events are in order",
    ),
    "a retry has the answer again": (
        *(Jobs, "fail", "job.attempt + 1, None", "job.attempt + 1, job.answered"),
        "an answer is used once",
    ),
    "a second vote of one person counts": (
        *(Tally, "refusal", "voter.aliases & each.voter.aliases", "False"),
        "a person votes once",
    ),
    "a vote is forgotten if the interrupt is still opening": (
        *(Interrupts, "heard", "interrupt.early_news.append(news)", "pass"),
        "each vote is announced once",
    ),
    "an early answer is forgotten": (
        *(Interrupts, "called", "if interrupt.verdict:", "if failure:"),
        "the run ends",
    ),
    "an ending run ignores its interrupts": (
        *(Engine, "settle", "not self.running and not state.interrupts", "not self.running"),
        "a run leaves nothing pending",
    ),
    "a run ends twice": (
        *(Engine, "settle", "state.finished is not None", "False"),
        "run.completed is the last event",
    ),
    "a cancel is not announced": (
        *(Engine, "_finish", 'if ending.outcome == "cancelled":', "if False:"),
        "run.cancelled comes directly before run.completed",
    ),
    "a continue-as-new skips a seq": (
        *(Engine, "__init__", "if not state.seq:", "state.seq *= 2\n    if not state.seq:"),
        "seq has no gaps",
    ),
    "a continue-as-new forgets which nodes have jobs": (
        *(Flow, "note_jobs", "for job in jobs", "for job in ()"),
        "continuing as new and bursts change nothing"
        "|the graph gives a node one job|the preview went",
    ),
    "a foreach goes backwards": (
        *(iteration, "next_round", "remaining.pop()", "remaining.pop(0)"),
        "a foreach gives each item once, in order",
    ),
    "a round that does not come back ends its foreach": (
        *(EdgeValues, "unfinished", "Change.EVERY_ITEM not in state.changes", "True"),
        "no item is dropped",
    ),
    "a foreach passes over the rest of its items": (
        *(Rounds, "ran_no_node", "return not any(", "return True or any("),
        "no item is dropped",
    ),
    "a call goes out before its interrupt exists": (
        *(CallWait, "open", "await wait.create_interrupt()", "pass"),
        "the interrupt exists before the call goes out",
    ),
    "a failed call leaves its interrupt open": (
        *(CallWait, "open", "await cancel(wait)", "wait.decide('cancelled')"),
        "a run leaves nothing pending",
    ),
    "the loop continues as new with a job in flight": (
        *(RunLoop, "_may_continue_as_new", "self._engine.running or ", ""),
        "a job is never cut off|the run ends",
    ),
    "the loop goes on with a burst after a signal": (
        *(RunLoop, "_run", "engine.revision != revision or ", ""),
        "the preview went where the engine does not",
    ),
    "the loop forgets its waits when it continues as new": (
        *(RunLoop, "run", "self._take_up_open_work()", "pass"),
        "the run ends",
    ),
    "a run ends before its children of job_async": (
        *(RunLoop, "run", "not self._children.are_stopping()", "True"),
        "a run leaves nothing pending",
    ),
    "a caller runs again before its calls end": (
        *(Jobs, "move", " and not job.awaits_calls", ""),
        "a caller gets each result",
    ),
    "a burst uses what was left behind": (
        *(Preview, "_needs_what_is_left_behind", "LEFT_BEHIND in values", "False"),
        "the preview went where the engine does not",
    ),
    "a burst takes its window for the whole list": (
        *(preview, "is_partial", "< each.total", "< 0"),
        "the preview went where the engine does not",
    ),
}


@pytest.mark.rule("INT-5", "INT-16", "INT-17", "INT-18", "INT-20", "ORC-15", "SG-4")
def test_every_promise_is_kept(size):
    seeds = SEEDS[: size(1000, small=200)]
    tally = simulate([*seeds, 8996, 21618])  # in those, a loop feeds a foreach of a merged loop

    reached = [
        *("runs completed", "runs failed", "runs cancelled", "run.paused", "job.retrying"),
        *("interrupt.resolved", "interrupt.expired", "interrupt.cancelled"),
        *("continued as new", "jobs in bursts", "jobs in later rounds", "jobs in nested loops"),
        *("called jobs", "interrupt.voted", "take-overs"),
    ]
    assert [what for what in reached if tally[what] < len(seeds) / 40] == []


def test_bursts_and_continuing_as_new_change_nothing_at_the_previews_real_limits():
    """Random runs have lower limits, which they can reach quickly."""
    items = list(range(preview.ITEMS_AHEAD + 1500))
    edges = ("big.v -> each.items", "each.current_item -> body.v", "body.v -> each.loop_back")
    edges += ("each.collected_results -> end.all", "big.v -> end.big")
    nodes = {node: {"pure": True} for node in ("big", "each", "body", "end")}
    plan = plan_of(*edges, nodes=nodes, loops=[Loop("each", ["each", "body"])])

    def run(task):
        if task.node.id == "each":
            return Iterating(task.inputs["items"])
        return Completed(task.inputs or {"v": items})

    world = World(1, plan, SimpleNamespace(run=run))
    world.restlessness, world.meddling = 0.5, 0
    tally = world.run()

    assert world.host.result.results["end"] == {"all": items, "big": items}
    assert tally["jobs in bursts"] > 2000 and tally["continued as new"]


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    owner, name, before, after, promise = BUGS[bug]
    plant(monkeypatch, owner, name, before, after)
    with pytest.raises(SeedFailed, match=rf"^seed \d+ .*: ({promise})"):
        simulate(SEEDS)


def test_a_failure_names_a_seed_that_shows_it_again(monkeypatch):
    plant(monkeypatch, *BUGS["a pause is not seen"][:-1])
    with pytest.raises(SystemExit) as first:
        main(["--seeds", "2000"])
    seed = first.value.code.rpartition("--seed ")[2].partition(")")[0]
    with pytest.raises(SystemExit) as again:
        main(["--seed", seed])
    assert again.value.code == first.value.code


def test_the_command_runs_the_seeds_that_it_is_given():
    command = [sys.executable, "-m", "tests.simulation", "--seeds", "3", "--seed", "5000"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert " 3 run.completed" in printed


def plant(monkeypatch, owner, name, before, after):
    function = getattr(owner, name)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(before) == 1, f"{name} has changed, so plant this bug anew"
    mutant = {}
    exec(source.replace(before, after), function.__globals__, mutant)
    monkeypatch.setattr(owner, name, mutant[name])
