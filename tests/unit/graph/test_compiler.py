"""From a valid workflow to a plan: edges, membership, order, loops, strategies and stubs."""

import re

import pytest

from flowdrop_temporal import parse_workflow
from flowdrop_temporal.core.errors import InvalidWorkflowError
from flowdrop_temporal.graph.plan import STUB, PlanEdge
from flowdrop_temporal.jobs.outcomes import Failed
from tests.support.bench import Bench
from tests.unit.graph.documents import document, edge, node, plan, problems, report, shown

rule = pytest.mark.rule


def order(compiled):
    return "".join(step.id for step in compiled.nodes)


def graph(text, **members):
    """`ab` is an edge from a to b, and `b^a` a loopback."""
    ids = sorted(set(text) - set(" ^"))
    edges = (f"{e[0]}.out -> {e[-1]}.{'loop_back' if '^' in e else 'in'}" for e in text.split())
    nodes = [node(id, ports=shown("inputs", "loop_back")) for id in ids]
    return document(nodes, *edges, **members)


def strategy(name):
    return {"metadata": {"orchestrator_settings": {"type": name}}}


@rule("EDGE-1", "EDGE-3", "EDGE-4", "EDGE-5", "CMP-4")
@pytest.mark.parametrize(
    ("target", "handle", "port"),
    [
        ("b", "b-input-Pick one", "Pick one"),
        ("b", "b-input-x-output-y", "x-output-y"),
        ("b", "b-input-trigger-input-x", "trigger-input-x"),
        ("b", "renamed-input-x-output-y", "x-output-y"),
        ("b-input-1", "b-input-1-input-x", "x"),
        ("b", "b-input-trigger", "trigger"),
        ("b", "b-input-x-input-trigger", "trigger"),
        ("b", "b-input-loop_back", "loop_back"),
        ("b", "b-input-loopback", "loopback"),
        ("b", "b-input-tool", "tool"),
        ("b", "nonsense", ""),
    ],
)
def test_the_handle_alone_names_the_port(target, handle, port):
    drawn = {"edgeType": "tool", "metadata": {"edgeType": "trigger"}}
    given = document("a", {"target": target, "targetHandle": handle, "data": drawn})
    assert parse_workflow(given, repair=False).edges[0].target_port == port


@rule("EDGE-6", "CMP-4")
@pytest.mark.parametrize(("port", "handled"), [("error", True), ("error-output-x", False)])
def test_the_end_of_its_source_handle_makes_an_error_edge(port, handled):
    run = Bench(
        plan(document([node("a", ports=shown("outputs", "error")), "b"], f"a.{port} -> b.trigger"))
    )
    run.finish("a", Failed("no", "bad"))
    assert ("b" in run.started) is handled


@rule("SG-9", "CMP-4", "EDGE-5")
def test_neither_a_condition_nor_a_drawn_kind_changes_what_an_edge_does():
    data = {"condition": "false", "edgeType": "tool_availability"}
    given = document("ab", edge("a.out -> b.in", data=data))
    assert problems(given) == ["W_EDGE_CONDITION edge.0"]
    run = Bench(plan(given))
    run.finish("a", out=1)
    assert run.tasks["b"].inputs == {"in": 1}


@rule("CMP-1", "CMP-8")
def test_steps_are_in_topological_order_with_ties_as_in_the_file():
    compiled = plan(document("dcba", "a.out -> c.in", "b.trigger -> d.trigger"))
    assert order(compiled) == "bdac"
    assert compiled.edges == [
        PlanEdge("a", "out", "c", "in"),
        PlanEdge("b", "trigger", "d", "trigger"),
    ]


@rule("CMP-2", "CMP-11", "SCH-28", "SCH-29")
def test_embedded_metadata_gives_only_the_type_and_its_executor():
    metadata = {
        "id": "ours",
        "executor_plugin": "flowdrop_node_processor:text_output",
        "inputs": [{"id": "stale"}],
        "config": {"maxLength": 1},
    }
    given = document([{"id": "a", "data": {"metadata": metadata}}])
    [step] = plan(given).nodes
    assert (step.type, step.executor) == ("ours", "flowdrop_node_processor:text_output")
    assert (step.ports, step.settings["maxLength"]) == (["text"], 1000)
    [step] = plan(given, {"id": "ours", "executor_plugin": "test:step"}).nodes
    assert (step.executor, step.settings) == ("test:step", {})
    with pytest.raises(InvalidWorkflowError, match="elsewhere:gone, which is missing"):
        plan(given, {"id": "ours", "executor_plugin": "elsewhere:gone"})


@rule("CMP-5", "CMP-6", "EDGE-7")
def test_notes_and_tool_providers_get_no_step():
    nodes = [node("n", "note"), node("t", "agent"), "u", node("a", "agent"), "z"]
    tools = ("t.tool -> a.tool", "a.tool -> t.tool", "u.tool -> a.tool")
    compiled = plan(document(nodes, *tools, "u.out -> z.in", "a.out -> z.in"))
    assert [each.id for each in compiled.nodes if not each.is_only_called] == ["u", "a", "z"]
    assert [link.target for link in compiled.edges] == ["z", "z"]


@rule("CMP-6")
def test_a_loop_that_nothing_enters_never_runs_unless_an_input_feeds_it():
    assert order(plan(graph("ab b^a bc yz"))) == "yz"
    assert problems(graph("ab b^a")) == ["W_NODE_NEVER_RUNS node.a", "W_NODE_NEVER_RUNS node.b"]
    fed = graph("ab b^a", input_ports=[{"name": "x", "node_id": "a", "port": "in"}])
    assert order(plan(fed)) == "ab"


@rule("CMP-6", "DATA-5")
def test_a_head_with_only_loopbacks_runs_if_an_edge_enters_its_loop_further_on():
    given = graph("ab b^a")
    given["nodes"].append(node("z"))
    given["edges"].append(edge("z.trigger -> b.trigger"))
    assert Bench(plan(given)).started == ["a", "z"]
    assert order(plan(graph("ab b^a bc zc"))) == "zc"


@rule("SG-16", "SG-18", "CMP-5")
@pytest.mark.parametrize(
    ("edges", "loops", "warnings"),
    [
        ("za ab ac bd cd d^a ae df", {"a": "abcd"}, []),
        ("za ab ac b^a c^a", {"a": "abc"}, []),
        ("za zb b^a", {"a": "a"}, ["W_LOOP_NO_CYCLE node.a"]),
        ("za ab bc cd c^b d^a", {"a": "abcd", "b": "bc"}, []),
        ("za ab b^a bc cd d^c", {"a": "ab", "c": "cd"}, []),
        ("za ab bc cd b^a d^b", {"b": "abcd"}, ["W_LOOPS_MERGED node.a"]),
        ("zb ba ac a^b c^a", {"a": "bac"}, ["W_LOOPS_MERGED node.b"]),
        (
            "za ab bc cd b^a d^c c^b",
            {"a": "abcd"},
            ["W_LOOPS_MERGED node.b", "W_LOOPS_MERGED node.c"],
        ),
    ],
)
def test_loops_nest_or_merge(edges, loops, warnings):
    found = [(loop.head, "".join(loop.body)) for loop in plan(graph(edges)).loops]
    assert found == list(loops.items())
    assert problems(graph(edges)) == warnings


@rule("SG-7")
def test_a_loops_budget_is_its_heads_or_else_the_workflows():
    given = graph("za ab b^a bc cd d^c", metadata={"orchestrator_settings": {"max_iterations": 7}})
    given["nodes"][0]["data"]["config"]["maxIterations"] = 3
    assert [loop.max_rounds for loop in plan(given).loops] == [3, 7]


@rule("ORC-1", "ORC-2", "ORC-3")
@pytest.mark.parametrize(
    ("name", "reported", "warnings"),
    [
        ("flowdrop_runtime:synchronous", "direct_synchronous", 0),
        ("flowdrop_runtime:synchronous_pipeline", "synchronous_pipeline", 0),
        ("flowdrop_stategraph:stategraph", "state_graph", 0),
        ("state_graph", "state_graph", 0),
        (None, "asynchronous", 0),
        ("quantum", "asynchronous", 1),
    ],
)
def test_a_run_reports_its_strategy_and_an_unknown_one_falls_back(name, reported, warnings):
    given = graph("ab", **strategy(name))
    assert Bench(plan(given)).play().metadata["engine"] == reported
    assert [each.code for each in report(given).warnings] == ["W_STRATEGY_UNKNOWN"] * warnings


@rule("ORC-7")
def test_direct_synchronous_refuses_a_loop():
    with pytest.raises(InvalidWorkflowError, match=r"b\.out -> a\.loop_back.*ORC_LOOP_UNSUPPORTED"):
        plan(graph("za ab b^a", **strategy("direct_synchronous")))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, (0, 0, False)),
        ({"maxRetries": 2, "retryBackoff": 0.5, "onFailure": "hold"}, (2, 0.5, True)),
    ],
)
def test_a_step_carries_its_failure_policy(config, expected):
    [step] = plan(document([node("a", **config)])).nodes
    assert (step.max_retries, step.retry_backoff, step.hold) == expected


def test_a_stub_stands_in_for_any_type_and_has_any_port():
    given = document([node("a", "orphan"), node("b", "nonesuch")], "a.error -> b.anything")
    steps = plan(given, stubs={"a": {"x": 1}, "b": {}}).nodes
    assert (steps[0].executor, steps[0].settings) == (STUB, {"outputs": {"x": 1}})
    with pytest.raises(InvalidWorkflowError, match=r"no node 'aa'\. Did you mean a\?"):
        plan(document("a"), stubs={"aa": {}})


def test_a_stubbed_gateway_still_closes_its_default_branches():
    given = document(
        [node("g", "if_else"), "a", "b"], "g.True -> a.trigger", "g.False -> b.trigger"
    )
    run = Bench(plan(given, stubs={"g": {"active_branches": ["False"]}}))
    run.finish("g", active_branches=["False"])
    assert run.started == ["g", "b"]


def test_a_stub_must_choose_among_branches_that_are_wired():
    nodes, stubs = [node("ask", "confirmation"), "a"], {"ask": {"confirmed": False}}
    with pytest.raises(InvalidWorkflowError, match=r'"active_branches": \["True"\]'):
        plan(document(nodes, "ask.True -> a.trigger"), stubs=stubs)
    assert plan(document(nodes, "ask.confirmed -> a.in"), stubs=stubs).nodes[0].executor == STUB


def test_a_plan_carries_every_workflow_that_it_may_start():
    settings = {"orchestrator_settings": {"on_cancel": "undo", "on_failure": None}}
    others = [
        document([node("a", "workflow:leaf")], id="middle", metadata=settings),
        *(document("a", id=id) for id in ("leaf", "undo", "unused")),
    ]
    workflows = {each["id"]: parse_workflow(each) for each in others}
    root = plan(document([node("a", "workflow:middle")]), workflows=workflows)
    assert root.children.keys() == {"middle", "leaf", "undo"}
    assert root.descendant("middle").children.keys() == {"leaf", "undo"}
    assert root.descendant("leaf").children == {}


@rule("R7.d")
def test_a_stale_wire_does_not_make_its_target_ready_before_the_live_one():
    run = Bench(plan(document("abc", "a.removed -> c.in", "b.out -> c.in")))
    run.finish("a", out="not this")
    run.finish("b", out="this")
    assert run.tasks["c"].inputs == {"in": "this"}


@pytest.mark.parametrize(
    ("type", "outputs", "fault"),
    [
        ("http_request", {"bdoy": "x"}, "a has no output bdoy. Did you mean body?"),
        ("http_request", {"body": "x", "other": 1}, "a has no output other. It has trigger"),
        ("if_else", {"active_branches": ["Yes"]}, "a has no branch 'Yes', only True, False"),
        ("unheard_of", {"bdoy": "x"}, "a has no output bdoy. Did you mean body?"),
    ],
)
def test_a_stub_may_give_only_what_its_node_has(type, outputs, fault):
    edge = "a.trigger -> b.trigger" if type == "if_else" else "a.body -> b.in"
    given = document([node("a", type), "b"], edge)
    with pytest.raises(InvalidWorkflowError, match=re.escape(fault)):
        plan(given, stubs={"a": outputs})
    assert problems(given, stubs={"a": outputs}) == ["STUB_PORT_UNKNOWN stub"]


def test_a_stub_of_an_unknown_type_may_give_more_than_is_wired():
    given = document([node("a", "unheard_of"), "b"], "a.body -> b.in")
    assert plan(given, stubs={"a": {"body": 1, "bodies": 2}}).nodes[0].executor == STUB


def test_a_stub_does_not_hide_a_wire_from_a_port_that_its_node_lacks():
    given = document([node("a", "http_request"), "b"], "a.bdoy -> b.in")
    assert problems(given, stubs=["a"]) == ["R7_EDGE_PORT_UNKNOWN edge.0"]
