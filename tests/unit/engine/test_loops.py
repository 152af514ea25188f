"""Loops and rounds."""

import pytest

from flowdrop_temporal.engine import flow
from flowdrop_temporal.graph.plan import Loop, OutputBinding
from flowdrop_temporal.jobs.outcomes import Failed, Iterating, Skipped
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule
BRANCHES = {"branches": ["Again", "Done"]}
WHILE = ("start -> head", "head.v -> gate.v", "gate.Again -> head.loop_back", "gate.Done -> end")
EACH = ("start -> each", "each.current_item -> body.v", "body.v -> each.loop_back")
STOPPED_EARLY = "each stopped early, as a round did not reach loop_back"


def again_until(count):
    return lambda task: {"active_branches": ["Done" if task.repeat >= count - 1 else "Again"]}


def while_loop(*more, body=(), max_rounds=100, nodes={}):
    loops = [Loop("head", ["head", "gate", *body], max_rounds)]
    return Bench(plan_of(*WHILE, *more, nodes={"gate": BRANCHES, **nodes}, loops=loops))


def foreach(*more, body=(), nodes={}):
    loops = [Loop("each", ["each", "body", *body], max_rounds=2)]
    return Bench(plan_of(*EACH, *more, nodes=nodes, loops=loops))


def doubled(task):
    return {"v": task.inputs["v"] * 2}


@rule("SG-8", "SG-17", "DATA-5")
def test_each_round_has_its_own_jobs_stamps_and_result_keys():
    run = while_loop()
    result = run.play(head=lambda task: {"v": task.repeat}, gate=again_until(3))

    assert list(result.results) == [
        *("start", "head", "gate", "head:1", "gate:1", "head:2", "gate:2", "end")
    ]
    assert [job.inputs for job in run.jobs("gate")] == [{"v": 0}, {"v": 1}, {"v": 2}]
    assert [job.rounds for job in run.jobs("gate")] == [{"head": n} for n in range(3)]
    assert run.jobs("end")[0].rounds == {}


@rule("SG-7")
def test_a_loop_stops_at_its_budget_of_rounds_and_says_so():
    run = while_loop(max_rounds=4)
    run.finish("start")
    run.finish("head")
    run.signal("pause")
    run.finish("gate", active_branches=["Again"])
    run.signal("resume")

    result = run.play(gate=again_until(99))

    assert (result.status, run.started.count("head")) == ("completed", 4)
    assert "limit of 4 rounds" in result.metadata["warnings"][0]


@rule("SG-10")
def test_a_loopback_from_a_gateways_trigger_belongs_to_no_branch():
    edges = ("start -> head", "head -> gate", "gate -> head.loop_back")
    loops = [Loop("head", ["head", "gate"], 3)]
    run = Bench(plan_of(*edges, nodes={"gate": BRANCHES}, loops=loops))
    run.play(gate=lambda _: {"active_branches": []})
    assert run.started.count("head") == 3


@rule("SG-5")
def test_item_result_beats_what_comes_on_the_loopback():
    run = foreach("each.collected_results -> end.all", "config.v -> each.item_result")
    run.play(config=lambda _: {"v": "explicit"}, each=lambda _: Iterating([1]), body=doubled)
    assert run.jobs("end")[0].inputs == {"all": ["explicit"]}


@rule("SG-4", "SG-5", "SG-7")
def test_foreach_gives_each_item_once_and_then_what_it_collected():
    run = foreach("each.collected_results -> end.all", "each -> after")
    result = run.play(each=lambda _: Iterating([1, 2, 3]), body=doubled)

    assert run.started == ["start", "each", "body", "body", "body", "end", "after"]
    assert run.jobs("end")[0].inputs == {"all": [2, 4, 6]}
    flags = ("current_index", "is_first", "is_last", "has_more", "loop_active", "total_count")
    rounds = [[result.results[key][flag] for flag in flags] for key in ("each", "each:2", "each:3")]
    assert rounds == [
        [0, True, False, True, True, 3],
        [2, False, True, False, True, 3],
        [3, False, False, False, False, 3],
    ]


@rule("SG-4")
def test_foreach_over_nothing_does_not_enter_the_loop():
    run = foreach("each.collected_results -> end.all")
    run.play(each=lambda _: Iterating([]))
    assert (run.status("body"), run.jobs("end")[0].inputs) == ("skipped", {"all": []})


def test_a_failed_round_can_go_round_by_its_error_edge():
    run = foreach("body.error -> each.loop_back", "each.collected_results -> end.all")
    run.play(
        each=lambda _: Iterating([1, 0, 3]),
        body=lambda task: doubled(task) if task.inputs["v"] else Failed("zero", "bad"),
    )
    first, second, third = run.jobs("end")[0].inputs["all"]
    assert (first, second["message"], third) == (2, "zero", 6)


@pytest.mark.parametrize("items", [[1, 2], [1]])
def test_in_an_older_run_a_round_that_does_not_come_back_ends_its_foreach(items):
    outputs = [OutputBinding("all", "each", "collected_results")]
    loops, nodes = [Loop("each", ["each", "body"])], {"body": {"branches": ["v"]}}
    run = Bench(plan_of(*EACH, nodes=nodes, loops=loops, outputs=outputs), changes=[])
    result = run.play(each=lambda _: Iterating(items), body=lambda _: {"active_branches": []})
    assert (result.outputs, result.metadata["warnings"]) == ({}, [STOPPED_EARLY])


def test_so_does_an_inner_one_that_ends_well_in_a_later_outer_round():
    edges = (*WHILE, "head -> each", *EACH[1:])
    loops = [Loop("head", ["head", "gate"]), Loop("each", ["each", "body"])]
    nodes = {"gate": BRANCHES, "body": {"branches": ["v"]}}
    run = Bench(plan_of(*edges, nodes=nodes, loops=loops), changes=[])
    result = run.play(
        each=lambda _: Iterating([1]),
        body=lambda task: {"active_branches": ["v"] * task.repeat},
        gate=again_until(2),
    )
    assert result.metadata["warnings"] == [STOPPED_EARLY]


@pytest.mark.parametrize(
    ("port", "collected", "warnings"),
    [
        ("trigger", [2], None),
        ("v", ["late"], ["several edges filled each.loop_back, and the latest won"]),
    ],
)
def test_of_two_loopbacks_the_latest_with_a_value_gives_the_result(port, collected, warnings):
    edges = ("body -> log", f"log.{port} -> each.loop_back", "each.collected_results -> end.all")
    run = foreach(*edges, body=["log"])
    result = run.play(each=lambda _: Iterating([1]), body=doubled, log=lambda _: {"v": "late"})
    assert run.jobs("end")[0].inputs == {"all": collected}
    assert result.metadata.get("warnings") == warnings


@rule("SG-19")
def test_a_value_from_outside_the_loop_stays_current():
    run = foreach("config.v -> body.setting")
    run.play(config=lambda _: {"v": "s"}, each=lambda _: Iterating([1, 2]), body=doubled)
    assert [job.inputs["setting"] for job in run.jobs("body")] == ["s", "s"]


@rule("SG-19", "BR-6")
def test_a_consumer_waits_for_this_rounds_value():
    run = while_loop("head -> slow", "slow.v -> gate.slow", body=["slow"])
    run.play(slow=lambda task: {"v": task.repeat}, gate=again_until(2))
    assert [job.inputs["slow"] for job in run.jobs("gate")] == [0, 1]


@rule("SG-19", "BR-6")
def test_a_triggered_node_gets_no_value_from_an_earlier_round():
    edges = ("head.Once -> once", "once.v -> gate.once", "head -> gate")
    run = while_loop(
        *edges, body=["once"], nodes={"head": {"branches": ["Once"]}, "once": {"pure": True}}
    )
    run.play(
        head=lambda task: {"active_branches": [] if task.repeat else ["Once"]},
        once=lambda _: {"v": "round 0"},
        gate=again_until(2),
    )
    assert [job.inputs for job in run.jobs("gate")] == [{"once": "round 0"}, {}]


@rule("BR-6", "ERR-10")
def test_an_old_rounds_branch_or_error_triggers_nothing():
    edges = ("head -> work", "work.error -> handler", "head.v -> handler.v", "head.Once -> once")
    run = while_loop(*edges, "head.v -> once.v", nodes={"head": {"branches": ["Once"]}})
    run.play(
        head=lambda task: {"v": 1, "active_branches": [] if task.repeat else ["Once"]},
        work=lambda task: {} if task.repeat else Failed("first round only", "bad"),
        gate=again_until(3),
    )
    assert [run.started.count(node) for node in ("work", "handler", "once")] == [3, 1, 1]


@rule("SG-20", "SG-16")
@pytest.mark.parametrize("is_handled", [False, True])
def test_a_port_that_this_round_cannot_fill_fails_its_node(is_handled):
    edges = ["head -> plan", "plan.Check -> check", "check.facts -> gate.facts"]
    edges += ["gate.error -> handler"] * is_handled
    run = while_loop(*edges, body=["plan", "check"], nodes={"plan": {"branches": ["Check"]}})

    result = run.play(
        plan=lambda task: {"active_branches": [] if task.repeat else ["Check"]},
        gate=again_until(9),
    )

    assert run.jobs("gate")[1].error.message == (
        "port 'facts' cannot be filled in round 1: its source 'check' was skipped by gateway 'plan'"
    )
    assert result.status == ("completed" if is_handled else "failed")


@rule("SG-20", "SG-19")
@pytest.mark.parametrize(
    ("more", "checked_rounds", "gate_jobs"),
    [
        ([], [], ["skipped"]),
        (["outside.never -> gate.facts"], [0], ["completed"]),
        (["check.error -> gate.problem", "check.facts -> gate.problem"], [0], ["completed"]),
        (["check -> gate"], [0], ["completed"]),
    ],
    ids=["its source never ran", "a source outside the loop", "an error edge", "a trigger edge"],
)
def test_otherwise_such_a_node_just_does_not_run(more, checked_rounds, gate_jobs):
    edges = ["head -> plan", "plan.Check -> check", "check.facts -> gate.facts", *more]
    nodes = {"plan": {"branches": ["Check"]}, "outside": {"branches": ["never"]}}
    run = while_loop(*edges, body=["plan", "check"], nodes=nodes)

    result = run.play(
        outside=lambda _: {"active_branches": []},
        plan=lambda task: {"active_branches": ["Check"] * (task.repeat in checked_rounds)},
        gate=again_until(9),
    )

    assert (result.status, [job.status for job in run.jobs("gate")]) == ("completed", gate_jobs)


@rule("SG-18", "SG-17")
def test_an_inner_loop_starts_over_in_each_outer_round():
    edges = (
        *("start -> rows", "rows.current_item -> cells.items", "cells.current_item -> body.v"),
        *("body.v -> cells.loop_back", "cells.collected_results -> row.v"),
        *("row.v -> rows.loop_back", "rows.collected_results -> end.all"),
    )
    loops = [Loop("rows", ["rows", "cells", "row"]), Loop("cells", ["cells", "body"])]
    loops[0].body.append("body")
    run = Bench(plan_of(*edges, loops=loops))

    run.play(
        rows=lambda _: Iterating([[1, 2], [], [3]]),
        cells=lambda task: Iterating(task.inputs["items"]),
        body=doubled,
        row=lambda task: task.inputs,
    )

    assert run.jobs("end")[0].inputs == {"all": [[2, 4], [], [6]]}
    assert [tuple(job.rounds.values()) for job in run.jobs("body")] == [(0, 0), (0, 1), (2, 0)]


def test_results_keep_only_each_nodes_latest_once_they_grow_large(monkeypatch):
    monkeypatch.setattr(flow, "MAX_EARLIER_BYTES", 2000)
    result = foreach().play(each=lambda _: Iterating(list(range(50))), body=doubled)

    assert list(result.results) == ["start", "body:49", "each:50"]
    assert result.metadata["results_truncated"] is True
    assert len(result.results["each:50"]["collected_results"]) == 50


@rule("BR-7")
def test_a_node_that_skips_one_round_and_runs_in_the_next_is_not_listed_as_skipped():
    run = while_loop("head -> side")
    result = run.play(
        side=lambda task: Skipped() if len(run.jobs("side")) == 1 else {}, gate=again_until(2)
    )
    assert [job.status for job in run.jobs("side")] == ["skipped", "completed"]
    assert result.metadata["skipped_node_ids"] == []


@rule("SG-4", "SG-18")
def test_a_foreach_that_fails_does_not_go_on_with_the_items_of_an_earlier_outer_round():
    edges = ("head -> each", "each.current_item -> gate.item", "each.error -> each.loop_back")
    loops = [Loop("head", ["head", "each", "gate"]), Loop("each", ["each"])]
    run = Bench(plan_of(*WHILE, *edges, nodes={"gate": BRANCHES}, loops=loops), changes=[])
    outcomes = [Iterating(["old", "older"]), Failed("no list", "bad"), Iterating(["new"])]

    run.play(each=lambda _: outcomes.pop(0), gate=again_until(2))

    assert [job.inputs["item"] for job in run.jobs("gate")] == ["old", "new"]
