"""Loops that are left from their head, as a `foreach` is, inside one another."""

import pytest

from tests.support.flows import flow
from tests.support.runs import ends

ORDERS = """
    inputs: {orders: order.items}
    outputs: {all: order.collected_results}
    nodes:
      order: foreach
      parts: {type: data_mapper, dynamicInputs: [o], dynamicOutputs: {id: o.id, lines: o.lines}}
      line: foreach
      tag: {type: data_mapper, dynamicInputs: [id, n], dynamicOutputs: {text: id ~ n}}
      row: {type: data_mapper, dynamicInputs: [id, tags], dynamicOutputs: {row: "[id, tags]"}}
    edges:
      - order.current_item -> parts.o
      - parts.lines -> line.items
      - parts.id -> tag.id
      - line.current_item -> tag.n
      - tag.text -> line.loop_back
      - parts.id -> row.id
      - line.collected_results -> row.tags
      - row.row -> order.loop_back
"""
BY_A_DETOUR = ORDERS.replace(
    "    edges:",
    "      slow: {type: delay, value: 0.05}\n"
    "      name: {type: data_mapper, dynamicInputs: [id], dynamicOutputs: {text: id}}\n"
    "    edges:\n"
    "      - parts -> slow\n"
    "      - slow -> name\n"
    "      - name.text -> tag.id",
).replace("parts.id -> tag.id", "parts.id -> name.id")
ORDERED = {"orders": [{"id": id, "lines": n} for id, n in (("A", [1, 2]), ("B", []), ("C", [3]))]}
ROWS = [["A", ["A1", "A2"]], ["B", []], ["C", ["C3"]]]
CUBE = """
    inputs: {cube: a.items}
    outputs: {all: a.collected_results}
    nodes:
      a: foreach
      b: foreach
      c: foreach
      sum: {type: data_mapper, dynamicInputs: [i, n], dynamicOutputs: {sum: i * 10 + n}}
    edges:
      - a.current_item -> b.items
      - b.current_item -> c.items
      - a.current_index -> sum.i
      - c.current_item -> sum.n
      - sum.sum -> c.loop_back
      - c.collected_results -> b.loop_back
      - b.collected_results -> a.loop_back
"""
PRODUCT = """
    outputs: {all: row.collected_results}
    nodes:
      row: {type: foreach, items: [a, b]}
      column: {type: foreach, items: [1, 2]}
      cell: {type: data_mapper, dynamicInputs: [r, c], dynamicOutputs: {name: r ~ c}}
    edges:
      - row -> column
      - row.current_item -> cell.r
      - column.current_item -> cell.c
      - cell.name -> column.loop_back
      - column.collected_results -> row.loop_back
"""
WHILE_IN_FOREACH = """
    max_iterations: 4
    inputs: {names: each.items}
    outputs: {all: each.collected_results}
    nodes:
      each: foreach
      count: {type: state_storage, operation: increment}
      enough: {type: if_else, matchText: 3}
      again: {type: data_mapper, dynamicInputs: [name], dynamicOutputs: {same: name}}
      done: {type: data_mapper, dynamicInputs: [name, n], dynamicOutputs: {text: name ~ n}}
    edges:
      - each.current_item -> count.key
      - count.value -> enough.data
      - enough.False -> again
      - each.current_item -> again.name
      - again -> count.loop_back
      - enough.True -> done
      - each.current_item -> done.name
      - count.value -> done.n
      - done.text -> each.loop_back
"""


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        (ORDERS, ORDERED, ROWS),
        (BY_A_DETOUR, ORDERED, ROWS),
        (CUBE, {"cube": [[[1, 2], [3]], [[4], [5, 6]]]}, [[[1, 2], [3]], [[14], [15, 16]]]),
        (PRODUCT, {}, [["a1", "a2"], ["b1", "b2"]]),
        (WHILE_IN_FOREACH, {"names": ["a", "b", "c"]}, ["a3", "b3", "c3"]),
    ],
    ids=[
        "two deep",
        "a slow value for the inner body",
        "three deep",
        "fixed lists",
        "a gateway's loop in a foreach",
    ],
)
async def test_the_inner_loop_starts_over_in_each_outer_round(
    flowdrop_test, text, inputs, expected, fast_path
):
    async with flowdrop_test(fast_path=fast_path) as test:
        result = await ends(await test.start(flow(text), inputs))
    assert (result.outputs, result.metadata.get("warnings")) == ({"all": expected}, None)
