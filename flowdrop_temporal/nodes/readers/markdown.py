"""Parses Markdown within limits, for `markdown_to_html` and `markdown_extractor`.

This needs the extra `markup`, so it is not among the modules that every worker imports.
"""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from flowdrop_temporal.core.cpu_allowance import CpuAllowance, TooSlowError
from flowdrop_temporal.core.errors import NodeError

BASE_TOKENS = 400_000
CHARS_PER_TOKEN = 3
"""A long document may have one token for this many characters. A token takes about 400 bytes, and a
table's cell makes three, even one that its row leaves out.
"""

TOKENS_PER_CHAR = 3
SPARE_TOKENS = 20_000
"""A short document may have this many tokens, plus `TOKENS_PER_CHAR` for each character. Only the
cells that a table's rows leave out can make more.
"""

MAX_NESTING = 100
"""The library silently drops blocks at this depth, so such a document is refused."""


class Parser(MarkdownIt):
    """Parses one document: CommonMark with tables and strikethrough, and without HTML."""

    def __init__(self, text: str) -> None:
        super().__init__("js-default", {"maxNesting": MAX_NESTING})
        self._text, self._allowance = text, CpuAllowance(len(text))
        if_long = max(BASE_TOKENS, len(text) // CHARS_PER_TOKEN)
        self._room = self._most = min(if_long, SPARE_TOKENS + TOKENS_PER_CHAR * len(text))
        self.core.ruler.before("block", "count_blocks", self._count_blocks)
        self.core.ruler.before("inline", "count_spans", self._count_spans)
        self.block.ruler.before("table", "limits", self._on_block, {"alt": ["reference"]})
        self.inline.ruler.before("text", "limits", self._on_span)

    def tokens(self) -> list[Token]:
        try:
            return self.parse(self._text)
        except TooSlowError as error:
            raise NodeError(f"text {error} to parse", code="limit_exceeded") from None

    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Accept every URL. The library would leave a refused one as text, and MD-2 strips it."""
        return True

    def count_token(self) -> None:
        self._room -= 1
        if self._room < 0:
            message = f"text has more than {self._most:,} parts, of which a table's cell is three"
            raise NodeError(message, code="limit_exceeded")

    def _count_blocks(self, state: StateCore) -> None:
        state.tokens = _CountedTokens(self)

    def _count_spans(self, state: StateCore) -> None:
        for token in state.tokens:
            if token.type == "inline":
                token.children = _CountedTokens(self)

    def _on_block(self, state: StateBlock, *_: object) -> bool:
        if state.level >= MAX_NESTING - 2:  # a list adds two levels
            message = f"text nests more than {MAX_NESTING - 3} levels deep, of which a list is two"
            raise NodeError(message, code="limit_exceeded")
        self._allowance.check()
        return False

    def _on_span(self, state: StateInline, silent: bool) -> bool:
        self._allowance.check()
        return False


class _CountedTokens(list[Token]):
    """A list of tokens that counts each new one against the parser's limit."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def append(self, token: Token) -> None:
        self._parser.count_token()
        super().append(token)
