"""HTML as Markdown, for `html_to_markdown`.

This needs the extra `markup`, so it is not among the modules that every worker imports.
"""

from collections.abc import Callable
from time import thread_time
from typing import Any

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from markdownify import (  # type: ignore[attr-defined]
    ATX,
    UNDERLINED,
    MarkdownConverter,
    abstract_inline_conversion,
)

from flowdrop_temporal.errors import NodeError

MAX_NESTING = 200
"""Elements within elements. The converter recurses."""

MAX_CPU_SECONDS = 60
"""Unclosed tags and long numbered lists take quadratic time, and a thread cannot be killed."""

_ENDED_BY = {
    "p": {"p"},
    "li": {"p", "li"},
    **{name: {"p", "dt", "dd"} for name in ("dt", "dd")},
    **{name: {"p", "td", "th"} for name in ("td", "th")},
    "tr": {"p", "td", "th", "tr"},
    "option": {"option"},
}


class _Page(BeautifulSoup):
    """Supplies the end tags that HTML lets an author leave out, as Python's parser does not."""

    def __init__(self, html: str, tick: Callable[[], None]) -> None:
        self._tick = tick
        # With the line break, a bare address is not mistaken for one to fetch, and warned of.
        super().__init__(html + "\n", "html.parser")

    def handle_data(self, data: str) -> None:
        self._tick()
        super().handle_data(data)

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        self.endData()
        while self.tagStack[-1].name in _ENDED_BY.get(name, ()):
            self.popTag()
        if len(self.tagStack) > MAX_NESTING:
            message = f"html nests more than {MAX_NESTING} elements deep"
            raise NodeError(message, code="limit_exceeded")
        return super().handle_starttag(name, *args, **kwargs)


class Converter(MarkdownConverter):
    def __init__(self, headings: str, bold: str, italic: str, strip_placeholders: bool) -> None:
        super().__init__(heading_style=ATX if headings == "atx" else UNDERLINED, bullets="-")
        self.bold, self.italic, self.strip_placeholders = bold, italic, strip_placeholders
        self._deadline = thread_time() + MAX_CPU_SECONDS

    def convert(self, html: str) -> str:
        try:
            page = _Page(html, self._tick)
            if self.strip_placeholders:
                for link in page.find_all("a", href="#"):
                    del link["href"]
            return self.convert_soup(page).strip()
        except (ParserRejectedMarkup, ValueError) as error:
            raise NodeError(f"html cannot be read: {error}", code="invalid_html") from None

    def process_tag(self, *args: Any, **kwargs: Any) -> Any:
        self._tick()
        return super().process_tag(*args, **kwargs)  # type: ignore[misc]

    def _tick(self) -> None:
        if thread_time() > self._deadline:
            message = f"html takes more than {MAX_CPU_SECONDS} s of CPU time to convert"
            raise NodeError(message, code="limit_exceeded")

    convert_b = convert_strong = abstract_inline_conversion(lambda self: self.bold)
    convert_i = convert_em = abstract_inline_conversion(lambda self: self.italic)

    def convert_title(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return ""
