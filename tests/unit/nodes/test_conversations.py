"""The nodes that make messages and order them, and the repair of tool pairing."""

import random

import pytest

from flowdrop_temporal.nodes.conversations import declared_ids, placeholder, repair, repaired
from tests.support.jobs import Job
from tests.support.messages import asks, result, said


@pytest.mark.rule("MEM-4")
async def test_lists_and_single_messages_are_joined_in_the_order_of_the_ports():
    ports = [{"name": name, "dataType": "messages"} for name in ("z", "unwired", "empty", "a")]
    job = Job("message_assemble", dynamicInputs=ports)
    outputs = await job.outputs(a=[said("2"), said("3")], empty={}, z=said("1"))
    assert outputs == {"messages": [said("1"), said("2"), said("3")]}
    assert "z must be a message" in await job.error(z="hello")


@pytest.mark.rule("MEM-5")
async def test_a_conversation_is_normalized():
    entries = [
        result("orphan"),
        {"role": "User", "content": {"order": 7}, "timestamp": 1},
        "no message",
        {"content": "no role"},
        asks("a", "b"),
        said("Be brief.", "system"),
        result("b"),
        result("b", "again"),
        asks("a", "c"),
        result("c"),
        asks("c"),
    ]
    outputs = await Job("conversation_normalize", shown=["dropped"]).outputs(messages=entries)
    assert outputs["messages"] == [
        said("Be brief.", "system"),
        said('{"order":7}'),
        *(asks("a", "b"), placeholder("a"), result("b")),
        *(asks("c"), result("c")),
    ]
    assert outputs["dropped"] == 5


@pytest.mark.rule("MEM-11")
def test_a_call_is_read_in_a_providers_spelling():
    call = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    turn = {"role": "assistant", "content": None, "tool_calls": [call]}
    assert repaired([turn, result("a")]) == [asks("a"), result("a")]


@pytest.mark.rule("MEM-5")
def test_any_conversation_is_paired_by_one_repair():
    rng = random.Random(1)
    for _ in range(300):
        kinds = [asks(*rng.choices("abcd", k=2)) for _ in range(3)]
        kinds += [said("hi"), placeholder("a"), *map(result, "abcde")]
        once = repair(rng.choices(kinds, k=rng.randrange(12))).messages
        assert (repair(once).messages, repair(once).dropped) == (once, 0)
        owed = []
        for message in once:
            assert message.get("tool_call_id") == (owed.pop(0) if owed else None)
            owed += declared_ids(message)
        assert not owed


@pytest.mark.rule("MEM-16")
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"text": 0, "role": "boss", "tool_call_id": "a"}, said("0")),
        ({"text": [1], "role": "assistant"}, said("[1]", "assistant")),
        ({"text": "done", "role": "tool", "tool_call_id": " a "}, result("a")),
        ({"text": "", "role": "tool", "tool_call_id": "a"}, {}),
    ],
)
async def test_text_becomes_a_message(inputs, message):
    outputs = await Job("message_from_text").outputs(**inputs)
    assert outputs == {"messages": [message] if message else [], "message": message}


async def test_each_declined_call_gets_a_refusal():
    job = Job("decline_synthesize", decline_message="No.")
    outputs = await job.outputs(tool_calls=asks("a", "b")["tool_calls"])
    assert outputs == {
        "messages": [result("a", "No."), result("b", "No.")],
        "synthesized_any": True,
    }
    assert await job.outputs(tool_calls={}) == {"messages": [], "synthesized_any": False}
