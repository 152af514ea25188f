"""What validation asks of a `foreach`, and whose budget a loop has."""

import pytest

from flowdrop_temporal.core.errors import InvalidWorkflowError
from tests.support.flows import plan_of
from tests.unit.graph.documents import document, node, plan, shown

NODES = "{each: foreach, inner: foreach, gate: if_else, work: logger, note: logger, join: logger}"
GATE = ["each.current_item -> gate.data", "gate.False -> work", "work -> each.loop_back"]
NESTED = ["each.current_item -> inner.items", "inner.collected_results -> each.loop_back"]
NESTED += ["inner.current_item -> gate.data", "gate.False -> inner.loop_back"]


def refusals(edges, nodes=NODES):
    try:
        plan_of(f"nodes: {nodes}\nedges: {edges}")
    except InvalidWorkflowError as refused:
        return refused.problems
    return []


def test_a_branch_that_reaches_neither_port_is_refused_with_both_edges_to_choose_from():
    [problem] = refusals([*GATE, "gate.True -> note"])
    assert (problem.code, problem.locator) == ("CMP_LOOP_BRANCH_AMBIGUOUS", "edge.3")
    for edge in ("note.trigger", "each.loop_back", "each.break"):
        assert f"gate.True -> {edge}" in problem.message


@pytest.mark.parametrize(
    "edges",
    [
        [*GATE, "gate.True -> note", "note.error -> each.loop_back"],
        [*GATE, "gate.True -> note", "gate.False -> join", "each.current_item -> join.message"],
        ["each.current_item -> gate.data", "gate.False -> each.break", "gate.True -> note"],
        ["each.current_item -> work.message", "work.error -> each.loop_back", "work -> note"],
        [*NESTED, "gate.True -> note"],
        [*NESTED, "gate.True -> note", "note.error -> each.break"],
        [*NESTED, "gate.True -> each.loop_back"],
    ],
)
def test_so_is_any_other_path_that_could_mean_either(edges):
    assert [each.code for each in refusals(edges)] == ["CMP_LOOP_BRANCH_AMBIGUOUS"]


@pytest.mark.parametrize(
    "edges",
    [
        GATE,
        [*GATE, "gate.True -> note", "gate.True -> each.break"],
        [*GATE, "gate.True -> note", "note -> each.loop_back"],
        [*GATE, "work.error -> note.message"],
        [*GATE, "work -> note"],
        [*GATE, "gate.True -> note", "gate -> work"],
        [*GATE[:1], "gate.True -> note", "each -> work", "work -> each.loop_back"],
        ["each.loop_active -> gate.data", *GATE[1:], "gate.True -> note"],
        [*NESTED, "gate.True -> inner.break", "gate.True -> each.break"],
        [*NESTED, "gate.True -> each.break"],
        [*NESTED, "gate.True -> note", "note -> each.break"],
        [
            *("each -> work", "work -> gate", "gate.False -> work.loop_back"),
            "gate.True -> each.loop_back",
        ],
    ],
)
def test_a_path_whose_meaning_is_plain_is_valid(edges):
    assert refusals(edges) == []


@pytest.mark.parametrize(
    ("port", "last", "other"), [("is_last", "True", "False"), ("has_more", "False", "True")]
)
def test_a_branch_for_the_last_item_alone_is_in_no_doubt(port, last, other):
    def codes(back, aside):
        edges = [f"each.{port} -> gate.value", f"gate.{back} -> each.loop_back"]
        nodes = "{each: foreach, gate: boolean_gateway, note: logger}"
        return [each.code for each in refusals([*edges, f"gate.{aside} -> note"], nodes)]

    assert (codes(other, last), codes(last, other)) == ([], ["CMP_LOOP_BRANCH_AMBIGUOUS"])


@pytest.mark.rule("R7.d")
def test_an_edge_from_a_branch_that_does_not_exist_never_fires():
    def drawn(*edges):
        return plan(document([node("gate", "if_else"), "pay"], *edges))

    with pytest.raises(InvalidWorkflowError, match=r"Did you mean True.*R7_EDGE_PORT_UNKNOWN"):
        drawn("gate.Tru -> pay.trigger")
    [link] = drawn("gate.Tru -> pay.trigger", "gate.False -> pay.trigger").edges
    assert link.source_port == "False"


def test_only_a_node_of_the_loop_can_break_it():
    [problem] = refusals([*GATE, "note -> each.break"])
    assert (problem.code, problem.locator) == ("CMP_BREAK_OUTSIDE_LOOP", "edge.3")


def test_on_another_node_break_is_an_input_like_any_other():
    nodes = "{a: logger, b: {type: data_mapper, dynamicInputs: [break]}}"
    compiled = plan_of(f"nodes: {nodes}\nedges: [a.message -> b.break]")
    assert (compiled.edges[0].target_port, compiled.loops) == ("break", [])


@pytest.mark.rule("SG-7")
@pytest.mark.parametrize(
    ("config", "defaults", "settings", "budget"),
    [
        ({}, {}, {}, (100, True)),
        ({"maxIterations": 100}, {}, {}, (100, False)),
        ({"maxIterations": 50}, {"maxIterations": 50}, {}, (50, True)),
        ({"maxIterations": 5}, {"maxIterations": 50}, {}, (5, False)),
        ({}, {}, {"max_iterations": 100}, (100, False)),
        ({}, {}, {"max_iterations": 100, "type": "state_graph"}, (100, True)),
        ({}, {}, {"max_iterations": 60, "type": "state_graph"}, (60, False)),
    ],
)
def test_a_budget_that_a_form_filled_in_is_still_a_default(config, defaults, settings, budget):
    head = node("a", ports=shown("inputs", "loop_back"), **config)
    head["data"]["metadata"]["config"] = defaults
    edges = ("x.out -> a.in", "a.out -> b.in", "b.out -> a.loop_back")
    given = document(["x", head, "b"], *edges, metadata={"orchestrator_settings": settings})
    [loop] = plan(given).loops
    assert (loop.max_rounds, loop.is_default_budget) == budget
