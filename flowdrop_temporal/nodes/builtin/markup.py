"""Nodes that read and write Markdown and HTML. They need the extra `markup`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from flowdrop_temporal.content.files import is_file, text_in
from flowdrop_temporal.core import plain_yaml
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.nodes.builtin.ports import Setting, must_fit
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node

if TYPE_CHECKING:
    from markdown_it.token import Token

    from flowdrop_temporal.nodes.readers.markdown import Parser

MAX_CHARS = 10_000_000
"""The longest document. Parsing one takes about a hundred times its size in memory."""

_SAFE_URL = re.compile(r"(?i)(?:https?|ftp|mailto|tel):|(?![^/?#]*:)")
_FRONT_MATTER = re.compile(r"(?sm)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$")


def _options(id: str) -> dict[str, Any]:
    return {"executor": f"flowdrop_node_processor:{id}", "category": "data"}


class HtmlToMarkdownOutputs(TypedDict):
    markdown: str
    success: bool


@node(**_options("html_to_markdown"), label="HTML to Markdown")
def html_to_markdown(
    html: Json = "",
    heading_style: Setting[Literal["atx", "setext"]] = "atx",
    bold_style: Setting[Literal["**", "__"]] = "**",
    italic_style: Setting[Literal["*", "_"]] = "*",
    strip_placeholder_links: Setting[bool] = False,
) -> HtmlToMarkdownOutputs:
    """Converts HTML to Markdown, leaving out scripts, styles and the page's title."""
    with _needs_markup_extra():
        from flowdrop_temporal.nodes.readers.html_pages import Converter

    converter = Converter(heading_style, bold_style, italic_style, strip_placeholder_links)
    return HtmlToMarkdownOutputs(markdown=converter.convert(_document("html", html)), success=True)


class MarkdownToHtmlOutputs(TypedDict):
    html: str
    raw: str


@node(**_options("markdown_to_html"), label="Markdown to HTML")
def markdown_to_html(
    context: Context, text: Json = "", strip_h1: Setting[bool] = False
) -> MarkdownToHtmlOutputs:
    """Converts Markdown to HTML. Tags in the source come out as text (MD-1)."""
    parser = _parser(raw := _document("text", text))
    tokens = parser.tokens()
    if strip_h1 and (at := _title_at(tokens)) is not None:
        del tokens[at : at + 3]
    spans = [span for token in tokens for span in token.children or ()]
    # One reference can be linked to many times over.
    must_fit(context, sum(len(str(value)) for span in spans for value in span.attrs.values()))
    for span in spans:
        for name in span.attrs.keys() & {"href", "src"}:
            if not _SAFE_URL.match(str(span.attrs[name])):  # MD-2
                del span.attrs[name]
    return MarkdownToHtmlOutputs(
        html=parser.renderer.render(tokens, parser.options, {}).rstrip("\n"), raw=raw
    )


class Section(TypedDict):
    heading: str
    level: int
    content: str


class MarkdownExtractorOutputs(TypedDict):
    title: str
    body: str
    sections: list[Section]
    front_matter: dict[str, Json]
    plain_text: str
    raw: str


@node(**_options("markdown_extractor"))
def markdown_extractor(context: Context, text: Json = "") -> MarkdownExtractorOutputs:
    """Splits a Markdown document into its front matter, title, body and sections."""
    raw = _document("text", text)
    front_matter, source = _front_matter(re.sub(r"\r\n?", "\n", raw), context.run.max_bytes)
    tokens, lines = _parser(source).tokens(), source.split("\n")

    def between(start: int, end: int | None = None) -> str:
        return "\n".join(lines[start:end]).strip("\n")

    headings = {at: t.map for at, t in enumerate(tokens) if _is_heading(t) and t.map}
    ends = [*(first for first, _ in headings.values()), len(lines)][1:]
    sections = [
        Section(
            heading=_plain(tokens[at + 1]),
            level=int(tokens[at].tag[1]),
            content=between(after, end),
        )
        for (at, (_, after)), end in zip(headings.items(), ends, strict=True)
    ]
    title = to_text(front_matter.get("title"))
    if (at := _title_at(tokens)) is not None:
        title = _plain(tokens[at + 1])
        del lines[slice(*headings[at])]
    return MarkdownExtractorOutputs(
        title=title,
        body=between(0),
        sections=sections,
        front_matter=front_matter,
        plain_text="\n".join(filter(None, (_plain(token).strip("\n") for token in tokens))),
        raw=raw,
    )


@contextmanager
def _needs_markup_extra() -> Iterator[None]:
    try:
        yield
    except ImportError:
        message = "this worker lacks the extra markup: pip install 'flowdrop-temporal[markup]'"
        raise NodeError(message, code="extra_missing") from None


def _document(port: str, value: Json) -> str:
    read_as = "text/html" if port == "html" else "text/plain"
    try:
        text = text_in(value, read_as) if is_file(value) else to_text(value)
    except ValueError as error:
        raise NodeError(f"{port}: {error}", code="validation") from None
    if text is None:
        raise NodeError(
            f"{port} is a file that is not text in UTF-8, or in the character set that it names. "
            "If it is a reply, set http_request's encoding (see `body` in CHANGELOG.md)",
            code="validation",
        )
    if len(text) > MAX_CHARS:
        raise NodeError(f"{port} has more than {MAX_CHARS:,} characters", code="limit_exceeded")
    return text.removeprefix("\ufeff")


def _parser(text: str) -> "Parser":
    with _needs_markup_extra():
        from flowdrop_temporal.nodes.readers.markdown import Parser

    return Parser(text)


def _front_matter(text: str, max_bytes: int) -> tuple[dict[str, Json], str]:
    """Split off the front matter: what is between two `---` at the top, if it is a YAML map."""
    if block := _FRONT_MATTER.match(text):
        with suppress(ValueError):
            if isinstance(found := plain_yaml.loads(block[1], max_bytes=max_bytes), dict):
                return found, text[block.end() :]
    return {}, text


def _is_heading(token: "Token") -> bool:
    """Whether the token opens a heading of the document, not one in a quotation or a list."""
    return token.type == "heading_open" and token.level == 0


def _title_at(tokens: Sequence["Token"]) -> int | None:
    return next((at for at, t in enumerate(tokens) if _is_heading(t) and t.tag == "h1"), None)


def _plain(token: "Token") -> str:
    if token.children:
        return "".join(map(_plain, token.children))
    return "\n" if token.type in ("softbreak", "hardbreak") else token.content
