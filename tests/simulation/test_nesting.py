"""Random nests of loops do what the same loops do in Python, in whatever order jobs end."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from zlib import crc32

from flowdrop_temporal.graph.plan import Loop
from flowdrop_temporal.jobs.outcomes import Completed, Iterating
from tests.simulation.graphs import structure_among
from tests.support.bench import Bench, edge, plan_of

OUTPUTS = {"work": ".v", "gateway": ".v", "foreach": ".collected_results", "while": "_gate.Done"}


@dataclass
class Node:
    id: str
    kind: str
    inputs: list[str]  # each `node.port`
    body: list["Node"] = field(default_factory=list)
    results: list[str] = field(default_factory=list)  # of a round
    breaks: list[str] = field(default_factory=list)  # a value on one of these leaves a `foreach`

    @property
    def output(self):
        return self.id + OUTPUTS[self.kind]


def block(dice, name, item, around, depth, *, has_gateways=True):
    """Each node reads this level, and perhaps one around it. Gives the sure values too."""
    nodes, own, sure = [], [item], [item]
    kinds = ["work", "work", *["gateway"] * has_gateways, *["foreach", "while"] * bool(depth)]
    for number in range(dice.randint(1, 4)):
        inputs = [dice.choice(own), *dice.sample(own + around, dice.randint(0, 1))]
        node = Node(f"{name}{number}", dice.choice(kinds), list(dict.fromkeys(inputs)))
        if node.kind in ("foreach", "while"):
            is_each, inner = node.kind == "foreach", f"{node.id}.current_item"
            node.body, results = block(
                dice, f"{node.id}_", inner, around + sure, depth - 1, has_gateways=is_each
            )
            node.results = results
            if is_each:  # the rest are beside it, and a gateway may keep the result from coming
                outputs = [each.output for each in node.body]
                node.results = [dice.choice(results + outputs)]
                node.breaks = dice.sample(outputs, dice.random() < 0.3)
        if node.kind != "gateway" and all(each in sure + around for each in node.inputs):
            sure.append(node.output)
        nodes.append(node)
        own.append(node.output)
    return nodes, sure


def number(*values):
    return crc32(repr(values).encode())


def value_of(node, inputs):
    """A loop's is the list of its items. A gateway's is `None` if it lets nothing through."""
    value = number(node.id, inputs)
    if node.body:
        return [value + each for each in range(value % 3 + (node.kind == "while"))]
    return None if node.kind == "gateway" and value % 2 else value


def in_python(nodes, values, calls):
    for node in nodes:
        if None in (inputs := [values.get(each) for each in node.inputs]):
            continue
        calls[node.id, repr(inputs)] += 1
        value = value_of(node, inputs)
        if node.body:
            results = []
            for item in value:
                made = in_python(node.body, values | {f"{node.id}.current_item": item}, calls)
                if None not in (result := [made.get(port) for port in node.results]):
                    results.append(result)
                if any(made.get(port) is not None for port in node.breaks):
                    break
            value = number(*results[-1]) if node.kind == "while" else [r for [r] in results]
        values[node.output] = value
    return values


def every(nodes):
    return [each for node in nodes for each in (node, *every(node.body))]


def planned(nodes):
    edges, kinds, fields = [], {"start": "work"}, {}
    for node in nodes:
        id, gate, kinds[node.id] = node.id, f"{node.id}_gate", node.kind
        edges += [f"{source} -> {id}.in{at}" for at, source in enumerate(node.inputs)]
        if node.kind == "gateway":
            fields[id] = {"branches": ["v"]}
        elif node.kind == "foreach":
            edges.append(f"{node.results[0]} -> {id}.loop_back")
            edges += [f"{source} -> {id}.break" for source in node.breaks]
        elif node.kind == "while":
            kinds[gate], fields[gate] = "gateway", {"branches": ["Again", "Done"]}
            edges += [f"{source} -> {gate}.in{at}" for at, source in enumerate(node.results)]
            edges += [f"{id}.left -> {gate}.left", f"{gate}.Again -> {id}.loop_back"]
    drawn = [replace(k, target_port="break") if k.breaks else k for k in map(edge, edges)]
    loops = structure_among(kinds, drawn).loops
    return plan_of(*edges, nodes=fields, loops=[Loop(*each) for each in loops.items()])


def outcome(node, given, calls):
    inputs = [given[port] for port in sorted(given) if port.startswith("in")]
    if not node:  # the gate of a `while`
        branch = "Again" if given["left"] else "Done"
        return Completed({branch: given["left"] or number(*inputs), "active_branches": [branch]})
    value = value_of(node, inputs)
    calls[node.id, repr(inputs)] += "loop_back" not in given
    if node.kind == "while":
        item, *left = given.get("loop_back", value)
        return Completed({"current_item": item, "left": left})
    if node.kind == "foreach":
        return Iterating(value)
    return Completed({"v": value, "active_branches": ["v"] * (value is not None)})


def in_the_engine(nodes, dice):
    run, calls = Bench(planned(every(nodes))), Counter()
    by_id = {node.id: node for node in every(nodes)}
    run.finish("start", v=0)
    while run.tasks:
        id = dice.choice(list(run.tasks))
        run.finish(id, outcome(by_id.get(id), run.tasks[id].inputs, calls))
    return calls, run.result


def test_each_node_runs_once_for_each_round_with_that_rounds_values():
    for seed in (*range(200), 19849, 29047):  # in those two, a node waits on a third loop
        dice, expected = random.Random(seed), Counter()
        nodes, _ = block(dice, "n", "start.v", [], depth=3)
        in_python(nodes, {"start.v": 0}, expected)

        calls, result = in_the_engine(nodes, dice)

        assert (result.status, result.metadata.get("warnings")) == ("completed", None), seed
        assert calls == expected, seed
