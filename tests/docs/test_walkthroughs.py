"""The quick start, the how-tos and the examples, followed on a real Temporal server."""

import re

import pytest

from flowdrop_temporal.cli.embedded import free_ports
from tests.docs.pages import ROOT, pages
from tests.docs.reader import Reader

WALKTHROUGHS = pages("docs/quick-start.md", "docs/how-to/*.md", "examples/**/README.md")
PORTS = ("8000", "8001", "9000", "9001")


@pytest.mark.parametrize("page", [p for p in WALKTHROUGHS if p.blocks("console")], ids=str)
async def test_the_commands_print_what_the_page_shows(page, readers_server, env, tmp_path):
    own = dict(zip(PORTS, map(str, free_ports(*[0] * len(PORTS))), strict=True))
    own["localhost:7233"] = readers_server.address

    def localised(text):
        return re.sub(rf"\b({'|'.join(own)})\b", lambda found: own[found[0]], text)

    for file in ROOT.glob("examples/**/*"):
        if file.suffix in (".py", ".yml"):
            (copy := tmp_path / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(localised(file.read_text(encoding="utf-8")), encoding="utf-8")

    is_example = page.path.is_relative_to(ROOT / "examples")
    folder = tmp_path / page.path.parent.relative_to(ROOT) if is_example else tmp_path
    async with Reader(folder, env, localised) as reader:
        await reader.follow(page)


@pytest.mark.parametrize(
    ("command", "lines"),
    [("echo a", ["b"]), ("echo a; echo b", ["b", "a"]), ("echo ab", ["a"]), ("false", [])],
)
async def test_a_page_that_is_wrong_would_be_noticed(env, tmp_path, command, lines):
    async with Reader(tmp_path, env, str) as reader:
        with pytest.raises(AssertionError, match="The page shows"):
            await reader.type(command, lines, "a page")
