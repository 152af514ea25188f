"""What an `agent` remembers in a session, and what it keeps apart."""

import pytest

from flowdrop_temporal.testing import HttpError, ScriptedModel, ToolCall
from tests.support.flows import flow
from tests.support.runs import ends

ALONE = """
    id: alone
    inputs: {say: helper.message}
    outputs: {text: helper.text}
    nodes: {helper: {type: agent, %s}}
"""


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def talk(working, model):
    """Holds a conversation, and gives what the model was sent in each call."""

    def conversation(asked):
        return [each["content"] for each in asked.messages]

    async def hold(workflow, *messages):
        for say in messages:
            await ends(await test.start(flow(workflow), {"say": say}, session="s"))
        return list(map(conversation, model.requests))

    model.follow(lambda asked: f"re {asked.said('user')[-1][:1]}")
    async with working(models=model.routes(), workflows=[flow(ALONE % "")]) as test:
        yield hold


async def test_the_items_of_a_map_do_not_hear_each_other(talk):
    each = "{inputs: {say: all.items}, nodes: {all: {type: map, workflow_id: alone}}}"
    assert sorted(await talk(each, ["a", "b"], ["c"])) == [["a"], ["b"], ["c"]]


async def test_each_use_of_a_sub_workflow_remembers_its_own_turns(talk):
    pair = """
        inputs: {say: writer.say}
        nodes: {writer: "workflow:alone", critic: "workflow:alone"}
        edges: [writer.text -> critic.say]
    """
    assert (await talk(pair, "a", "b"))[2:] == [["a", "re a", "b"], ["re a", "re r", "re b"]]


async def test_a_sub_workflow_that_is_a_tool_gets_a_task_of_its_own(talk, model):
    calls = [ToolCall("ask", {"say": "a"}), ToolCall("ask", {"say": "b"})]
    model.follow(lambda asked: calls if asked.tools and not asked.said("tool") else "Done.")
    team = """
        inputs: {say: boss.message}
        nodes: {boss: agent, ask: "workflow:alone"}
        edges: [ask.tool -> boss.tool]
    """
    assert sorted((await talk(team, "Go"))[1:3]) == [["a"], ["b"]]


async def test_what_it_remembers_begins_with_a_question(talk):
    """Gemini and many models' templates refuse a conversation that the assistant opens."""
    assert (await talk(ALONE % "max_messages: 4", *"abc"))[-1] == ["b", "re b", "c"]


async def test_a_full_memory_forgets_its_oldest_turns(talk):
    sent = await talk(ALONE % "", *(letter * 400_000 for letter in "abcd"))
    assert [text[:4] for text in sent[-1]][-3:] == ["cccc", "re c", "dddd"]


async def test_turns_that_no_longer_fit_the_model_are_left_out(talk, model):
    too_long = HttpError(400, "This model's maximum context length is 100 tokens.")
    model.follow(lambda asked: too_long if len("".join(asked.said("user"))) > 1002 else "ok")
    sent = await talk(ALONE % "", "a" * 1000, "bb", "cc")
    assert sent[-1] == ["bb", "ok", "cc"]


async def test_a_turn_that_its_history_has_too_is_sent_once(working, model):
    chat = flow("""
        nodes: {ask: chat_input, helper: agent, reply: chat_output}
        edges: [ask.message -> helper.message, ask.history -> helper.history,
                helper.text -> reply.message]
    """)
    model.say("Hello.", "Yes.")
    async with working(models=model.routes()) as test:
        for message in ("Hi", "There?"):
            await ends(await test.start(chat, message=message, session="s"))
    assert [each["content"] for each in model.requests[-1].messages] == ["Hi", "Hello.", "There?"]
