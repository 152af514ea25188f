"""Which tools a plan gives each node, and what a model is told of them."""

from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from flowdrop_temporal import Port, Settings, node
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.lending import with_lent_tools
from flowdrop_temporal.graph.validation import validate
from flowdrop_temporal.nodes.registry import catalogue_of
from tests.support.flows import flow

rule = pytest.mark.rule

INVOKE, BOX = "flowdrop_node_processor_tool_invoke", "flowdrop_node_processor_toolbox"


class Address(BaseModel):
    town: str


class Parcel(BaseModel):
    to: Address


@node
def ship(
    parcel: Parcel,
    customer: str = "nobody",
    note: Annotated[str, Field(description="For the driver")] = "",
    speed: int = 1,
    carrier: Annotated[str, Port(connectable=False)] = "post",
    debug: Annotated[bool, Port(exposed=False)] = False,
    payer: Annotated[str, Port(for_models=False)] = "us",
) -> str:
    """Sends a parcel."""


CATALOGUE = catalogue_of([ship], None, Settings())


def tools(text, **children):
    workflows = {id: flow(f"id: {id}\n{each}") for id, each in children.items()}
    return compile_workflow(flow(text), CATALOGUE, workflows=workflows).tools


def offered(tool, more="", **children):
    text = f"nodes: {{use: {INVOKE}, t: {tool}, x: text_input}}\n"
    [found] = tools(text + (more or "edges: [t.tool -> use.tool]"), **children)["use"]
    return found


def problems(nodes, *edges):
    report = validate(flow(f"nodes: {{use: {INVOKE}, {nodes}}}\nedges: {list(edges)}"), CATALOGUE)
    return [each.code for each in (*report.errors, *report.warnings)]


@rule("EXPO-15", "DATA-11")
@pytest.mark.parametrize(
    ("tool", "more", "names"),
    [
        ("ship", "", "parcel customer note speed"),
        ("{type: ship, speed: 0, note: ''}", "", "parcel customer note"),
        ("ship", "edges: [t.tool -> use.tool, x.text -> t.customer]", "parcel note speed"),
        ("ship", "edges: [t.tool -> use.tool]\ninputs: {who: t.customer}", "parcel note speed"),
        ("{type: http_request, url: 'https://a.example'}", "", "body"),
        ("{type: http_request, url: 'https://a.example', query: null}", "", "body query"),
    ],
)
def test_a_model_is_offered_only_the_open_parameters(tool, more, names):
    assert list(offered(tool, more).parameters["properties"]) == names.split()


def test_a_tools_schema_stands_alone():
    tool = offered("ship")
    assert (tool.description, tool.parameters["required"]) == ("Sends a parcel.", ["parcel"])
    assert tool.parameters["properties"]["note"]["description"] == "For the driver"
    assert violations(tool.parameters, {"parcel": {"to": {"town": "Ulm"}}}) == []
    [fault] = violations(tool.parameters, {"parcel": {"to": {"town": 7}}})
    assert fault.message == "at parcel.to.town must be of type string, not number"


@pytest.mark.parametrize(
    ("titles", "name"),
    [
        ("", "t"),
        ("label: 'Capability: Quick brand picker'", "capability_quick_brand_picker"),
        ("label: Fetch, instanceTitle: HTTP Request - GET (v2)", "http_request_get_v2"),
        ("label: 発送", "t"),
        (f"label: {'x' * 99}", "x" * 64),
    ],
)
def test_a_tool_is_named_by_its_title_its_label_or_its_id(titles, name):
    assert offered(f"{{type: ship, {titles}}}").name == name


def test_a_sub_workflow_is_described_by_its_file():
    child = """description: Doubles a number.
inputs: {n: {to: calc.values, type: integer, minimum: 1, required: true, description: Any}}
nodes: {calc: calculator}"""
    tool = offered("'workflow:double'", double=child)
    number = {"type": "integer", "minimum": 1, "description": "Any"}
    assert tool.description == "Doubles a number."
    assert tool.parameters == {"type": "object", "properties": {"n": number}, "required": ["n"]}


@rule("DATA-10", "DATA-12", "CMP-9")
def test_toolboxes_pass_tools_on_and_one_that_comes_twice_counts_once():
    found = tools(f"""
        nodes: {{use: {INVOKE}, also: {INVOKE}, box: {BOX}, inner: {BOX}, a: ship, b: ship}}
        edges:
          - b.tool -> inner.tool
          - inner.tool -> box.tool
          - a.tool -> box.tool
          - box.tool -> use.tool
          - a.tool -> use.tool
          - inner.tool -> also.tool
    """)
    assert {id: [k.name for k in each] for id, each in found.items()} == {
        "use": ["b", "a"],
        "also": ["b"],
    }


SECRET = "{type: http_request, headers: {x-key: '${{ secrets.KEY }}'}}"


@rule("CMP-9", "DATA-10", "DATA-12")
@pytest.mark.parametrize(
    ("nodes", "edges", "code"),
    [
        ("t: ship, u: {type: ship, label: T}", ["u.tool -> use.tool"], "CMP_TOOL_NAME_DUPLICATE"),
        (f"t: {BOX}, u: {BOX}", ["t.tool -> u.tool", "u.tool -> t.tool"], "CMP_TOOL_CYCLE"),
        ("t: ship, u: ship", ["t.tool -> u.tool"], "CMP_TOOLS_NOT_ACCEPTED"),
        ("t: ship, u: text_input", ["u -> t"], "CMP_TOOL_TRIGGERED"),
        ("t: ship, u: logger", ["t.error -> u.message"], "CMP_TOOL_ALSO_RUNS"),
        ("t: ship, u: logger", ["t.result -> u.message"], "W_TOOL_ALSO_RUNS"),
        (f"t: {SECRET}", [], "CMP_TOOL_LEAKS_SECRET"),
    ],
)
def test_wiring_that_would_mislead_is_named(nodes, edges, code):
    assert problems(nodes, "t.tool -> use.tool", *edges) == [code]


def test_a_tool_may_hold_a_secret_if_the_model_does_not_choose_its_address():
    wired = ("t.tool -> use.tool", "u.text -> t.url")
    assert problems(f"t: {SECRET}, u: text_input", *wired) == []


@rule("DATA-11")
@pytest.mark.parametrize("also_on_the_graph", ["", ", t.result -> y.data"])
def test_a_lent_tool_takes_no_default_for_a_value_that_never_came(also_on_the_graph):
    child = flow(f"id: child\ninputs: {{tools: use.tool}}\nnodes: {{use: {INVOKE}}}")
    parent = flow(f"""
    nodes:
      sub: 'workflow:child'
      t: {{type: ship, parcel: {{to: {{town: Oslo}}}}}}
      x: text_input
      y: text_input
    edges: [t.tool -> sub.tools, x.text -> t.customer{also_on_the_graph}]
    """)
    plan = compile_workflow(parent, CATALOGUE, workflows={"child": child})
    for fed, is_lacking in (({}, True), ({"customer": "ann"}, False)):
        lent = with_lent_tools(plan.descendant("child"), plan, "sub", {"t": fed})[0].nodes[-1]
        assert ("customer" in lent.required, "customer" in lent.settings) == (
            is_lacking,
            not is_lacking,
        )
