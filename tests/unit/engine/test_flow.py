"""What runs next, and with which values, in a graph with no loop."""

import pytest

from flowdrop_temporal.engine.routing import branch_is_open
from flowdrop_temporal.graph.plan import DeclaredInput, OutputBinding
from flowdrop_temporal.jobs.outcomes import Skipped
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule
GATEWAY = {"gate": {"branches": ["Yes", "No"]}}


@rule("DATA-1")
def test_an_edge_delivers_a_null_but_not_a_missing_key():
    run = Bench(plan_of("a.x -> b.x", "a.y -> b.y", "a.z -> b.z", "a. -> b.nameless"))
    run.finish("a", x=1, y=None)
    assert run.tasks["b"].inputs == {"x": 1, "y": None}


@rule("DATA-2")
def test_of_several_edges_into_one_port_the_latest_wins_with_a_warning():
    run = Bench(plan_of("a.v -> c.v", "b.v -> c.v", "go -> c"))
    run.finish("b", v="earlier")
    run.finish("a", v="later")
    run.finish("go")
    assert run.tasks["c"].inputs == {"v": "later"}
    assert "c.v" in run.play().metadata["warnings"][0]


@rule("DATA-3")
def test_a_trigger_edge_carries_no_value():
    run = Bench(plan_of("a.v -> b.trigger"))
    run.finish("a", v=1)
    assert run.tasks["b"].inputs == {}


@rule("DATA-4", "CMP-8", "ORC-9")
def test_a_node_needs_every_port_but_one_source_for_each():
    run = Bench(plan_of("a.v -> d.one", "b.v -> d.one", "c.v -> d.two"))
    run.finish("a", v=1)
    assert "d" not in run.tasks
    run.finish("c", v=3)
    assert run.tasks["d"].inputs == {"one": 1, "two": 3}


@rule("DATA-4", "ORC-9")
def test_a_node_with_a_port_that_nothing_fills_never_runs():
    run = Bench(plan_of("gate.No -> no", "no.v -> join.one", "a.v -> join.two", nodes=GATEWAY))
    result = run.play(gate=lambda _: {"active_branches": ["Yes"]})
    assert (result.status, result.metadata["skipped_node_ids"]) == ("completed", ["no", "join"])


@rule("DATA-4", "CMP-7", "BR-7")
def test_data_alone_does_not_start_a_node_that_has_a_trigger():
    run = Bench(plan_of("a.v -> b.v", "gate.No -> b", nodes=GATEWAY))
    run.play(gate=lambda _: {"active_branches": ["Yes"]})
    assert run.status("b") == "skipped"


@rule("DATA-4", "CMP-7")
def test_a_trigger_alone_decides_and_data_does_not_delay_it():
    run = Bench(plan_of("early.v -> c.a", "late.v -> c.b", "go -> c"))
    run.finish("early", v=1)
    assert "c" not in run.tasks
    run.finish("go")
    assert run.tasks["c"].inputs == {"a": 1}


@rule("DATA-4")
@pytest.mark.parametrize(("branch", "inputs"), [("Yes", {"v": 1}), ("No", {})])
def test_a_triggered_memory_node_waits_for_a_value_only_while_it_can_come(branch, inputs):
    nodes = GATEWAY | {"keep": {"uses_memory": True}}
    edges = ("go -> keep", "go -> gate", "gate.Yes -> model", "model.v -> keep.v")
    run = Bench(plan_of(*edges, nodes=nodes))
    run.finish("go")
    assert "keep" not in run.tasks
    run.finish("gate", active_branches=[branch])
    if inputs:
        assert "keep" not in run.tasks
        run.finish("model", v=1)
    assert run.tasks["keep"].inputs == inputs


@rule("SG-6")
def test_a_node_runs_once_however_many_edges_reach_it():
    run = Bench(plan_of("a -> c", "b -> c", "a.v -> c.v"))
    assert run.play().status == "completed"
    assert run.started.count("c") == 1


@rule("DATA-6")
def test_launch_data_fills_only_the_ports_that_no_edge_did():
    inputs = [DeclaredInput("one", "b", "x"), DeclaredInput("two", "b", "y")]
    run = Bench(plan_of("a.x -> b.x", inputs=inputs), inputs={"one": 1, "two": 2})
    assert run.tasks["a"].inputs == {}
    run.finish("a", x=None)
    assert run.tasks["b"].inputs == {"x": None, "y": 2}


@rule("DATA-9")
def test_the_unified_output_holds_the_public_outputs():
    run = Bench(plan_of("a.output -> b.input", nodes={"a": {"unified_output": True}}))
    run.finish("a", x=1, _private=2, trigger=3)
    assert run.tasks["b"].inputs == {"input": {"x": 1}}


def test_a_slow_branch_does_not_hold_up_a_fast_one():
    run = Bench(plan_of("slow -> after_slow", "fast -> second", "second -> third"))
    run.finish("fast")
    run.finish("second")
    assert set(run.tasks) == {"slow", "third"}


def test_no_more_jobs_run_at_once_than_the_limit():
    run = Bench(plan_of(nodes={f"n{n}": {} for n in range(5)}), max_parallel=2)
    assert list(run.tasks) == ["n0", "n1"]
    run.finish("n1")
    assert list(run.tasks) == ["n0", "n2"]


def test_nothing_overtakes_a_pure_job():
    nodes = {"value": {"pure": True}, "gate": {"pure": True}}
    run = Bench(plan_of("value.v -> use.v", "gate -> use", nodes=nodes))
    assert list(run.tasks) == ["value"]
    run.finish("value", v=1)
    run.finish("gate")
    assert run.tasks["use"].inputs == {"v": 1}


@rule("BR-1", "BR-2", "BR-3")
@pytest.mark.parametrize(
    ("outputs", "port", "is_open"),
    [
        ({"active_branches": [" YES "]}, "Yes", True),
        ({"active_branches": ["Yes"]}, "no", False),
        ({"active_branches": "No"}, "No", True),
        ({"active_branches": "Yes, No"}, "No", False),
        ({"active_branches": [5, None, "No"]}, "No", True),
        ({"active_branches": []}, "Yes", False),
        ({"active_branches": ["Yes"]}, "value", True),
        ({"active_branches": ["Yes"]}, "", True),
        ({}, "No", True),
    ],
)
def test_a_decision_closes_only_the_branch_ports_that_it_does_not_name(outputs, port, is_open):
    assert branch_is_open(["Yes", "No"], outputs, port) is is_open


@rule("BR-5", "BR-7")
def test_a_branch_not_taken_is_skipped_whatever_port_it_enters():
    edges = ("gate.Yes -> yes", "gate.No -> no", "gate.No -> data.v", "no -> after_no")
    run = Bench(plan_of(*edges, nodes=GATEWAY))

    result = run.play(gate=lambda _: {"active_branches": ["Yes"]})

    assert (result.status, run.started) == ("completed", ["gate", "yes"])
    assert result.metadata["skipped_node_ids"] == ["no", "data", "after_no"]
    assert result.metadata["nodes_skipped"] == 3
    assert {data["reason"] for data in run.data("job.skipped")} == {"branch_not_active"}


def test_branches_join_again_on_one_port():
    edges = ("gate.Yes -> yes", "gate.No -> no", "yes.v -> join.v", "no.v -> join.v")
    run = Bench(plan_of(*edges, nodes=GATEWAY))
    run.finish("gate", active_branches=["No"])
    run.finish("no", v="no")
    assert run.tasks["join"].inputs == {"v": "no"}


@rule("CFG-21")
def test_a_node_that_skips_itself_skips_what_follows_and_fails_nothing():
    result = Bench(plan_of("a -> b")).play(a=lambda _: Skipped())
    assert (result.status, result.metadata["skipped_node_ids"]) == ("completed", ["a", "b"])


@rule("MAN-17")
def test_the_result_has_declared_outputs_and_replies_in_order():
    outputs = [OutputBinding("said", "b", "message"), OutputBinding("unsaid", "b", "other")]
    nodes = {"a": {"reply": True}, "b": {"reply": True}}
    run = Bench(plan_of("a -> b", nodes=nodes, outputs=outputs))
    result = run.play(a=lambda _: {"message": "one"}, b=lambda _: {"message": None})
    assert (result.outputs, result.replies) == ({"said": None}, ["one", None])


@rule("ORC-15")
def test_a_cancelled_run_has_no_outputs_though_their_nodes_ran():
    run = Bench(plan_of("a -> b", outputs=[OutputBinding("early", "a", "v")]))
    run.finish("a", v=1)
    run.signal("cancel")
    result = run.play()
    assert (result.status, result.outputs, result.results["a"]) == ("cancelled", {}, {"v": 1})
