"""How the console tells model calls as a conversation, whatever each call was given again."""

from flowdrop_temporal.api.console.conversation import Outline, model_calls
from flowdrop_temporal.client.records import JobRecord
from flowdrop_temporal.engine.state import Job
from tests.support.flows import plan_of

PLAN = plan_of("""
    nodes:
      {think: reason, act: tool_invoke, other: reason, other_act: tool_invoke, parse: json_to_data,
       chat: {type: flowdrop_ai_provider_chat, message: Hi}}
    edges: [think.tool_calls -> act.tool_calls, other.tool_calls -> other_act.tool_calls,
            parse.tool -> act.tool, parse.tool -> other_act.tool]
""")
NODES = {node.id: node for node in PLAN.nodes}


def record(id, node, status="completed", **fields):
    return JobRecord.of(Job(str(id), node, 1, status, started=1, **fields), NODES[node], "run")


def user(text):
    return {"role": "user", "content": text}


def said(text, *ids):
    calls = [{"name": "parse", "args": {}, "tool_call_id": id} for id in ids]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def told(*calls):
    """`calls` has what each call was given and what it said, which is nothing if it failed."""
    jobs = [
        record(
            id,
            "think",
            "completed" if reply else "failed",
            inputs={"messages": given},
            outputs=reply and {"text": reply["content"], "tool_calls": reply["tool_calls"]},
        )
        for id, (given, reply) in enumerate(calls)
    ]
    return [
        ([each["content"] for each in call["messages"]], [use["result"] for use in call["tools"]])
        for call in model_calls(NODES["think"], jobs, {})
    ]


def test_a_buffer_that_forgets_its_oldest_messages_repeats_none():
    first, second = said("", "a"), said("", "b")
    assert told(
        ([user("one"), user("two")], first),
        ([user("two"), first, result("a", "A")], second),
        ([second, result("b", "B"), user("three")], said("Done")),
    ) == [(["one", "two"], ["A"]), ([], ["B"]), (["three"], [])]


def test_a_call_that_is_made_again_after_a_failure_is_told_nothing_new():
    asked = [user("one")]
    assert told((asked, None), (asked, said("Done"))) == [(["one"], []), ([], [])]


def test_each_of_unrelated_calls_shows_its_own_question_even_if_it_is_the_same():
    questions = ["one", "two", "two"]
    calls = [([user("Rules"), user(text)], said("Yes")) for text in questions]
    assert [new for new, _ in told(*calls)] == [["Rules", "one"], ["two"], ["two"]]


def test_messages_that_are_no_list_and_a_chats_own_message():
    assert told(("{oops", None), (user("one"), said("Yes"))) == [([], []), (["one"], [])]
    [call] = model_calls(NODES["chat"], [record(1, "chat", outputs={"response": "Hello"})], {})
    assert (call["messages"], call["text"]) == ([user("Hi")], "Hello")


def test_two_loops_side_by_side_keep_their_own_tool_calls():
    jobs = [record(id, node) for id, node in enumerate(["think", "other", "act", "other_act"])]
    jobs += [record(4, "parse", parent="2"), record(5, "parse", parent="3")]
    outline = Outline(PLAN, jobs)
    assert outline.tool_jobs == {"0": ["4"], "1": ["5"]}
    assert [outline.around(id)[0] for id in ("4", "2", "5", "")] == [["0"], ["0"], ["1"], ["1"]]
