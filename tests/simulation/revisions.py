"""Random edits to a random plan, such as an author makes while its runs are open."""

from dataclasses import replace

from flowdrop_temporal.graph.plan import Contract, DeclaredInput, Loop, OutputBinding
from flowdrop_temporal.graph.workflow import Edge
from tests.simulation.graphs import KINDS, TARGET_PORTS, random_edge, random_node, structure_among

EDITS = ["set"] * 3 + ["append"] * 2 + ["insert"] * 3 + ["feed"] * 2
EDITS += ["remove", "link", "unlink", "retype", "loop"]


def revised(plan, dice, version, focus):
    """Half of the edits are about a node of `focus`, where the run stands."""
    draft = _Draft(plan, dice, version, focus)
    for edit in dice.choices(EDITS, k=dice.choice([1, 1, 2, 3])):
        getattr(draft, edit)()
    return draft.compiled()


class _Draft:
    def __init__(self, plan, dice, version, focus):
        self._plan, self._dice, self._version, self._focus = plan, dice, version, focus
        self._order = [node.id for node in plan.nodes]  # all edges but loopbacks lead forward
        self._nodes = {node.id: node for node in plan.nodes}
        self._edges = [_drawn(edge) for edge in plan.edges]

    def set(self):
        id = self._pick()
        self._nodes[id] = replace(self._nodes[id], settings={"limit": self._version})

    def append(self):
        self._join(self._pick(), self._add(len(self._order)))

    def insert(self):
        target = self._pick()
        if into := [k for k in self._edges if k.target == target and not _leads_back(k)]:
            self._edges.remove(edge := self._dice.choice(into))
            new = self._add(self._order.index(target))
            self._edges.append(Edge("", 0, edge.source, new, edge.source_handle, f"{new}-input-a"))
            self._join(new, target, edge.target_port)

    def feed(self):
        target = self._pick()
        self._join(self._add(0), target, "b")

    def remove(self):
        if len(self._order) > 1:
            self._order.remove(id := self._dice.choice(self._order))
            self._edges = [k for k in self._edges if id not in (k.source, k.target)]

    def link(self):
        source, target = sorted((self._pick(), self._pick()), key=self._order.index)
        if source != target:
            self._join(source, target)

    def unlink(self):
        if self._edges:
            self._edges.remove(self._dice.choice(self._edges))

    def retype(self):
        id = self._pick()
        self._edges = [k for k in self._edges if (k.target, k.target_port) != (id, "break")]
        self._nodes[id] = random_node(self._dice, id, self._dice.choice(["work", "wait"]), 0.5)

    def loop(self):
        head, tail = sorted((self._pick(), self._pick()), key=self._order.index)
        self._join(tail, head, "loop_back")

    def compiled(self):
        plan, structure = self._plan, structure_among(self._kinds(), self._edges)
        budgets = {loop.head: loop for loop in plan.loops}
        given = [k for k in plan.contract.inputs if k.node in self._order]
        return replace(
            plan,
            contract=Contract("random", given or [DeclaredInput("given", self._pick(), "given")]),
            nodes=[self._nodes[id] for id in structure.order],
            edges=structure.edges,
            loops=[
                replace(budgets.get(head, Loop(head, [], 2)), body=body)
                for head, body in structure.loops.items()
            ],
            outputs=[OutputBinding("last", structure.order[-1], "v")],
            version=self._version,
        )

    def _kinds(self):
        return {id: self._nodes[id].type for id in self._order}

    def _pick(self):
        near = [id for id in self._focus if id in self._order]
        return self._dice.choice(near if near and self._dice.random() < 0.5 else self._order)

    def _add(self, position):
        """A removed node's id may be used again."""
        kind = self._dice.choice(KINDS)
        id = next(id for n in range(1000) if (id := f"{kind}{n}") not in self._order)
        self._order.insert(position, id)
        self._nodes[id] = random_node(self._dice, id, kind, 0.5)
        return id

    def _join(self, source, target, port=None):
        port = port or self._dice.choice(TARGET_PORTS)
        self._edges.append(random_edge(self._dice, self._kinds(), source, target, port, 0.8))


def _drawn(edge):
    port = "break" if edge.breaks else edge.target_port
    handles = f"{edge.source}-output-{edge.source_port}", f"{edge.target}-input-{port}"
    return Edge("", 0, edge.source, edge.target, *handles)


def _leads_back(edge):
    return edge.target_port in ("loop_back", "break")
