"""At a real terminal; and what users' text can and cannot do to one."""

import asyncio
import json
import re
import shlex

from tests.support.flows import flow
from tests.support.processes import Cli
from tests.support.runs import ends, eventually
from tests.support.terminal import HIDE_CURSOR, SHOW_CURSOR, at_terminal

HOSTILE = "[bold]:smile:[/x] \x1b]0;title\x07 \x9b2J \u202e\r\nforged"
DISARMED = r"[bold]:smile:[/x] \u001b]0;title\u0007 \u009b2J \u202e"


def is_harmless(text):
    return not re.search("[\x07\x1b\x9b\u202e\r]", text)


async def test_questions_are_asked_between_live_progress_and_ctrl_c_leaves_the_run(
    cli, write, remote, flowdrop, queue
):
    remote.hold("/slow")
    file = write(f"""
        outputs: {{size: size.selected, last: last.confirmed}}
        nodes:
          size: {{type: choice_input, message: "Size?", options: [small, large], expires_in: 600}}
          slow: {{type: http_request, label: {json.dumps(HOSTILE)}, url: "{remote.url}/slow"}}
          last: {{type: confirmation, message: "Last?"}}
        edges: [size -> slow, slow -> last]
    """)
    async with at_terminal(cli, "run", file, "--id", queue) as terminal:
        await terminal.shows(r"Size\?\n  1. small\n  2. large\n> ")
        prompt = await eventually(lambda: flowdrop.pending_interrupt(queue))
        await cli("extend", prompt["id"], "1h")  # which must not take the question away
        terminal.type("medium\n")
        await terminal.shows(r"The answer .*\n> ")
        terminal.type("2\n")
        await terminal.shows(r"✓ +size +completed *\n(?s:.*?)running")
        (await remote.call("/slow")).reply()
        await terminal.shows(r"Last\?\n\[yes or no\] > ")
        terminal.type("\x03")
        carry_on = (await terminal.shows(r"To carry on: flowdrop-temporal (.*)\n"))[1]
        assert await terminal.process.wait() == 130

    assert terminal.raw.rfind(SHOW_CURSOR.encode()) > terminal.raw.rfind(HIDE_CURSOR.encode()) > 0
    assert "[bold]:smile:[/x]" in terminal.text and is_harmless(terminal.text)
    done = await cli(*shlex.split(carry_on), typed="n\n")
    assert done.out == "size: large\nlast: false\n"
    assert "Size?" not in done.err


async def test_progress_comes_back_when_a_question_is_answered_elsewhere(
    cli, write, flowdrop, queue
):
    file = write("""
        nodes: {ask: confirmation, wait: {type: delay, value: 600}}
        edges: [ask.True -> wait]
    """)
    async with at_terminal(cli, "run", file, "--id", queue) as terminal:
        await terminal.shows(r"\[yes or no\] > ")
        prompt = await eventually(lambda: flowdrop.pending_interrupt(queue))
        await flowdrop.answer(prompt["id"], True)
        await terminal.shows("… +wait +waiting")
        await flowdrop.run(queue).cancel("enough")
        await terminal.shows(r"cancelled after .* \(enough\)")
        assert await terminal.process.wait() == 3


async def test_text_stays_text_in_progress_results_and_logs(cli, write):
    nodes = """
        import logging
        from flowdrop_temporal import NodeError, node

        @node
        def complain(text: str) -> None:
            logging.getLogger("mine").error(text)
            raise NodeError(text)
    """
    steps = {
        "say": {"type": "chat_output", "label": HOSTILE, "message": HOSTILE},
        "ask": {"type": "choice_input", "message": HOSTILE, "options": [HOSTILE]},
        "fail": {"type": "complain", "text": HOSTILE},
    }
    file = write(json.dumps({"nodes": steps, "edges": ["say -> ask", "ask -> fail"]}), "flow.json")
    words = ("run", file, "--nodes", write(nodes, "mine.py"), "--answer", "1")

    text, data = await asyncio.gather(cli(*words, status=1), cli(*words, "--json", status=1))

    assert text.out == f"{DISARMED}\nforged\n"
    assert f"job.started         {DISARMED}\\nforged\n" in text.err
    assert f": {DISARMED}\n    forged\n" in text.err  # the log
    assert is_harmless(text.err + data.out + data.err)
    assert data.json["replies"] == [HOSTILE]


async def test_text_stays_in_its_row_and_a_row_on_one_line(cli, test):
    run = await test.start(
        flow(f"nodes: {{ask: {{type: confirmation, message: {json.dumps(HOSTILE)}}}}}")
    )
    prompt = await test.waiting(run, "ask")

    async def row():
        return [line for line in (await cli("inbox")).out.split("\n") if run.id in line]

    [line] = await eventually(row)
    assert re.split("  +", line) == [prompt["id"], run.id, "confirmation", f"{DISARMED}\\nforged"]
    await run.cancel(HOSTILE)
    await ends(run, "cancelled")
    status = await cli("status", run.id)
    assert DISARMED in status.err and is_harmless(status.out + status.err)


async def test_a_locale_that_cannot_show_a_character_gets_an_escape(cli, write):
    file = write("nodes: {a: {type: note, label: x}, b: {type: text_input, label: 日本}}")
    async with Cli(cli.cwd, **cli.env).start("graph", file, PYTHONIOENCODING="ascii") as running:
        done = await running.done()
    assert (done.status, r"\u65e5\u672c" in done.out) == (0, True)
