"""Random plans. Their loops are found and merged by the code that does so for real workflows."""

from flowdrop_temporal.graph.instances import NodeInstance
from flowdrop_temporal.graph.node_type import NodeType
from flowdrop_temporal.graph.plan import (
    Contract,
    DeclaredInput,
    Loop,
    OutputBinding,
    Plan,
    PlanNode,
)
from flowdrop_temporal.graph.structure import structure_of
from flowdrop_temporal.graph.workflow import Edge, GraphNode, Workflow

KINDS = ["work"] * 5 + ["gateway"] * 2 + ["foreach"] * 2 + ["wait"] * 2
SOURCE_PORTS = {
    "work": ["v", "v", "trigger", "error", "output"],
    "wait": ["v", "v", "trigger", "error"],
    "gateway": ["Yes", "No", "v"],
    "foreach": ["current_item", "collected_results", "trigger", "loop_active", "error", "output"],
}
TARGET_PORTS = ["a", "a", "b", "trigger"]
INTERNAL_PORTS = ["__data__", "__state__", "__launch__", "__iterator__", "__current_item__"]


def random_plan(dice):
    """A node's kind is its `type`, and the start of its id."""
    kinds = dice.choices(KINDS, k=dice.randint(2, 12))
    nodes = {f"{kind}{number}": kind for number, kind in enumerate(kinds)}
    forward = _forward_edges(dice, nodes)
    usual = dice.choice([0, 0.6, 0.9])
    edges = [
        random_edge(dice, nodes, source, target, port, usual)
        for source, target, port in forward + _loopbacks(dice, nodes, forward)
    ]
    structure = structure_among(nodes, edges)
    purity = dice.choice([0.2, 0.7, 1, 1])
    return Plan(
        "random",
        "Random",
        Contract("random", [DeclaredInput("given", dice.choice(structure.order), "given")]),
        [random_node(dice, id, nodes[id], purity) for id in structure.order],
        structure.edges,
        [
            Loop(head, body, dice.randint(1, 4), dice.random() < 0.1)
            for head, body in structure.loops.items()
        ],
        [OutputBinding("last", structure.order[-1], "v")],
    )


def structure_among(kinds, edges):
    instances = {
        id: NodeInstance(
            GraphNode(id, 0, kind, None, id, {}),
            NodeType(id=kind, executor=kind, role="iterator" if kind == "foreach" else None),
        )
        for id, kind in kinds.items()
    }
    return structure_of(Workflow("random", "Random", edges=edges, origin="short_form"), instances)


def _forward_edges(dice, nodes):
    ids, edges = list(nodes), []
    for position, target in enumerate(ids[1:], 1):
        ports = ["items", "item_result", "trigger"] if nodes[target] == "foreach" else TARGET_PORTS
        for _ in range(dice.choice([0, 1, 1, 1, 1, 1, 2, 2, 3])):
            source = ids[position - 1] if dice.random() < 0.5 else dice.choice(ids[:position])
            edges.append((source, target, dice.choice(ports)))
    return edges


def _loopbacks(dice, nodes, forward):
    """Heads and tails are drawn freely, so loops nest, overlap, or close no cycle at all."""
    heads = [id for id, kind in nodes.items() if kind == "foreach" and dice.random() < 0.9]
    heads += dice.choices(list(nodes), k=dice.choice([0, 0, 1, 1, 2, 3]))
    edges = []
    for head in heads:
        below = [head]
        for source, target, _ in forward:  # in the order of their targets
            if source in below:
                below.append(target)
        tails = list(nodes) if dice.random() < 0.05 else below[1:] or below
        edges += [(tail, head, "loop_back") for tail in dice.choices(tails, k=dice.randint(1, 2))]
        if nodes[head] == "foreach" and dice.random() < 0.2:
            edges.append((dice.choice(tails), head, "break"))
    return edges


def random_edge(dice, nodes, source, target, target_port, usual):
    """The more edges leave by their node's first port, the further a run gets."""
    ports = SOURCE_PORTS[nodes[source]]
    source_port = ports[0] if dice.random() < usual else dice.choice(ports)
    handles = f"{source}-output-{source_port}", f"{target}-input-{target_port}"
    return Edge("", 0, source, target, *handles)


def random_node(dice, id, kind, purity):
    gated = dice.random() < 0.05
    return PlanNode(
        id,
        id,
        kind,
        "simulation",
        ports=[dice.choice(INTERNAL_PORTS)] if dice.random() < 0.25 else [],
        branches=["Yes", "No"] if kind == "gateway" else [],
        unified_output=dice.random() < 0.5,
        reply=dice.random() < 0.2,
        pure=kind != "wait" and not gated and dice.random() < purity,
        gate="ask" if gated else "skip",
        max_retries=dice.choice([0, 1, 3]),
        retry_backoff=dice.choice([0, 2.5]),
        hold=dice.random() < 0.3,
    )
