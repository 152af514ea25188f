"""Where the console draws the nodes of a workflow that has no positions."""

import random
from itertools import pairwise

import pytest

from flowdrop_temporal.api.console.drawing import drawing_of
from flowdrop_temporal.api.console.layout import grid
from tests.support.flows import plan_of


def chain(length):
    nodes = [str(each) for each in range(length)]
    return nodes, list(pairwise(nodes))


def test_a_node_is_right_of_its_sources_and_level_with_the_highest():
    edges = [("a", "b"), ("a", "c"), ("c", "d"), ("b", "e"), ("d", "e")]
    assert grid("abcde", edges) == {"a": (0, 0), "b": (1, 0), "c": (1, 1), "d": (2, 1), "e": (3, 0)}


@pytest.mark.parametrize(("length", "size"), [(12, (12, 1)), (13, (5, 3)), (500, (22, 23))])
def test_a_long_chain_is_wrapped_and_reads_like_text(length, size):
    nodes, edges = chain(length)
    cells = grid(nodes, edges)
    assert tuple(max(axis) + 1 for axis in zip(*cells.values(), strict=True)) == size
    assert sorted(nodes, key=lambda node: cells[node][::-1]) == nodes


@pytest.mark.parametrize("seed", range(50))
def test_no_two_nodes_share_a_cell(seed):
    chance = random.Random(seed)
    nodes, _ = chain(chance.randrange(120))
    edges = [(chance.choice(nodes[max(0, at - 3) : at]), nodes[at]) for at in range(1, len(nodes))]
    if seed % 10 == 0:
        edges += [(target, source) for source, target in edges[:1]]  # a cycle
    assert len(set(grid(nodes, edges).values())) == len(nodes)


def test_tools_hang_below_what_takes_them_and_an_agents_parts_are_not_drawn():
    tools = [f"tool{number}" for number in range(8)]
    plan = plan_of(f"""
        nodes: {{ask: text_input, desk: agent, expert: agent, box: toolbox,
                 {", ".join(f"{tool}: json_to_data" for tool in tools)}}}
        edges: [ask.text -> desk.message, expert.tool -> box.tool, box.tool -> desk.tool,
                {", ".join(f"{tool}.tool -> expert.tool" for tool in tools)}]
    """)
    nodes, edges = drawing_of(plan, None)
    at = {node["id"]: (node["x"], node["y"]) for node in nodes}
    assert at.keys() == {"ask", "desk", "expert", *tools}
    assert len(set(at.values())) == len(at)
    assert at["desk"][0] == at["expert"][0] == at["tool0"][0]
    assert at["desk"][1] < at["expert"][1] < at["tool0"][1] < at["tool7"][1]
    offers = {(edge["source"], edge["target"]) for edge in edges if edge.get("is_tool")}
    assert offers == {("expert", "desk"), *((tool, "expert") for tool in tools)}
