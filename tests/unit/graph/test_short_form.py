"""The form for writing by hand, in which a slip is an error."""

import pytest

from flowdrop_temporal import parse_workflow
from flowdrop_temporal.core.errors import FlowDropError
from flowdrop_temporal.graph.plan import DeclaredInput, OutputBinding, PlanEdge, wired
from tests.support.bench import Bench
from tests.support.flows import flow, plan_of
from tests.unit.graph.documents import plan

WHOLE = """
name: Whole
max_iterations: 5
inputs:
  text: parse.1.json
  size: {type: integer, required: true}
outputs: {ok: parse.1.success}
nodes:
  parse.1: json_to_data
  pick: {type: switch_gateway, label: Pick, branches: [v1.0, true, 404]}
  sum: {type: data_mapper, dynamicInputs: [n], config: {dynamicOutputs: {next: n + 1}}}
edges:
  - parse.1.data -> pick.expression
  - pick.v1.0 -> sum
  - parse.1.error -> sum.n
"""


def test_every_part_of_the_form_reaches_the_plan():
    compiled = plan_of(WHOLE)
    parse, pick, sum = compiled.nodes
    assert (compiled.name, compiled.max_iterations, pick.label) == ("Whole", 5, "Pick")
    assert compiled.contract.inputs == [
        DeclaredInput("text", "parse.1", "json"),
        DeclaredInput(
            "size", required=True, schema={"type": "integer"}, constraints={"type": "integer"}
        ),
    ]
    assert compiled.outputs == [OutputBinding("ok", "parse.1", "success")]
    assert compiled.edges == [
        PlanEdge("parse.1", "data", "pick", "expression"),
        PlanEdge("pick", "v1.0", "sum", "trigger"),
        PlanEdge("parse.1", "error", "sum", "n"),
    ]
    assert parse.hidden == ["parse_source"]
    assert pick.branches == ["v1.0", "true", "404"]
    assert [each["value"] for each in pick.settings["branches"]] == ["v1.0", True, 404]
    assert sum.settings["dynamicOutputs"] == [{"name": "next", "value": "n + 1"}]


def test_its_standard_shape_means_the_same():
    assert plan(flow(WHOLE).document) == plan_of(WHOLE)


def test_nodes_that_share_an_anchor_do_not_share_their_ports():
    shared = {"type": "json_to_data", "config": {}}
    given = {"id": "x", "nodes": {"a": shared, "b": shared}, "outputs": {"ok": "a.success"}}
    assert ["success" in step.hidden for step in plan(given).nodes] == [False, True]
    assert shared == {"type": "json_to_data", "config": {}}


def test_wiring_the_ports_for_all_values_exposes_them():
    run = Bench(plan_of("{nodes: {a: text_input, b: text_output}, edges: [a.output -> b.input]}"))
    run.finish("a", text="hi")
    assert wired(run.tasks["b"].node, run.tasks["b"].inputs) == {"text": "hi"}


def test_a_loop_runs_though_no_edge_enters_it():
    text = "{nodes: {a: text_input, b: text_input}, edges: [a -> b, b -> a.loop_back]}"
    assert plan_of(text).loops[0].body == ["a", "b"]


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"edge": []}, "'edge' is none of .* Did you mean edges"),
        ({"nodes": {"a": None}}, "nodes.a needs a type"),
        ({"nodes": {"a": "text_imput"}}, "Did you mean text_input"),
        ({"nodes": {"a": {"type": "text_output", "maxlength": 1}}}, "Did you mean maxLength"),
        ({"nodes": {"a": {"type": "text_output", "format": None}}}, "must be of type string"),
        ({"nodes": {"a": {"type": "text_output", "ports": {}}}}, "wiring a port exposes it"),
        ({"nodes": {"a": {"type": "if_else", "branches": [{"yes": True}]}}}, "needs a name"),
        ({"edges": ["a -> b -> a"]}, "edges.0 must read"),
        ({"edges": [{"a": "b"}]}, "edges.0 must read"),
        ({"edges": ["a. -> b.text"]}, "'a.' must read"),
        ({"edges": ["a.text -> bb.text"]}, "no node 'bb'. Did you mean b"),
        ({"edges": ["a.txt -> b.text"]}, "a has no output txt. Did you mean text"),
        ({"edges": ["a.text -> b.format"]}, "format is a setting of b, and cannot be wired"),
        ({"inputs": {"x": {"from": "a.data"}}}, "inputs.x: 'from' is none of to, "),
        ({"inputs": {"x": {"to": "a.data", "default": 1}}}, "default: set it on the node"),
        ({"inputs": {"x": {"required": "yes"}}}, "inputs.x.required must be true or false"),
        ({"inputs": {"x": {"type": "int"}}}, "inputs.x: 'int' is no type. Did you mean integer"),
        ({"inputs": {"x": {"enum": "a, b"}}}, "inputs.x: 'a, b' is not of type 'array'"),
        ({"max_iterations": "5"}, "whole number above 0, with no quotes"),
        ({"inputs": ["x"]}, "inputs must be a map"),
        ({"inputs": {"x": {"to": ["a.data", "b.text"]}}}, "inputs.x.to must name one port"),
        ({"nodes": [{"id": "a"}], "edges": ["a -> b"]}, "in which nodes is a map"),
        ({"max_iterations": 0}, "whole number above 0"),
        ({"on_failure": "undo"}, "no workflow 'undo'"),
    ],
)
def test_a_slip_is_refused_with_its_cause(members, fault):
    with pytest.raises(FlowDropError, match=fault):
        plan({"id": "x", "nodes": {"a": "text_input", "b": "text_output"}, **members})


def test_an_input_takes_the_keywords_of_json_schema():
    schema = {"type": "object", "required": ["id"], "additionalProperties": {"minItems": 1}}
    given = {"id": "x", "nodes": {"a": "text_input"}, "inputs": {"order": schema}}
    [order] = plan(given).contract.inputs
    assert (order.required, order.constraints) == (False, schema)


def test_what_is_not_json_is_refused():
    with pytest.raises(FlowDropError, match=r"nodes\.a\.data is of type set"):
        parse_workflow({"nodes": {"a": {"type": "text_input", "data": {1}}}})
