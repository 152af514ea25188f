"""How far a copy of a run may go ahead of it."""

import copy

import pytest

from flowdrop_temporal.engine import preview
from flowdrop_temporal.engine.state import Iteration
from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Completed, Failed, Iterating
from tests.support.bench import Bench, plan_of

PURE = {"pure": True}
FLAKY = Failed("try again", "flaky", retryable=True)
BULKY = "x" * (preview.BULKY_BYTES + 1)
EACH = ("each.current_item -> body.v", "body.v -> each.loop_back")


def copy_of(run):
    state = copy.deepcopy(preview.light_copy(run.engine))
    return preview.Preview(run.engine.topology, state, lambda: run.time)


def ahead(run, node, outcome_of=lambda task: Completed(task.inputs)):
    """The tasks that a burst from `node` goes on to."""
    foresight, task, tasks = copy_of(run), run.tasks[node], []
    while task := foresight.after(task, outcome_of(task)):
        tasks.append(task)
    return tasks


def foreach(*more):
    edges = (*EACH, "each.collected_results -> end.all", *more)
    nodes = dict.fromkeys(["each", "body", "end"], PURE)
    return Bench(plan_of(*edges, nodes=nodes, loops=[Loop("each", ["each", "body"])]))


def test_a_preview_goes_over_pure_jobs_and_stops_at_any_other():
    run = Bench(plan_of("a -> b", "b -> c", "c -> d", nodes=dict.fromkeys("abd", PURE)))
    assert [task.node.id for task in ahead(run, "a")] == ["b"]


def test_a_preview_stops_short_of_a_task_that_needs_a_bulky_value():
    edges = ("big -> a", "a -> b", "b -> c", "big.v -> c.v")
    run = Bench(plan_of(*edges, nodes=dict.fromkeys("abc", PURE)))
    run.finish("big", v=BULKY)
    assert [task.node.id for task in ahead(run, "a")] == ["b"]


def test_a_preview_stops_where_its_window_on_the_items_does():
    run = foreach()
    run.finish("each", Iterating(list(range(preview.ITEMS_AHEAD + 50))))
    inputs = [task.inputs for task in ahead(run, "body")]
    assert inputs == [{"v": n + 1} for n in range(preview.ITEMS_AHEAD)]


def test_a_preview_does_not_collect_a_value_that_it_left_behind():
    run = foreach("big.v -> each.item_result")
    run.finish("big", v=BULKY)
    run.finish("each", Iterating([1]))
    assert ahead(run, "body") == []


@pytest.mark.parametrize("backoff", [0, 5])
def test_a_preview_stops_at_a_retry(backoff):
    """The copy lacks the job's inputs, and only the run itself can set a timer."""
    nodes = {"a": PURE | {"max_retries": 1, "retry_backoff": backoff}, "b": PURE}
    run = Bench(plan_of("start.v -> a.v", "start -> b", nodes=nodes))
    run.finish("start", v=1)
    assert ahead(run, "a", lambda task: FLAKY) == []


def test_a_preview_stops_short_of_a_unified_output_that_holds_a_bulky_value():
    nodes = dict.fromkeys("ab", PURE) | {"big": {"unified_output": True}}
    run = Bench(plan_of("big -> a", "a -> b", "big.output -> b.all", nodes=nodes))
    run.finish("big", v=BULKY)
    assert ahead(run, "a") == []


def test_a_preview_gives_no_state_once_its_window_is_empty():
    """A `break` would then leave no trace of the items that it has dropped."""
    run = foreach()
    run.finish("each", Iterating([BULKY] * 20))
    foresight, task, states = copy_of(run), run.tasks["body"], []
    while task := foresight.after(task, Completed({"v": 1})):
        states.append((foresight.is_at_end_of_window, foresight.reached() is not None))
    assert states == [(False, True), (False, True), (True, True), (False, False)][-len(states) :]
    assert len(states) > 2


def test_a_preview_gives_no_state_once_a_long_list_has_been_replaced():
    run = foreach()
    run.finish("each", Iterating([BULKY] * 20))
    state = copy.deepcopy(preview.light_copy(run.engine))
    foresight = preview.Preview(run.engine.topology, state, lambda: run.time)
    assert foresight.reached()
    state.iterations["each"] = Iteration(2, [2, 1])
    assert foresight.reached() is None
