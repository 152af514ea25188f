"""The validation rules, each with its code and its locator."""

import pytest

from flowdrop_temporal import parse_workflow
from flowdrop_temporal.core.errors import InvalidWorkflowError
from tests.unit.graph.documents import document, edge, node, plan, problems, report, shown

rule = pytest.mark.rule


def case(mark, given, *expected):
    return pytest.param(given, list(expected), marks=mark, id=" ".join(mark.args))


def alone(type, **config):
    return document([node("a", type, **config)])


def inputs(*entries, nodes="a"):
    return document(nodes, input_ports=list(entries))


def bound(name, node_id="a", port="in"):
    return {"name": name, "node_id": node_id, "port": port}


def invalid(key):
    return f"R6_CONFIG_INVALID node.a.config.{key}"


OUTLINE = [
    case(
        rule("R1.a", "R1.c", "R7.e/f"),
        document([node("a", "orphan"), "b"], "a.shy -> b.in", "a.out -> b.in"),
        "R1_PLUGIN_MISSING node.a",
    ),
    case(rule("R1.b"), document(["a", {"id": "decoration"}])),
    case(rule("R9", "R1.b", "R6.j"), alone("nonesuch", stray=1), "R9_NODE_TYPE_UNKNOWN node.a"),
    case(rule("R2"), document("aba"), "R2_NODE_DUPLICATE_ID node.a"),
    case(rule("R3"), document("ab", edge("a.out -> b.in", id="")), "R3_EDGE_MISSING_ID edge.0"),
    case(
        rule("R3"),
        document("abc", edge("a.out -> b.in", id="e"), edge("a.out -> c.in", id="e")),
        "R3_EDGE_DUPLICATE_ID edge.1",
    ),
    case(rule("R5.a"), document(map(str, range(500)))),
    case(rule("R5.a"), document(map(str, range(501))), "R5_TOO_MANY_NODES nodes"),
    case(rule("R5.b"), document("ab", *["a.out -> b.in"] * 1001), "R5_TOO_MANY_EDGES edges"),
    case(rule("R5.c", "CMP-3"), document(["a", ""]), "R5_NODE_MISSING_ID nodes.1"),
    case(rule("CMP-3"), document("", id=""), "CMP_NO_ID id", "CMP_NO_NODES nodes"),
    case(rule("CMP-3"), document(["a", {"id": "b"}], "a.out -> b.in"), "CMP_NO_TYPE node.b"),
]
MANIFEST = [
    case(
        rule("R4.a", "R4.b"),
        inputs({"name": ""}, {"name": ""}),
        "R4_NAME_FORMAT schema.input.0",
        "R4_NAME_FORMAT schema.input.1",
        "R4_NAME_DUPLICATE schema.input.1",
    ),
    case(
        rule("R4.a", "R4.d"),
        inputs(bound("Big\n", port="out")),
        "R4_NAME_FORMAT schema.input.0",
        "R4_PORT_UNKNOWN schema.input.0",
    ),
    case(
        rule("R4.b"), document("a", input_ports=[bound("x")], output_ports=[bound("x", port="out")])
    ),
    case(rule("R4.c", "MAN-3"), inputs(bound("x", "gone")), "R4_NODE_MISSING schema.input.0"),
    case(
        rule("R4.c", "MAN-2"),
        inputs({"name": "x", "node_id": "a"}),
        "R4_NODE_MISSING schema.input.0",
    ),
    case(
        rule("R4.c", "MAN-2"), inputs({"name": "x", "port": "in"}), "R4_NODE_MISSING schema.input.0"
    ),
    case(rule("R4.d"), document("a", output_ports=[bound("x")]), "R4_PORT_UNKNOWN schema.output.0"),
    case(
        rule("R4.d"),
        inputs(bound("x", port="any"), nodes=[node("a", "orphan")]),
        "R1_PLUGIN_MISSING node.a",
    ),
    case(rule("R4.e"), inputs({"name": "__interrupt_id__"}), "R4_NAME_RESERVED schema.input.0"),
    case(
        rule("R10", "MAN-3"),
        inputs(bound("x", port="shy")),
        "R10_EXPOSURE_HIDDEN_PORT schema.input.0",
    ),
    case(
        rule("R10", "R7.c"),
        inputs(bound("x", port="shy"), nodes=[node("a", ports=shown("inputs", "shy"))]),
    ),
]
CONFIG = [
    *(
        case(
            rule("R6.a"),
            document([{"id": "a", "data": {"config": config}}]),
            "R6_CONFIG_INVALID node.a.config",
        )
        for config in ("text", 1, True, [], None)
    ),
    case(rule("R6.b"), alone("needy"), "R6_CONFIG_REQUIRED node.a.config.key"),
    case(rule("R6.b", "R6.i"), alone("needy", key=None)),
    case(rule("R6.b"), alone("wirable")),
    case(rule("R6.c"), alone("step", stray=1), "W_CONFIG_UNKNOWN node.a.config.stray"),
    case(rule("R6.d"), alone("strict", word=12), invalid("word")),
    case(rule("R6.d"), alone("step", maxRetries="3"), invalid("maxRetries")),
    case(rule("R6.e"), alone("strict", pick=2), invalid("pick")),
    case(rule("R6.e"), alone("strict", pick=True), invalid("pick")),
    case(rule("R6.e"), alone("strict", pick=1.0)),
    *(case(rule("R6.f"), alone("strict", size=size), invalid("size")) for size in (0, 3.5)),
    *(case(rule("R6.f"), alone("strict", size=size)) for size in (1, 3, "99")),
    *(case(rule("R6.g"), alone("strict", word=word), invalid("word")) for word in ("🙂", "abcd")),
    case(rule("R6.g"), alone("strict", word="🙂🙂🙂")),
    case(rule("R6.h"), alone("strict", word="zoo"), invalid("word")),
    case(rule("R6.i"), alone("strict", word=None, pick=None), invalid("word"), invalid("pick")),
    case(rule("R6.i"), alone("strict", maybe=None, size=None)),
    case(rule("R6.k"), alone("if_else", operator="regex", matchText="(")),
    case(
        rule("R6.l"),
        alone("step", **{"in": {"deep": ["{{ secrets.KEY }}"]}}),
        "R6_REFERENCE_INVALID node.a.config.in",
    ),
    case(rule("R6.l"), alone("strict", word="${{ secrets.KEY }}")),
    *(
        case(
            rule("R11"), alone(type, **{key: value}), f"R11_EXPRESSION_INVALID node.a.config.{key}"
        )
        for type, key, value in [
            ("prompt_template", "template", "{% if %}"),
            ("data_extractor", "path", "$["),
            ("data_mapper", "dynamicOutputs", [{"name": "x", "value": "1 +"}]),
            ("data_shaper", "mapping", {"x": {"_source": "a", "_each": {"y": "a["}}}),
        ]
    ),
    case(rule("R11", "LANG-3"), alone("data_shaper", mapping={"x": "_LITERAL:a[", "y": ""})),
    case(
        rule("R11", "LANG-2"), alone("data_extractor", engine="xpath", path="$["), invalid("engine")
    ),
]
EDGES = [
    case(rule("R7.a"), document("ab", "a.out -> b.shy"), "R7_EDGE_TARGET_NOT_EXPOSED edge.0"),
    case(rule("R7.b"), document("ab", "a.shy -> b.in"), "R7_EDGE_SOURCE_NOT_EXPOSED edge.0"),
    case(rule("R7.c"), document([node("a", ports=shown("outputs", "shy")), "b"], "a.shy -> b.in")),
    case(rule("R7.d"), document("ab", "a.removed -> b.in"), "R7_EDGE_PORT_UNKNOWN edge.0"),
    case(rule("R7.d"), document("ab", "a.eror -> b.trigger"), "R7_EDGE_PORT_UNKNOWN edge.0"),
    *(
        case(rule("R7.d"), document("ab", *edges), "W_EDGE_PORT_UNKNOWN edge.0")
        for edges in (
            ["a.removed -> b.in", "a.out -> b.in"],
            ["a.removed -> b.trigger"],
            ["a.out -> b.removed"],
        )
    ),
    case(
        rule("R7.e/f", "R8.a"),
        document("b", "a.out -> b.shy"),
        "R8_EDGE_SOURCE_MISSING edge.0",
        "R7_EDGE_TARGET_NOT_EXPOSED edge.0",
    ),
    case(rule("R7.e/f"), document("ab", edge("a.shy -> b.in", sourceHandle="shy"))),
    case(
        rule("R8.a", "R8.b", "R8.c", "R12", "R13", "EDGE-2"),
        document("a", {"id": "e"}, {"id": "f"}),
        *(f"R8_EDGE_{end}_MISSING edge.{at}" for at in (0, 1) for end in ("SOURCE", "TARGET")),
    ),
    case(rule("R12"), document("a", "a.out -> a.in"), "R12_EDGE_SELF edge.0"),
    case(
        rule("R13"),
        document("ab", "a.out -> b.in", edge("a.out -> b.in", id="again")),
        "R13_EDGE_PARALLEL_DUPLICATE edge.1",
    ),
    case(
        rule("R13"), document("ab", "a.out -> b.in", edge("a.out -> b.in", id="e", sourceHandle=""))
    ),
    case(
        rule("R13"),
        document("ab", "a.out -> b.in", edge("a.out -> b.in", id="e", targetHandle="x-input-in")),
    ),
    case(
        rule("W-T", "R8.b"),
        document([node("a", "end")], "a.out -> b.in"),
        "R8_EDGE_TARGET_MISSING edge.0",
        "W_TERMINAL_SOURCE edge.0",
    ),
    case(rule("CMP-5"), document("ab", "a.out -> b.in", "b.out -> a.trigger"), "CMP_CYCLE node.b"),
    case(
        rule("CMP-10"),
        document("ab", "a.tool -> b.tool"),
        "CMP_TOOLS_NOT_ACCEPTED edge.0",
    ),
]


@pytest.mark.parametrize(("given", "expected"), OUTLINE + MANIFEST + CONFIG + EDGES)
def test_a_workflow_has_exactly_these_problems(given, expected):
    assert problems(given) == expected


@pytest.mark.parametrize(
    ("given", "named"),
    [
        case(rule("R9"), alone("nonesuch"), "nonesuch"),
        case(rule("R10"), inputs(bound("mine", port="shy")), "mine", "shy", "on a"),
        case(rule("R13"), document("ab", *(edge("a.out -> b.in", id=id) for id in "xy")), "edge.0"),
    ],
)
def test_an_error_names_what_its_locator_does_not(given, named):
    [error] = report(given).errors
    assert [name for name in named if name not in error.message] == []


@rule("R6.d")
def test_a_value_that_breaks_several_constraints_has_one_error_for_the_first():
    [error] = report(alone("strict", word="z")).errors
    assert "must have at least" in error.message


@rule("R11")
def test_a_bad_expression_is_named_with_its_engine():
    [error] = report(alone("prompt_template", template="{{ a b }}")).errors
    assert "{{ a b }}" in error.message
    assert "twig" in error.message.lower()


@rule("VAL-LAUNCH", "CMP-1")
def test_compiling_refuses_once_with_every_error():
    with pytest.raises(InvalidWorkflowError) as refusal:
        plan(document([node("a", "needy"), node("b", "stepp")], "a.out -> c.in"))
    assert [each.locator for each in refusal.value.problems] == [
        "node.a.config.key",
        "node.b",
        "edge.0",
    ]
    assert str(refusal.value).count("cannot run") == 1
    assert "Did you mean step?" in str(refusal.value)


def starts(id, *children):
    nodes = [node(f"n{at}", f"workflow:{child}") for at, child in enumerate(children)]
    return document(nodes or "a", id=id)


def family(*documents):
    return {each["id"]: parse_workflow(each) for each in documents}


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([], ["CMP_WORKFLOW_MISSING node.n0"]),
        ([starts("1", "2"), starts("2", "1")], ["CMP_WORKFLOW_CYCLE node.n0"]),
        ([starts("1", "2", "3"), starts("2", "4"), starts("3", "4"), starts("4")], []),
        ([*(starts(str(n), n + 1) for n in range(1, 5)), starts("5")], []),
        ([*(starts(str(n), n + 1) for n in range(1, 6)), starts("6")], ["CMP_NESTING node.n0"]),
    ],
)
def test_sub_workflows_exist_form_no_cycle_and_nest_five_deep(others, expected):
    assert problems(starts("0", "1"), workflows=family(*others)) == expected


def test_what_a_sub_workflow_lacks_is_reported_on_its_parent():
    found = report(starts("0", "test"), workflows=family(alone("orphan")))
    assert found.missing_executors == ["elsewhere:orphan"]
    assert found.errors[0].message.startswith("in test, at node.a: ")


def test_a_site_cannot_leave_the_choice_of_a_sub_workflow_to_a_wire():
    site = {
        "id": "runner",
        "executor_plugin": "flowdrop_workflow_executor:workflow_executor",
        "parameters": {"workflow_id": {"connectable": True, "configurable": True}},
    }
    assert problems(alone("runner"), site) == ["R6_CONFIG_REQUIRED node.a.config.workflow_id"]


def test_checking_stops_at_two_thousand_problems():
    found = report(alone("step", **{f"stray{n}": 0 for n in range(2001)}))
    assert len(found.warnings) == 2000
    assert [each.code for each in found.errors] == ["CMP_TOO_MANY_PROBLEMS"]
