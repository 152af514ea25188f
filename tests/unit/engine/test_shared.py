"""The state that a run's nodes share, and the other internal inputs."""

import pytest

from flowdrop_temporal.engine.shared import merged
from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Iterating
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule


@rule("SG-1")
def test_state_is_merged_field_by_field_into_a_new_state():
    old = {"messages": [1], "data": {"a": 1, "b": 1}, "metadata": {"m": 1}, "status": "x"}
    new = merged(old, {"messages": [2], "data": {"b": 2}, "status": "y"})
    assert new == {
        "messages": [1, 2],
        "data": {"a": 1, "b": 2},
        "metadata": {"m": 1},
        "status": "y",
    }
    assert old == {"messages": [1], "data": {"a": 1, "b": 1}, "metadata": {"m": 1}, "status": "x"}


@rule("SG-2", "SG-3")
def test_only_a_node_that_declares_state_gets_it_and_no_record_holds_it():
    reads = {"ports": ["__data__"]}
    run = Bench(plan_of(nodes={"one": reads, "two": reads, "other": {}}))
    assert list(run.tasks) == ["one"]  # so that no update is lost

    run.finish("one", state_update={"data": {"n": 1}})

    assert (run.tasks["two"].inputs, run.tasks["other"].inputs) == ({"__data__": {"n": 1}}, {})
    assert run.jobs("two")[0].inputs == {}


@rule("SG-14")
@pytest.mark.parametrize(("count", "status"), [(5, "completed"), (6, "max_iterations_exceeded")])
def test_going_over_the_iteration_budget_ends_the_run(count, status):
    run = Bench(plan_of("a -> b", max_iterations=5))
    result = run.play(a=lambda _: {"state_update": {"iterationCount": count}})
    assert result.status == status
    if count > 5:
        facts = [
            result.metadata[key] for key in ("max_iterations", "current_iterations", "node_id")
        ]
        assert (facts, result.results) == ([5, 6, "a"], {})


@rule("SG-2")
def test_the_iterator_is_there_in_a_loop_and_the_interrupts_id_on_resuming():
    edges = ("each.current_item -> body.v", "body -> each.loop_back")
    names = ["__state__", "__messages__", "__iterator__", "__current_item__", "__interrupt_id__"]
    nodes = {"each": {"ports": names}, "body": {"ports": names}}
    run = Bench(plan_of(*edges, nodes=nodes, loops=[Loop("each", ["each", "body"])]))
    empty = {"messages": [], "data": {}, "metadata": {}}
    assert run.tasks["each"].inputs == {"__state__": empty, "__messages__": []}

    run.finish("each", Iterating(["first", "second"]))
    given = run.tasks["body"].inputs
    assert (given["__current_item__"], given["__iterator__"]["total_count"]) == ("first", 2)
    assert "__interrupt_id__" not in given

    run.decide(interrupt := run.wait("body"))
    assert run.tasks["body"].inputs["__interrupt_id__"] == interrupt.id
    assert run.jobs("body")[0].inputs == {"v": "first"}
