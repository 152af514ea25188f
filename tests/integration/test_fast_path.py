"""Jobs in one burst share a process, and must behave as if JSON had travelled between them."""

import time
from enum import StrEnum
from typing import Any

import pytest
from temporalio import activity

from flowdrop_temporal import Context, node
from tests.support.flows import flow
from tests.support.runs import ends

pytestmark = pytest.mark.parametrize("fast_path", [True, False])


class Colour(StrEnum):
    RED = "red"


@node(pure=True)
async def grow(items: Any) -> dict:
    items.append("more")
    return {"items": items}


@node(pure=True)
async def paint() -> dict:
    return {"colour": Colour.RED}


@pytest.fixture
def results(working, fast_path):
    async def run(text, *nodes):
        async with working(nodes=nodes, fast_path=fast_path) as test:
            for _ in range(2):  # a node's first job is slow, and would end its burst
                result = await ends(await test.start(flow(text)))
            return result.results

    return run


@pytest.mark.rule("DATA-1")
async def test_a_node_that_changes_its_input_changes_no_other_nodes_value(results):
    text = """
    nodes: {first: {type: grow, items: []}, left: grow, right: grow}
    edges: [first.items -> left.items, first.items -> right.items]
    """
    lengths = {id: len(made["items"]) for id, made in (await results(text, grow)).items()}
    assert lengths == {"first": 1, "left": 2, "right": 2}


async def test_an_output_that_its_node_changes_later_stays_as_it_was(results):
    kept = []

    @node(pure=True)
    async def remember(word: str) -> dict:
        kept[:] = [word]
        return {"words": kept}

    text = """
    nodes: {a: {type: remember, word: one}, b: {type: remember, word: two}}
    edges: [a -> b]
    """
    assert await results(text, remember) == {"a": {"words": ["one"]}, "b": {"words": ["two"]}}


async def test_an_enum_arrives_as_its_plain_value(results):
    text = """
    nodes: {a: paint, b: {type: switch_gateway, branches: [red, default]}}
    edges: [a.colour -> b.expression]
    """
    assert (await results(text, paint))["b"] == {"active_branches": ["red"]}


async def test_a_node_is_in_no_burst_unless_it_says_that_it_is_pure(working, fast_path):
    ran_in = {}

    def report(context: Context) -> None:
        ran_in[context.node_id] = activity.info().activity_type

    nodes = [node(id="own")(report), node(id="declared", pure=True)(report)]
    text = "{nodes: {a: declared, b: own, c: declared}, edges: [a -> b, b -> c]}"
    async with working(nodes=nodes, fast_path=fast_path) as test:
        await ends(await test.start(flow(text)))
    pure = "flowdrop.burst" if fast_path else "flowdrop.job"
    assert ran_in == {"a": pure, "b": "flowdrop.job", "c": pure}


async def test_a_plain_function_that_overruns_its_timeout_fails(working, fast_path):
    @node(pure=True, timeout=0.01)
    def slow() -> None:
        time.sleep(0.2)

    text = "{nodes: {a: slow, b: text_input}, edges: [a -> b]}"
    async with working(nodes=[slow], fast_path=fast_path) as test:
        result = await ends(await test.start(flow(text)), "failed")
    assert result.metadata["error"]["code"] == "timeout"
