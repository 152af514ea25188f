"""A workflow's contract, and what a caller may send."""

import pytest

from flowdrop_temporal import parse_workflow
from flowdrop_temporal.graph.contract import annotations, input_schemas, structure_only
from flowdrop_temporal.graph.input_checks import RefusedInputs, check_inputs
from flowdrop_temporal.graph.manifest import bindings, declared_inputs, initial_data
from tests.unit.graph.documents import document, node, plan, problems

rule = pytest.mark.rule
TEXT = {"name": "text", "node_id": "a", "port": "in"}


def contract(*entries, nodes="a", **members):
    return plan(document(nodes, input_ports=list(entries), **members)).contract


def refusal(declared, inputs):
    with pytest.raises(RefusedInputs) as raised:
        check_inputs(declared, inputs)
    return raised.value


@rule("MAN-1", "MAN-12", "MAN-13")
@pytest.mark.parametrize("inputs", [{"in": 1}, {"a": {"in": 1}}])
def test_neither_an_exposed_port_nor_a_node_is_an_input(inputs):
    [key] = inputs
    message = f"{key!r} is not an input. The workflow test accepts no inputs."
    assert str(refusal(contract(), inputs)) == message
    assert initial_data(contract(), inputs) == {}


@rule("MAN-2", "MAN-10", "MAN-11")
def test_an_input_goes_to_its_port_and_an_unbound_one_nowhere():
    named_like_a_node = {"name": "a", "node_id": "b", "port": "in"}
    declared = contract(TEXT, named_like_a_node, {"name": "free"}, nodes="ab")
    inputs = {"text": "", "a": {"in": 1}, "free": 2}
    check_inputs(declared, inputs)
    assert initial_data(declared, inputs) == {"a": {"in": ""}, "b": {"in": {"in": 1}}}


def test_a_message_reaches_every_chat_input_but_a_declared_input_beats_it():
    nodes = [node(id, "chat_input") for id in "ab"]
    declared = contract(TEXT | {"port": "message"}, nodes=nodes)
    data = initial_data(declared, {"text": "mine"}, "all")
    assert data == {"a": {"message": "mine"}, "b": {"message": "all"}}


@rule("MAN-2", "MAN-5")
@pytest.mark.parametrize(
    ("own", "saved", "schema"),
    [
        ({"schema": {"type": "null", "required": True}}, {"type": "array"}, {"type": "null"}),
        ({}, {"type": "array", "title": "T"}, {"type": "array"}),
        ({}, None, {"type": "integer", "minimum": 0, "maximum": 20}),
    ],
)
def test_the_schema_is_the_entrys_or_the_saved_one_or_the_ports(own, saved, schema):
    [declared] = contract(
        TEXT | {"port": "precision"} | own,
        nodes=[node("a", "calculator")],
        parameter_schema={"properties": {"text": saved}},
    ).inputs
    assert declared.schema == schema


@rule("MAN-5", "MAN-7")
@pytest.mark.parametrize(
    ("schema", "kept"),
    [
        (
            {"x-own": 1, "properties": {"title": {"items": {"pattern": "a", "title": "T"}}}},
            {"properties": {"title": {"items": {"pattern": "a"}}}},
        ),
        ({"default": [None, 1]}, {"default": [None, 1]}),
        ({"type": "object", "default": {"a": []}}, {"type": "object"}),
    ],
)
def test_a_fragment_holds_structure_and_flat_defaults_alone(schema, kept):
    assert structure_only(schema) == kept


@rule("MAN-6")
def test_an_entry_keeps_replaces_or_removes_each_annotation():
    port = {"title": "Port", "description": "Port", "examples": [1]}
    assert annotations(port, {"title": "", "description": None}) == {"title": "", "examples": [1]}


@rule("MAN-8", "MAN-14", "MAN-17")
def test_a_malformed_entry_adds_nothing():
    entries = [{}, {"name": ""}, {"name": "half", "port": "in"}, TEXT]
    workflow = parse_workflow(document("a", input_ports=entries, output_ports=entries))
    assert [each.name for each in declared_inputs(workflow) + bindings(workflow)] == ["text"] * 2
    assert list(input_schemas(workflow, {})) == ["text"]


@rule("MAN-15", "MAN-16")
@pytest.mark.parametrize(
    ("inputs", "stage", "named"),
    [
        ({"stray": 1, "one": 1}, "undeclared", ["stray"]),
        ({}, "missing", ["one", "two"]),
        ({"one": 1}, "missing", ["two"]),
        ({"one": 1, "two": None}, "value", ["one", "two"]),
    ],
)
def test_the_first_stage_that_fails_gives_the_one_answer(inputs, stage, named):
    declared = contract(
        {"name": "one", "schema": {"type": "string"}, "required": True},
        {"name": "two", "schema": {"type": "string"}},
        parameter_schema={"required": ["two"]},
    )
    refused = refusal(declared, inputs)
    assert (refused.stage, refused.inputs) == (stage, named)
    assert str(refused).endswith("accepts these inputs: one, two.")


@rule("MAN-16")
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "minimum": 5}, 5, "5"),
        ({"type": "number", "exclusiveMaximum": 5, "title": None}, 4.9, 5),
        ({"pattern": "^INV-[0-9]+$"}, "INV-7", "../7"),
        ({"format": "date"}, "2027-02-28", "2027-02-30"),
        ({"items": {"type": "integer"}, "minItems": 1}, [1], [1, "2"]),
        ({"type": "array", "items": [], "enum": {}}, {}, {"a": 1}),
        ({"properties": {"a": {"type": "mixed", "required": True}}}, {"a": 1}, {"b": 1}),
        ({"$ref": "#/$defs/n", "$defs": {"n": {"maximum": 1}}}, 1, 2),
        ({"type": "integer"}, 2.0, 2.5),
        ({"type": "integer"}, 1, True),
        ({"type": "object", "required": ["a"]}, {"a": 1}, []),
        ({"type": "mixed", "enum": [None, 1]}, None, True),
        ({"type": ["string", "null"], "maxLength": 1}, None, 1),
    ],
)
def test_all_that_the_author_wrote_is_enforced_and_nothing_is_coerced(schema, good, bad):
    declared = contract({"name": "x", "schema": schema})
    check_inputs(declared, {"x": good})
    assert refusal(declared, {"x": bad}).stage == "value"


def test_so_is_the_saved_contract_with_its_definitions():
    saved = {"properties": {"x": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"maximum": 1}}}
    declared = contract({"name": "x"}, parameter_schema=saved)
    assert str(refusal(declared, {"x": 2})).startswith("x must be at most 1.")


@pytest.mark.parametrize(
    "schema",
    [{"maximum": "5"}, {"pattern": "("}, {"pattern": "((a{1000}){1000}){1000}"}, {"$ref": "#"}],
)
def test_a_schema_that_a_launch_could_not_apply_is_invalid(schema):
    given = document("a", input_ports=[{"name": "x", "schema": schema}])
    assert problems(given) == ["R4_SCHEMA_INVALID schema.input.0"]
