"""What a model asks for, as calls of nodes, and their results as messages."""

import pytest

from flowdrop_temporal.graph.plan import Tool
from flowdrop_temporal.jobs.outcomes import CallResult, Failed
from flowdrop_temporal.nodes.tool_calls import Batch

rule = pytest.mark.rule

TYPES = {"text": "string", "rows": "array", "map": "object", "count": "integer"}
SCHEMA = {"type": "object", "properties": {name: {"type": type} for name, type in TYPES.items()}}
TOOLS = [Tool("t", "node", parameters=SCHEMA)]


def call(args, id="a", name="t"):
    return {"name": name, "args": args, "tool_call_id": id}


@rule("RT-TOOL-8")
@pytest.mark.parametrize(
    ("args", "inputs"),
    [
        ({"rows": "[1]", "map": '{"a": 1}'}, {"rows": [1], "map": {"a": 1}}),
        ({"text": "[1]"}, {"text": "[1]"}),
        ({"text": "a &amp;amp; b&#39;s &#x41;"}, {"text": "a & b's A"}),
        ({"map": {"&lt;": ["&lt;"]}}, {"map": {"&lt;": ["<"]}}),
        ({"text": "?a=1&copy=2&nothing;"}, {"text": "?a=1&copy=2&nothing;"}),
        ({"count": None, "url": "elsewhere", "input": {"url": "x"}}, {}),
        ('{"count": 1}', {"count": 1}),
        ("", {}),
    ],
)
def test_arguments_are_repaired_and_closed_ones_dropped(args, inputs):
    assert [each.inputs for each in Batch([call(args)], TOOLS).calls] == [inputs]


@rule("RT-TOOL-8", "RT-TOOL-10")
@pytest.mark.parametrize(
    ("asked", "told"),
    [
        (call({}, name="other"), '"other" is not an available tool. There are: t.'),
        (call('{"text": '), "its arguments are not JSON"),
        (call([1]), "must be a JSON object"),
        (call({"rows": '{"a": 1}'}), "at rows must be of type array, not string"),
    ],
)
def test_a_mistake_goes_back_as_an_error_and_calls_nothing(asked, told):
    batch = Batch([asked, "no call", {"name": " "}, {"name": ["t"]}], TOOLS)
    [answer] = batch.answers([])
    assert (batch.calls, answer.is_ok) == ([], False)
    assert answer.content.startswith("Error: ") and told in answer.content


@rule("RT-TOOL-9")
def test_only_the_same_id_with_the_same_arguments_is_a_repeat():
    one, two = {"count": 1}, {"count": 2}
    asked = [call(one), call(one), call(two), call(one, "b"), call(one, ""), call(one, "")]
    batch = Batch(asked, TOOLS)
    results = [CallResult(each.id, {"result": n}) for n, each in enumerate(batch.calls)]
    assert [each.key is None for each in batch.calls] == [False, False, False, True, True]
    assert [each.content for each in batch.answers(results[::-1])] == list("001234")


@rule("RT-TOOL-1", "RT-TOOL-2", "RT-TOOL-3")
@pytest.mark.parametrize(
    ("result", "content", "artifacts"),
    [
        ({"outputs": {"result": "plain"}}, "plain", []),
        ({"outputs": {"result": {"é": 1}}}, '{"é":1}', []),
        ({"error": Failed("it broke", "x")}, "Error: it broke", []),
        (
            {
                "outputs": {
                    "n": 1,
                    "artifacts": [{"type": "c", "payload": {}, "tool_call_id": 0}, 7],
                }
            },
            '{"n":1}',
            [{"type": "c", "payload": {}, "tool_call_id": "a"}],
        ),
    ],
)
def test_the_model_reads_a_result_without_its_artifacts(result, content, artifacts):
    [answer] = Batch([call({})], TOOLS).answers([CallResult("a", **result)])
    assert answer.message == {"role": "tool", "tool_call_id": "a", "content": content}
    assert answer.artifacts == artifacts


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"type": "string"}, "<p>a &lt; b</p>"), ({"type": "array", "items": [{}, {}]}, [1, 2])],
)
def test_a_servers_tool_gets_its_text_as_written_and_may_have_an_older_schema(schema, value):
    tool = Tool("t", "node", parameters={"properties": {"it": schema}}, supplied_as="t.1")
    [made] = Batch([call({"it": value})], [tool]).calls
    assert made.inputs == {"name": "t.1", "arguments": {"it": value}}


@pytest.mark.parametrize(
    "asked",
    [
        {"id": "a", "function": {"name": "t", "arguments": '{"count": 1}'}},
        {"id": "a", "name": "t", "arguments": {"count": 1}},
        {"id": "a", "name": "t", "input": {"count": 1}},
    ],
)
def test_a_call_in_a_providers_spelling_keeps_its_arguments(asked):
    assert [(each.id, each.inputs) for each in Batch([asked], TOOLS).calls] == [("a", {"count": 1})]
