"""Nodes that a `foreach` feeds, but that are on no path to its loopback."""

import pytest

from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Iterating
from tests.support.bench import Bench, plan_of


def loops(*edges, heads=("a",), nodes={}):
    """Each head `x` has the body `x_body`."""
    for x in heads:
        edges += (f"{x}.current_item -> {x}_body.v", f"{x}_body.v -> {x}.loop_back")
    return Bench(plan_of(*edges, nodes=nodes, loops=[Loop(x, [x, f"{x}_body"]) for x in heads]))


def over(**lists):
    nodes = {head: lambda _, items=items: Iterating(items) for head, items in lists.items()}
    return nodes | {f"{head}_body": lambda task: task.inputs for head in lists}


def seen(run, node):
    return [job.inputs for job in run.jobs(node) if job.status == "completed"]


def test_a_slow_one_sees_every_round_and_never_mixes_two():
    run = loops("a.current_item -> log.item", "a_body.v -> log.result")
    run.finish("a", Iterating([1, 2]))
    run.finish("a_body", v=10)
    assert list(run.tasks) == ["log"]  # the next round waits for it

    run.play(a_body=lambda _: {"v": 20})

    assert seen(run, "log") == [{"item": 1, "result": 10}, {"item": 2, "result": 20}]


@pytest.mark.parametrize(
    ("more", "without_coupon"), [([], []), (["a_body -> mail"], [{"to": "bob"}])]
)
def test_it_never_gets_the_value_of_another_item(more, without_coupon):
    edges = ("a.current_item -> gate.v", "gate.Yes -> coupon", "a.current_item -> coupon.v")
    edges += ("a.current_item -> mail.to", "coupon.v -> mail.code", *more)
    run = loops(*edges, "a -> end", "coupon.v -> end.last", nodes={"gate": {"branches": ["Yes"]}})
    nodes = over(a=["ann", "bob"]) | {
        "gate": lambda task: {"active_branches": ["Yes"] * (task.inputs["v"] == "ann")},
        "coupon": lambda task: task.inputs,
    }
    run.finish("a", Iterating(["ann", "bob"]))
    run.finish("gate", active_branches=["Yes"])
    run.finish("coupon", v="ann")

    assert run.play(**nodes).status == "completed"

    assert seen(run, "mail") == [{"to": "ann", "code": "ann"}, *without_coupon]
    assert seen(run, "end") == [{"last": "ann"}]  # after the loop, the latest value stands


@pytest.mark.parametrize(
    "late", [["ask.v -> line.k"], ["ask -> line"], ["ask -> mid", "mid.v -> line.k"]]
)
def test_it_misses_no_item_while_it_waits_for_something_outside(late):
    run = loops("a_body.v -> line.item", *late)
    run.finish("a", Iterating([1, 2, 3]))
    run.finish("a_body", v=1)
    assert list(run.tasks) == ["ask"]

    run.play(**over(a=[]))

    assert [each["item"] for each in seen(run, "line")] == [1, 2, 3]


def test_the_loop_goes_on_once_that_cannot_come():
    run = loops("a_body.v -> line.item", "ask.Yes -> line", nodes={"ask": {"branches": ["Yes"]}})
    run.finish("a", Iterating([1, 2]))
    run.finish("a_body", v=1)

    run.play(**over(a=[]), ask=lambda _: {"active_branches": []})

    assert (len(seen(run, "a_body")), run.status("line")) == (2, "skipped")


def test_the_loop_does_not_wait_for_what_only_its_successor_needs():
    run = loops("a_body.v -> end.last", "a.collected_results -> end.all", "ask.v -> end.k")
    run.finish("a", Iterating([1, 2]))
    run.finish("a_body", v=1)
    assert list(run.tasks) == ["ask", "a_body"]


def test_it_waits_for_the_end_of_another_loop_which_waits_for_a_third():
    edges = ("a_body.v -> ab.item", "b.collected_results -> ab.all")
    edges += ("b_body.v -> bc.item", "c.collected_results -> bc.all")
    run = loops(*edges, heads="bac")

    run.play(**over(a=[1, 2], b=[3, 4], c=[5, 6, 7]))

    assert seen(run, "ab") == [{"item": n, "all": [3, 4]} for n in (1, 2)]
    assert seen(run, "bc") == [{"item": n, "all": [5, 6, 7]} for n in (3, 4)]


def test_two_loops_that_wait_for_each_other_both_end():
    edges = ("a_body.v -> ab.item", "b.collected_results -> ab.all")
    run = loops(*edges, "b_body.v -> ba.item", "a.collected_results -> ba.all", heads="ab")

    results = run.play(**over(a=[1, 2], b=[3, 4])).results

    assert [results[f"{x}:2"]["collected_results"] for x in "ab"] == [[1, 2], [3, 4]]


def test_a_triggered_memory_node_misses_no_round_while_a_value_is_on_its_way():
    run = loops("a_body -> line", "ask.v -> line.key", nodes={"line": {"uses_memory": True}})
    run.finish("a", Iterating([1, 2, 3]))
    run.finish("a_body", v=1)
    assert list(run.tasks) == ["ask"]

    run.finish("ask", v="k")
    run.play(**over(a=[]))

    assert seen(run, "line") == [{"key": "k"}] * 3
