"""Whatever a document holds, it is compiled or refused. The largest ones compile too."""

import copy
import json
import random
from collections import Counter

import pytest
import yaml

from flowdrop_temporal import load_workflow, parse_workflow
from flowdrop_temporal.core import values
from flowdrop_temporal.core.errors import FlowDropError
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.mermaid import mermaid
from tests.unit.graph.documents import catalogue, document, node, plan, shown

ROUNDS = 1500

SHORT = yaml.safe_load("""
id: test
max_iterations: 3
on_failure: child
inputs: {items: {to: each.items, type: array, required: true}}
outputs: {all: each.collected_results}
nodes:
  each: {type: foreach, maxIterations: 2}
  sum: {type: data_mapper, engine: twig, dynamicInputs: [n], dynamicOutputs: {m: "{{ n }}"}}
  test: {type: switch_gateway, branches: {A: 1, B: 2}, requiresConfirmation: require}
  call: {type: workflow_executor, workflow_id: child, maxRetries: 1, onFailure: hold}
  sub: workflow:child
  shape: {type: data_shaper, mapping: {a: {_source: b, _each: {c: d}}}}
  ours: {type: ours, in: 1}
  stubbed: {type: orphan, branches: [A], maxRetries: 1}
  open:
    type: open
    dynamicParameters:
      - {name: x, configurable: true, schema: {type: object, properties: {a: {$ref: "#"}}}}
    x: {a: {}}
edges:
  - each.current_item -> sum.n
  - sum.m -> test.expression
  - test.A -> call
  - call.error -> sub.x
  - stubbed.A -> ours.in
  - sub -> each.loop_back
""")
STANDARD = parse_workflow(SHORT).document | {
    "parameter_schema": {"required": ["items"], "properties": {"items": {"items": {}}}}
}
CHILD = document("a", id="child", input_ports=[{"name": "x", "node_id": "a", "port": "in"}])
SITE = {
    "id": "ours",
    "executor_plugin": "test:step",
    "parameters": {"in": {"connectable": True, "configurable": True, "default": 1}},
    "outputs": {"out": {"exposed": True}},
    "confirmation": {"policy": "ask", "author_controls": ["waive"], "dynamic_controls": {"a": 1}},
    "reserved_port_exposure": {"error": True},
}
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    10**400,
    "",
    " ",
    ".",
    "->",
    "\ud800",
    "workflow:",
    [],
    {},
    [[]],
    [{}],
]


def places(value):
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutated(original, dice):
    result = copy.deepcopy(original)
    for _ in range(dice.randint(1, 3)):
        found = list(places(result))
        (holder, key), (donor, name) = dice.choice(found), dice.choice(found)
        if (roll := dice.random()) < 0.15:
            del holder[key]
        elif roll < 0.3 and isinstance(holder, dict):
            holder[str(name)] = holder.pop(key)
        else:
            holder[key] = copy.deepcopy(donor[name] if roll < 0.6 else dice.choice(ODD))
    return result


@pytest.mark.parametrize(
    ("original", "repair"),
    [(SHORT, True), (STANDARD, True), (STANDARD, False)],
    ids=["short form", "file", "request"],
)
def test_a_mutated_document_is_compiled_or_refused(original, repair, size):
    outcomes = Counter()
    for seed in range(size(ROUNDS // 3, small=100)):
        dice = random.Random(seed)
        parts = [original, CHILD, SITE]
        [at] = dice.choices(range(3), (8, 1, 1))
        parts[at] = mutated(parts[at], dice)
        try:
            workflow, child = (parse_workflow(each, repair=repair) for each in parts[:2])
            mermaid(workflow)
            compiled = compile_workflow(
                workflow, catalogue(parts[2]), workflows={"child": child}, stubs={"stubbed": {}}
            )
        except FlowDropError as error:
            outcomes[error.code] += 1
        else:
            Topology(compiled)
            outcomes["compiled" if values.dumps(compiled) else "empty"] += 1
    assert outcomes.keys() == {"compiled", "MALFORMED", "WORKFLOW_INVALID"}


def test_a_file_with_damaged_bytes_is_read_or_refused(tmp_path):
    outcomes = Counter()
    texts = {"a.yml": yaml.safe_dump(SHORT), "a.json": json.dumps(STANDARD)}
    for seed in range(ROUNDS // 5):
        dice = random.Random(seed)
        name, text = dice.choice(list(texts.items()))
        content, at = text.encode(), dice.randrange(len(text))
        noise = bytes(dice.choices(b"\0\t\n \"'!&*-:?[]{}<>|%#\\\xff", k=dice.randint(0, 3)))
        (tmp_path / name).write_bytes(content[:at] + noise + content[at + dice.randint(0, 9) :])
        try:
            outcomes[type(load_workflow(tmp_path / name)).__name__] += 1
        except FlowDropError as error:
            outcomes[error.code] += 1
    assert outcomes.keys() == {"Workflow", "MALFORMED"}


@pytest.mark.rule("R5.a", "R5.b", "SG-18")
@pytest.mark.parametrize(
    ("loopbacks", "loops"),
    [
        ([(499 - n, n) for n in range(1, 250)], 249),
        ([(n + 1, n) for n in range(1, 499, 2)], 249),
        ([(n + 1, n) for n in range(1, 499)], 1),
    ],
    ids=["nested", "one after another", "overlapping"],
)
def test_the_largest_workflow_compiles_with_hundreds_of_loops(loopbacks, loops):
    nodes = [node(str(n), ports=shown("inputs", "loop_back")) for n in range(500)]
    edges = [
        *(f"{tail}.out -> {head}.loop_back" for tail, head in loopbacks),
        *(f"{n}.out -> {n + 1}.in" for n in range(499)),
        *(f"{n}.trigger -> {n + 1}.trigger" for n in range(499)),
    ][:1000]
    compiled = plan(document(nodes, *edges))
    assert (len(compiled.nodes), len(compiled.edges), len(compiled.loops)) == (500, 1000, loops)
