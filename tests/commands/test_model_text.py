"""What `run` shows of a model's calls."""

import json
import threading

import pytest

from tests.support.runs import PATIENCE
from tests.support.terminal import at_terminal


@pytest.fixture
def seen(cli, scripted_model):
    """The model says one piece, and goes on once this is set."""
    seen = threading.Event()

    def pieces():
        yield "Let me\n  run.completed \x1b]0;title\x07"
        seen.wait(PATIENCE)
        yield " see."

    cli.env["FLOWDROP_MODELS"] = json.dumps(scripted_model.routes())
    scripted_model.say(pieces())
    yield seen
    seen.set()


async def test_a_log_has_the_text_as_it_comes_also_of_a_child(cli, write, seen):
    write("nodes: {chat: {type: flowdrop_ai_provider_chat, message: Hi}}", "flows/child.yml")
    file = write("nodes: {sub: 'workflow:child'}")
    async with cli.start("run", file, "--workflows", "flows") as running:
        await running.says("title")
        seen.set()
        done = await running.done()
    assert "chat\n  | Let me\n  |   run.completed \\u001b]0;title\\u0007" in done.err
    assert " see.\n" in done.err
    assert "1 model call, 10 tokens in and 5 out" in done.err


async def test_a_terminal_has_the_text_as_it_comes(cli, write, seen):
    file = write("nodes: {chat: {type: flowdrop_ai_provider_chat, message: Hi}}")
    async with at_terminal(cli, "run", file) as terminal:
        await terminal.shows(r"running\s+chat\n  \| Let me\n.*\\u001b]0;title")
        seen.set()
        await terminal.shows("1 model call")
    assert b"\x07" not in terminal.raw
