"""A round of a `foreach` costs the same however long its list is. Nothing here is timed."""

import cProfile
import tracemalloc

import pytest

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine import preview
from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Iterating
from tests.support.bench import Bench, plan_of

EDGES = (
    *("fetch.reply -> each.items", "each.current_item -> body.v", "body.v -> each.loop_back"),
    "each.collected_results -> end.all",
)


def foreach(items, **fetch):
    run = Bench(plan_of(*EDGES, nodes={"fetch": fetch}, loops=[Loop("each", ["each", "body"])]))
    run.finish("fetch", reply={"rows": items})
    run.finish("each", Iterating(items))
    return run


def go_round(run, times):
    for _ in range(times):
        run.finish("body", v=run.tasks["body"].inputs["v"])
        run.engine.journal.clear()  # as a continue-as-new does


def burst_bytes(run):
    return len(dumps(preview.light_copy(run.engine)))


def cost_of_a_round(run):
    with cProfile.Profile() as profile:
        go_round(run, 1)
    peaks = []  # a copy of a list is one call, but shows here
    for _ in range(3):  # in one of them, a list may have had to grow
        tracemalloc.start()
        go_round(run, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return {
        "calls": sum(entry.callcount for entry in profile.getstats()),
        "memory": min(peaks),
        "bytes for a burst": burst_bytes(run),
    }


@pytest.mark.rule("SG-4")
def test_work_and_state_stay_flat_over_a_long_list(size):
    count = size(30_000, small=10_000)
    short, long = foreach([7] * 5000), foreach([7] * count)
    go_round(short, 3000)
    go_round(long, 3000)
    usual, early, early_state = cost_of_a_round(short), cost_of_a_round(long), dumps(long.state)
    go_round(long, count - 5000)
    late, late_state = cost_of_a_round(long), dumps(long.state)

    assert early == pytest.approx(usual, rel=0.1)
    assert late == pytest.approx(usual, rel=0.1)
    assert len(late_state) - len(early_state) < 100  # each item gave way to its result
    long.play(body=lambda task: task.inputs)
    assert long.jobs("end")[0].inputs == {"all": [7] * count}


@pytest.mark.parametrize("unified_output", [False, True])
def test_a_burst_is_not_sent_the_list_that_lies_inside_a_nodes_output(unified_output):
    assert burst_bytes(foreach([7] * 100_000, unified_output=unified_output)) < 10_000


def test_a_burst_is_sent_fewer_items_and_results_if_they_are_large():
    run = foreach([{"text": "x" * 10_000}] * 1000)
    go_round(run, 100)
    assert burst_bytes(run) < 2 * preview.BYTES_AHEAD
