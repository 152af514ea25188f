"""The project's Markdown files, with their code blocks, links and headings."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str

    def __str__(self):
        return self.place


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    def blocks(self, *languages):
        fences = (token for token in self.tokens if token.type == "fence")
        found = (
            Block(f"{self}:{fence.map[0] + 1}", fence.info.partition(" ")[0], fence.content)
            for fence in fences
        )
        return [block for block in found if block.language in languages]

    @property
    def links(self):
        inline = (child for token in self.tokens for child in token.children or ())
        return [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]

    @property
    def anchors(self):
        """As GitHub makes them of headings."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        headings = (text.content for opening, text in pairs if opening.type == "heading_open")
        return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def pages(*patterns):
    return [Page(path) for pattern in patterns for path in sorted(ROOT.glob(pattern))]


PAGES = pages("*.md", "docs/**/*.md", "examples/**/README.md", "workers/*.md", "benchmarks/*.md")
