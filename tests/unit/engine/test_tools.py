"""What the engine does for tools: it feeds them, knows a repeat, and collects artifacts."""

import pytest

from flowdrop_temporal.engine import tools
from flowdrop_temporal.graph.plan import Loop, Tool
from flowdrop_temporal.jobs.outcomes import Call, Calling, Failed
from tests.support.bench import Bench, plan_of

rule = pytest.mark.rule


def bench(*edges, tool_of={"use": "t"}, more={}, **options):
    nodes = more | {id: {"takes_tools": True} for id in tool_of}
    nodes |= {id: {"is_only_called": True} for id in tool_of.values()}
    wired = {user: [Tool(id, id)] for user, id in tool_of.items()}
    return Bench(plan_of(*edges, nodes=nodes, tools=wired, **options))


def called(run, key=None, outcome=None, **outputs):
    run.finish("use", Calling([Call("c", "t", {"who": "anyone"}, key)]))
    if "t" in run.tasks:
        run.finish("t", outcome, **outputs)
    return run.tasks["use"].results[0]


@rule("DATA-11", "EDGE-7")
def test_a_node_waits_for_the_value_that_an_edge_brings_to_its_tool():
    run = bench("go -> use", "slow -> find", "find.id -> t.who")
    run.finish("go")
    run.finish("slow")
    assert "use" not in run.started
    run.finish("find", id=7)
    run.finish("use", Calling([Call("c", "t", {"who": "anyone"})]))
    assert run.tasks["t"].inputs == {"who": 7}
    assert run.play().metadata["skipped_node_ids"] == []
    assert run.started.count("t") == 1


def test_it_waits_for_a_loop_that_has_yet_to_give_the_value():
    edges = ("head.again -> tail", "tail -> head.loop_back", "head.done -> sum", "sum.n -> t.who")
    branches = {"head": {"branches": ["again", "done"]}}
    run = bench(*edges, more=branches, loops=[Loop("head", ["head", "tail"])])
    run.finish("head", active_branches="again")
    run.finish("tail")
    run.finish("head", active_branches="done")
    run.finish("sum", n=7)
    assert run.started == ["head", "tail", "head", "sum", "use"]


@pytest.mark.parametrize(
    "edges", [["use.text -> t.who"], ["use.text -> u.who", "other.text -> t.who"]]
)
def test_it_does_not_wait_for_a_value_that_can_only_come_after_it(edges):
    run = bench(*edges, tool_of={"use": "t", "other": "u"})
    assert run.play().status == "completed"
    assert sorted(run.started) == ["other", "use"]


def test_a_run_whose_tools_wait_for_a_person_is_interrupted():
    run = bench("ask.text -> t.who")
    run.wait("ask")
    assert run.result.status == "interrupted"
    run.signal("cancel")
    run.decide(*run.state.interrupts.values(), "cancelled")
    assert (run.result.status, run.status("use")) == ("cancelled", "cancelled")


@rule("RT-TOOL-9")
def test_a_repeat_gets_the_first_result_and_is_never_made_again(monkeypatch):
    monkeypatch.setattr(tools, "MAX_REMEMBERED_BYTES", 500)
    run = bench()
    assert called(run, "k", n=1).first_id is None
    again = called(run, "k", n=2)
    assert (again.outputs, again.first_id) == ({"n": 1}, "c")
    called(run, "large", n="x" * 500)
    assert called(run, "k", n=3).error.code == "repeated_call"
    assert run.started.count("t") == 2


@rule("RT-GATE-6")
@pytest.mark.parametrize(("code", "is_handled"), [("exception", True), ("executor_missing", False)])
def test_a_tools_exception_is_handled_but_a_worker_without_its_code_is_not(code, is_handled):
    run = bench()
    run.finish("use", Calling([Call("c", "t")]))
    run.finish("t", Failed("oh", code, escaped=True))
    assert run.play().status == ("completed" if is_handled else "failed")


@rule("RT-TOOL-5", "RT-TOOL-6")
def test_each_artifact_is_held_to_the_limits_on_its_own():
    def of(size, type="chart"):
        return {"type": type, "payload": {"x": "x" * size}}

    run = bench()
    called(run, artifacts=[of(512_000), of(1, ""), *[of(500_000)] * 4, *[of(1)] * 60])
    metadata = run.play().metadata
    assert [len(each["payload"]["x"]) for each in metadata["tool_artifacts"]] == (
        [500_000] * 3 + [1] * 47
    )
    assert metadata["warnings"] == [
        "an artifact of type 'chart' from t, call c, is over the limits"
    ]


@rule("DATA-11")
def test_a_tool_that_also_runs_on_the_graph_takes_no_default_for_a_value_that_never_came():
    nodes = {"use": {"takes_tools": True}, "gate": {"branches": ["Yes", "No"]}}
    edges = ("gate.Yes -> find", "find.id -> t.who", "t -> after")
    run = Bench(plan_of(*edges, nodes=nodes, tools={"use": [Tool("t", "t")]}))
    run.finish("gate", active_branches=["No"])
    assert "who" in called(run).error.message
    assert "t" not in run.started
