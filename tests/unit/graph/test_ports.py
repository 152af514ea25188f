"""Which ports a node has, and which of them it exposes."""

import pytest

from tests.unit.graph.documents import document, node, plan, problems, shown

rule = pytest.mark.rule
BY_DEFAULT = (["in"], ["shy"])


def step(type="step", *site_documents, **config):
    return plan(document([node("a", type, **config)]), *site_documents).nodes[0]


@rule("EXPO-1", "EXPO-2", "EXPO-3", "EXPO-4", "EXPO-17")
@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, BY_DEFAULT),
        ({"ports": {"inputs": [{"id": "shy", "order": 0}, {"id": "in", "order": 1}]}}, BY_DEFAULT),
        ({"ports": shown("inputs", "in", None)}, BY_DEFAULT),
        ({"inputs": [{"id": "shy", "exposed": True}]}, BY_DEFAULT),
        ({"ports": shown("inputs", "shy")}, (["in", "shy"], ["shy"])),
        ({"ports": shown("outputs", "shy")}, (["in"], [])),
        ({"ports": shown("outputs", "out", False)}, (["in"], ["out", "shy"])),
        ({"ports": {"inputs": {"in": {"exposed": False}}}}, ([], ["shy"])),
    ],
)
def test_an_override_for_that_side_beats_the_default(config, expected):
    compiled = step(**config)
    assert (compiled.ports, compiled.hidden) == expected


@rule("CFG-2", "EXPO-2")
def test_a_site_sets_the_defaults_and_an_absent_flag_means_exposed():
    site = {
        "id": "ours",
        "executor_plugin": "test:step",
        "parameters": {
            "in": {"connectable": True, "exposed_by_default": False},
            "shy": {"connectable": True},
        },
        "outputs": {"out": {"exposed_by_default": False}, "shy": {"exposed": True}},
        "reserved_port_exposure": {"error": True, "trigger_input": False, "trigger_output": None},
    }
    assert (step("ours", site).ports, step("ours", site).hidden) == (["shy"], ["out"])
    edges = ("a.error -> b.shy", "a.trigger -> b.trigger")
    given = document([node("a", "ours"), node("b", "ours")], *edges)
    assert problems(given, site) == ["R7_EDGE_TARGET_NOT_EXPOSED edge.1"]


@rule("DYN-1", "DYN-7")
def test_definitions_count_only_where_they_are_configurable():
    config = {"dynamicParameters": [{"name": "x", "connectable": True}]}
    opted_out = {"id": "shut", "executor_plugin": "test:open"}
    assert step("open", **config).ports == ["x", "in"]
    assert step("step", **config).dynamic == step("shut", opted_out, **config).dynamic == {}


@rule("DYN-2", "DYN-8")
@pytest.mark.parametrize(
    ("definition", "schema"),
    [
        ({}, {}),
        ({"dataType": "mixed"}, {}),
        ({"dataType": "json"}, {"type": "object"}),
        ({"dataType": "number"}, {"type": "number"}),
        ({"dataType": "number", "schema": {"enum": ["a"]}}, {"enum": ["a"]}),
    ],
)
def test_a_definition_adds_one_parameter_with_its_flags_off(definition, schema):
    compiled = step("open", dynamicParameters=[{"name": "x", **definition}], x="ignored")
    assert compiled.dynamic == {"x": schema}
    assert "x" not in (*compiled.ports, *compiled.settings, *compiled.required)


@rule("DYN-2", "DYN-8")
def test_a_dynamic_setting_is_validated_like_a_declared_one():
    definition = {"name": "x", "dataType": "number", "configurable": True, "required": True}
    for config, code in [({}, "REQUIRED"), ({"x": "1"}, "INVALID")]:
        given = document([node("a", "open", dynamicParameters=[definition], **config)])
        assert problems(given) == [f"R6_CONFIG_{code} node.a.config.x"]


@rule("DYN-3")
@pytest.mark.parametrize(
    "outputs",
    [
        *([{"name": name}] for name in ("1st", "a-b", "é", "a\n", "__x", "trigger", "taken")),
        [{"name": "x", "schema": {"type": "mixed"}}],
        [{"name": f"x{n}"} for n in range(501)],
    ],
)
def test_a_bad_definition_is_refused(outputs):
    given = node("a", "open", dynamicParameters=[{"name": "taken"}], dynamicOutputs=outputs)
    assert problems(document([given])) == ["DYN3_PORT_INVALID node.a.config.dynamicOutputs"]


@rule("DYN-6")
def test_a_dynamic_port_is_hidden_wired_and_bound_like_any_other():
    outputs = [{"name": "seen"}, {"name": "unseen", "exposedByDefault": False}]
    assert step("open", dynamicOutputs=outputs).hidden == ["unseen", "shy"]
    given = document(
        [node("a", "open", dynamicOutputs=outputs), "b"],
        "a.seen -> b.in",
        "a.unseen -> b.in",
        output_ports=[
            {"name": each["name"], "node_id": "a", "port": each["name"]} for each in outputs
        ],
    )
    assert problems(given) == [
        "R7_EDGE_SOURCE_NOT_EXPOSED edge.1",
        "R10_EXPOSURE_HIDDEN_PORT schema.output.1",
    ]


@pytest.mark.rule("R10")
def test_in_a_file_a_hidden_port_that_is_bound_still_works():
    ports = [{"name": "x", "node_id": "a", "port": "shy"}]
    given = document("a", input_ports=ports, output_ports=ports)
    assert "shy" not in plan(given, repair=True).nodes[0].hidden
