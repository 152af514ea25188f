"""How loops go on and end, with bursts and without."""

import pytest

from tests.support.flows import flow
from tests.support.runs import ends

NODES = """
outputs: {all: each.collected_results}
nodes:
  each: {type: foreach, items: ["1", "2", "{oops", "4"]}
  two: {type: if_else, matchText: "2"}
  read: json_to_data
  pair: {type: data_mapper, dynamicInputs: [n, at], dynamicOutputs: {out: n * 10 + at}}
  note: {type: chat_output, message: failed}
edges:
  - each.current_item -> two.data
  - each.current_item -> read.json
  - two.False -> read
  - read.data -> pair.n
  - each.current_index -> pair.at
  - pair.out -> each.loop_back
"""
POLL = """
nodes:
  poll: {type: state_storage, key: n, operation: increment}
  ready: {type: if_else, matchText: never}
  why: {type: data_to_json, data: {}}
edges:
  - poll.value -> ready.data
  - ready.False -> poll.loop_back
"""


async def result_of(flowdrop_test, text, status="completed", **settings):
    async with flowdrop_test(**settings) as test:
        return await ends(await test.start(flow(text)), status)


@pytest.mark.rule("SG-4", "SG-20")
@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize(
    ("more", "collected"),
    [
        (["read.error -> note"], [10, 43]),
        (["read.error -> each.break"], [10]),
        (["two.True -> each.break"], [10]),
        (["pair -> each.break"], [10]),
    ],
)
async def test_a_foreach_goes_on_until_a_break(flowdrop_test, more, collected, fast_path):
    text = NODES + "".join(f"  - {edge}\n" for edge in more)
    result = await result_of(flowdrop_test, text, fast_path=fast_path)
    assert (result.outputs, result.metadata.get("warnings")) == ({"all": collected}, None)


@pytest.mark.parametrize("fast_path", [True, False])
async def test_a_break_also_ends_the_inner_loop_that_it_comes_out_of(flowdrop_test, fast_path):
    text = """
    outputs: {all: rows.collected_results}
    nodes:
      rows: {type: foreach, items: [["1"], ["2", "{oops", "3"], ["4"]]}
      cells: foreach
      read: json_to_data
    edges:
      - rows.current_item -> cells.items
      - cells.current_item -> read.json
      - read.data -> cells.loop_back
      - read.error -> rows.break
      - cells.collected_results -> rows.loop_back
    """
    result = await result_of(flowdrop_test, text, fast_path=fast_path)
    assert result.outputs == {"all": [[1], [2]]}


@pytest.mark.parametrize("more", ["", ", each -> say"])
async def test_a_foreach_with_no_loopback_still_gives_each_item(flowdrop_test, more):
    nodes = "{each: {type: foreach, items: [a, b]}, say: chat_output, end: chat_output}"
    edges = (
        f"[each.current_item -> say.message, each -> end, each.total_count -> end.message{more}]"
    )
    result = await result_of(flowdrop_test, f"nodes: {nodes}\nedges: {edges}")
    assert result.replies == ["a", "b", 2]


async def test_a_long_list_whose_items_feed_no_node_takes_no_rounds(flowdrop_test):
    text = """
    nodes:
      all: {type: range, end: 100000}
      each: foreach
      wanted: {type: if_else, data: a, matchText: b}
      say: chat_output
    edges: [all.items -> each.items, each.current_item -> say.message, wanted.True -> say]
    """
    result = await result_of(flowdrop_test, text)
    assert [key for key in result.results if key.startswith("each")] == ["each", "each:1"]


@pytest.mark.rule("SG-7")
@pytest.mark.parametrize(
    ("more", "status", "handled"),
    [
        ("", "failed", False),
        ("  - poll.error -> why.data", "completed", True),
        ("  - poll.error -> why.data\n  - why -> poll.loop_back", "failed", True),
    ],
)
async def test_a_head_fails_at_the_default_budget(flowdrop_test, more, status, handled):
    result = await result_of(flowdrop_test, POLL + more, status)
    assert result.results["poll:99"]["value"] == 100
    assert ("max_iterations_exceeded" in result.results["why"]["json"]) == handled
    if status == "failed":
        error = result.metadata["error"]
        assert (error["code"], error["node_id"]) == ("max_iterations_exceeded", "poll")
