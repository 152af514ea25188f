"""Each page that has a `console` block, followed on a real Temporal server."""

import sys

import pytest

from tests.docs.pages import PAGES, ROOT
from tests.docs.reader import Reader


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks("console")], ids=str)
async def test_the_commands_print_what_the_page_shows(page, sandbox, tmp_path):
    for file in (*ROOT.glob("examples/**/*"), *ROOT.glob("workers/*")):
        if file.suffix in (".py", ".yml", ".json"):
            (copy := tmp_path / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(sandbox.file(file.read_text(encoding="utf-8")), encoding="utf-8")

    (tmp_path / ".venv").symlink_to(sys.prefix)
    is_example = page.path.is_relative_to(ROOT / "examples")
    folder = tmp_path / page.path.parent.relative_to(ROOT) if is_example else tmp_path
    async with Reader(folder, sandbox) as reader:
        await reader.follow(page)


async def test_a_page_that_is_wrong_would_be_noticed(sandbox, tmp_path):
    wrong = [
        ("echo a", ["b"]),
        ("echo a; echo b", ["b", "a"]),
        ("echo ab", ["a"]),
        ("false", []),
        ("true  # exit status 2", []),
        ("echo Traceback", []),
        ("false &", ["ready"]),
    ]
    async with Reader(tmp_path, sandbox) as reader:
        for command, lines in wrong:
            with pytest.raises(AssertionError, match="The page shows"):
                await reader.type(command, lines, "a page")


def test_a_command_that_would_leave_the_test_is_refused_before_it_is_run(sandbox):
    for command in (
        "curl https://x.example",
        "curl x.example",
        "pip install x",
        "TEMPORAL_TLS=1 x",
    ):
        with pytest.raises(AssertionError, match="in a `sh` block"):
            sandbox.command(command)
    moved = f"flowdrop-temporal serve --port {sandbox.port('8000')} &"
    assert sandbox.command("flowdrop-temporal serve &") == moved
