"""`chat`, at a real terminal and through pipes."""

import json
import re
import shlex
import threading

from flowdrop_temporal.testing import ToolCall
from tests.commands.test_embedded import is_up
from tests.commands.test_terminal import DISARMED, HOSTILE, is_harmless
from tests.support.chats import CHILD, PARENT
from tests.support.flows import flow
from tests.support.runs import PATIENCE, ends, eventually
from tests.support.terminal import at_terminal

DESK = """
    inputs: {question: helper.message}
    outputs: {answer: helper.text}
    nodes:
      helper: agent
      shout: {type: text_processor, operation: uppercase, requiresConfirmation: require}
    edges: [shout.tool -> helper.tool]
"""
ASKS = """
    nodes:
      ask: chat_input
      echo: chat_output
      sure: {type: confirmation, message: "Ship it?"}
      done: {type: chat_output, message: Shipped}
      fail: {type: json_to_data, json: "{"}
    edges: [ask.message -> echo.message, echo -> sure, sure.True -> done, sure.False -> fail]
"""


async def test_an_agent_streams_and_is_left_at_its_gate_with_the_commands_own_server(
    cli, write, scripted_model
):
    seen = threading.Event()

    def pieces():
        yield "Hello \x1b]0;title\x07\n[yes or no] > "
        seen.wait(PATIENCE)
        yield "Ann."

    cli.env |= {"TEMPORAL_ADDRESS": None, "FLOWDROP_MODELS": json.dumps(scripted_model.routes())}
    scripted_model.say(pieces(), ToolCall("shout", {"text": "hi"}), "It said HI.", "Bye.")
    async with at_terminal(cli, "chat", write(DESK)) as terminal:
        await terminal.shows("\n> ")
        terminal.type("I am Ann\n")
        await terminal.shows(r"  \| Hello \\u001b]0;title\\u0007\n  \| \[yes or no\] >")
        seen.set()
        await terminal.shows(r"Ann\.\n> ")
        terminal.type("Shout\n")
        await terminal.shows(r'Allow shout to run\?\n  with {"text": "hi"}\n\[yes or no\] > ')
        terminal.type("\x03")
        carry_on = (await terminal.shows(r"To carry on: flowdrop-temporal (.*)\n"))[1]
        assert await terminal.process.wait() == 130
    assert terminal.text.count("Hello") == 1 and b"\x07" not in terminal.raw
    await eventually(lambda: not is_up(cli))

    done = await cli(*shlex.split(carry_on), typed="yes\nThanks\n")
    assert done.out == "It said HI.\nBye.\n"
    assert "> I am Ann\n  | Hello" in done.err and "> Shout\n" in done.err
    last = scripted_model.requests[-1]
    assert last.said("user") == ["I am Ann", "Shout", "Thanks"] and "HI" in last.said("tool")[0]
    assert len(scripted_model.requests) == 4
    await eventually(lambda: not is_up(cli))


async def test_piped_lines_are_messages_and_answers_and_their_end_leaves_a_question_open(
    cli, write
):
    words = ("chat", write(ASKS), "--session", "my orders")
    left = await cli(*words, typed=f"\ufeffone\r\n\r\nyes\r\n{HOSTILE.splitlines()[0]}")
    assert left.out == f"one\nShipped\n{DISARMED}\n" and is_harmless(left.err)
    assert left.err.endswith("To carry on: flowdrop-temporal chat flow.yml --session 'my orders'\n")

    done = await cli(*words, typed="no\nthree\nyes\n", status=1)
    assert done.out == f"{DISARMED}\nthree\nShipped\n" and is_harmless(done.err)
    assert "Ship it?\n[yes or no] > no\nThe turn failed at fail: " in done.err


async def test_sub_workflows_and_the_items_of_a_map_ask_in_place(cli, write):
    write(CHILD, "flows/child.yml")
    done = await cli("chat", write(PARENT), "--workflows", "flows", typed="Go\ny\ny\ny\n")
    assert re.findall(r"(\w+)\n\[yes or no\] > y", done.err) == ["first", "second", "third"]
    assert "still open" not in done.err


async def test_what_no_message_could_mend_is_refused_before_the_first(cli, write, test):
    await ends(await test.start(flow("nodes: {a: step}"), session="theirs", by="someone else"))
    assert "no such session" in await cli.refuses("chat", write(ASKS), "--session", "theirs")
    assert "'tone' is not an input" in await cli.refuses("chat", write(ASKS), "-i", "tone=dry")
