"""Converts HTML to Markdown within limits, for `html_to_markdown`.

This needs the extra `markup`, so it is not among the modules that every worker imports.
"""

import re
from collections.abc import Callable
from typing import Any

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from markdownify import (  # type: ignore[attr-defined]
    ATX,
    UNDERLINED,
    MarkdownConverter,
    abstract_inline_conversion,
)

from flowdrop_temporal.core.cpu_allowance import CpuAllowance, TooSlowError
from flowdrop_temporal.core.errors import NodeError

MAX_NESTING = 200
"""How deeply elements may nest, since the converter recurses."""

BASE_CHARS = 1_000_000
MAX_GROWTH = 5
"""How many times longer than the HTML the Markdown may be, beyond `BASE_CHARS`. Nested lists and
wide cells can multiply the length.
"""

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
        # Without the line break, Beautiful Soup warns about a page that is only an address.
        super().__init__(html + "\n", "html.parser")

    def handle_data(self, data: str) -> None:
        self._tick()
        super().handle_data(data)

    def handle_endtag(self, *args: Any, **kwargs: Any) -> None:
        self._tick()
        super().handle_endtag(*args, **kwargs)

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        self._tick()
        self.endData()
        while self.tagStack[-1].name in _ENDED_BY.get(name, ()):
            self.popTag()
        if len(self.tagStack) > MAX_NESTING:
            message = f"html nests more than {MAX_NESTING} elements deep"
            raise NodeError(message, code="limit_exceeded")
        return super().handle_starttag(name, *args, **kwargs)


class Converter(MarkdownConverter):
    """The library's converter, with the node's styles and with limits on time and size."""

    def __init__(self, headings: str, bold: str, italic: str, strip_placeholders: bool) -> None:
        super().__init__(heading_style=ATX if headings == "atx" else UNDERLINED, bullets="-")
        self.bold, self.italic, self.strip_placeholders = bold, italic, strip_placeholders
        self._numbers: dict[int, int] = {}
        self._written = 0

    def convert(self, html: str) -> str:
        # Unclosed tags, among other things, take quadratic time.
        self._allowance, self._most = CpuAllowance(len(html)), BASE_CHARS + MAX_GROWTH * len(html)
        try:
            page = _Page(html, self._allowance.check)
            if self.strip_placeholders:
                for link in page.find_all("a", href="#"):
                    del link["href"]
            return self.convert_soup(page).strip()
        except (ParserRejectedMarkup, ValueError) as error:
            raise NodeError(f"html cannot be read: {error}", code="invalid_html") from None
        except TooSlowError as error:
            raise NodeError(f"html {error} to convert", code="limit_exceeded") from None

    def process_tag(self, *args: Any, **kwargs: Any) -> Any:
        self._allowance.check()
        before = self._written
        text = super().process_tag(*args, **kwargs)  # type: ignore[misc]
        self._allowance.check()
        self._written = before + len(text)  # this text replaces that of its children
        if self._written > self._most:
            message = f"html makes more than {self._most:,} characters of Markdown"
            raise NodeError(message, code="limit_exceeded")
        return text

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Number items with a counter. The library recounts the siblings, in quadratic time."""
        marker = "- "
        if el.parent and el.parent.name == "ol":
            start = str(el.parent.get("start"))
            first = int(start) if start.isdecimal() and len(start) <= 9 else 1  # as in CommonMark
            number = self._numbers.get(id(el.parent), first)
            self._numbers[id(el.parent)], marker = number + 1, f"{number}. "
        if not (text := text.strip()):
            return "\n"
        return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text) + "\n"

    convert_b = convert_strong = abstract_inline_conversion(lambda self: self.bold)
    convert_i = convert_em = abstract_inline_conversion(lambda self: self.italic)

    def convert_title(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return ""
