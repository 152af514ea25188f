"""A plan of the first release takes on the later changes."""

from dataclasses import replace

from flowdrop_temporal.engine import changes
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.graph.plan import FOREACH, Loop, OutputBinding
from flowdrop_temporal.jobs.outcomes import Failed, Iterating
from tests.support.bench import Bench, plan_of

SEARCH = ("each.current_item -> gate.v", "gate.No -> each.loop_back", "gate.Yes -> found")


def upgraded(*edges, loops=()):
    nodes = {"gate": {"branches": ["Yes", "No", "Skip"]}}
    outputs = [OutputBinding("all", "each", "collected_results")]
    plan = plan_of(*edges, nodes=nodes, loops=list(loops), outputs=outputs)
    marked = [replace(k, executor=FOREACH) if k.id == "each" else k for k in plan.nodes]
    plan = replace(plan, nodes=marked)
    for change in Change:
        plan = changes.upgraded(plan, change)
    return plan


def search(items, *more):
    def gate(task):
        choice = task.inputs["v"]
        return Failed("no", "bad") if choice == "fail" else {"active_branches": [choice]}

    run = Bench(upgraded(*SEARCH, *more, loops=[Loop("each", ["each", "gate"])]))
    return run, run.play(each=lambda _: Iterating(items), gate=gate)


def test_a_branch_that_reaches_neither_port_still_leaves_with_no_results():
    run, result = search(["No", "Yes", "Yes"], "each.collected_results -> none.all")
    assert (run.started.count("found"), run.status("none")) == (1, "skipped")
    assert (result.status, result.outputs) == ("completed", {})


def test_an_unwired_branch_and_a_handled_error_go_on_beside_such_a_branch():
    _, result = search(["Skip", "fail", "No"], "gate.error -> note.why")
    assert result.outputs == {"all": [None]}


def test_a_foreach_with_no_loopback_gets_a_loop():
    run = Bench(upgraded("each.current_item -> send.v"))
    run.play(each=lambda _: Iterating([1, 2, 3]))
    assert [job.inputs["v"] for job in run.jobs("send")] == [1, 2, 3]


def test_a_budget_of_100_is_the_default():
    edges = ("a -> b", "b -> a.loop_back", "c -> d", "d -> c.loop_back")
    plan = upgraded(*edges, loops=[Loop("a", ["a", "b"]), Loop("c", ["c", "d"], 5)])
    assert {k.head: k.is_default_budget for k in plan.loops} == {"a": True, "c": False}


def test_a_caller_learns_whether_anything_reads_how_its_child_ended():
    plan = plan_of("read.success -> a.v", "unread.success -> a", "unread.outputs -> a.v")
    executor = "flowdrop_workflow_executor:workflow_executor"
    nodes = [k if k.id == "a" else replace(k, executor=executor) for k in plan.nodes]
    plan = changes.upgraded(replace(plan, nodes=nodes), Change.UNREAD_OUTCOMES)
    assert [node.id for node in plan.nodes if node.is_outcome_unread] == ["unread"]
