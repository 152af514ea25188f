"""Cuts an expression, or a Twig template, into tokens that remember where they were."""

import re
from typing import Literal, NamedTuple

from flowdrop_temporal.expressions.budget import tick
from flowdrop_temporal.expressions.errors import Fault, quote

MAX_TOKENS = 100_000


class Token(NamedTuple):
    kind: Literal["text", "name", "number", "string", "symbol", "end"]
    value: str
    offset: int


_BLANK = re.compile(r"(?s)(?:\s+|/\*.*?\*/)*+")
_TWIG_BLANK = re.compile(r"(?:\s+|#[^\n]*)*+")
_CODE = re.compile(
    r"""(?sx)
      (?P<name>b-(?:and|or|xor)\b | [^\W\d]\w*)
    | (?P<number>
          (?<=[^.]\.)[0-9]+  # an index, so that list.0.1 holds no fraction
        | (?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)? | (?<![\w\])}.])\.[0-9]+) (?:[eE][+-]?[0-9]+)?
      )
    | (?P<string>'(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+")
    | (?P<symbol>
          <=> | === | !== | \.\.\. | [=!<>]= | => | << | >> | && | \|\| | \*\* | // | \.\. | \?[?.]
        | [-+*/%~<>=!&|^?:.,()\[\]{}]
      )
    """
)
_QUOTED_PART = re.compile(r'(?s)(?:[^"\\#]++|\\.|#(?!\{))*+')
_ESCAPE = re.compile(r"(?s)\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v"}

_OPENER = re.compile(r"(\{[{%#])([-~]?)")
# A dash takes all the white space after a tag, a tilde only that on its line. With neither, a
# statement or a comment takes one newline.
_TAG_END = r"(?:-%\}\s*|~%\}[ \t]*|%\}(?:\r?\n)?)"
_CLOSERS = {
    "{{": re.compile(r"-\}\}\s*|~\}\}[ \t]*|\}\}"),
    "{%": re.compile(_TAG_END),
    "{#": re.compile(_TAG_END.replace("%", "#")),
    "#{": re.compile(r"\}"),
}
_CLOSING = {"{{": "}}", "{%": "%}", "#{": "}"}
_VERBATIM = re.compile(r"\s*verbatim\s*(?:-%\}\s*|~%\}[ \t]*|%\})")
_VERBATIM_END = re.compile(r"\{%([-~]?)\s*endverbatim\s*(?:-%\}\s*|~%\}[ \t]*|%\})")
_TRIMMED = {"-": " \t\r\n\0\v", "~": " \t\0\v", "": ""}


def tokenize(source: str, *, twig: bool) -> list[Token]:
    scanner = _Scanner(source, twig)
    if twig:
        scanner.template()
    else:
        while scanner.skip_blank():
            scanner.code()
    return [*scanner.tokens, Token("end", "", len(source))]


class _Scanner:
    """Moves through the source and collects its tokens."""

    def __init__(self, source: str, twig: bool) -> None:
        self.source = source
        self.twig = twig
        self.at = 0
        self.tokens: list[Token] = []

    def add(self, token: Token, end: int) -> None:
        tick()
        if len(self.tokens) >= MAX_TOKENS:
            raise Fault(f"it has more than {MAX_TOKENS:,} tokens", token.offset)
        self.tokens.append(token)
        self.at = end

    def template(self) -> None:
        while opener := _OPENER.search(self.source, self.at):
            self.text(opener.start(), opener[2])
            if opener[1] == "{#":
                self.at = self.closer(_CLOSERS["{#"], opener, "the comment").end()
            elif opener[1] == "{%" and (tag := _VERBATIM.match(self.source, opener.end())):
                self.at = tag.end()
                end = self.closer(_VERBATIM_END, opener, "verbatim")
                self.text(end.start(), end[1])
                self.at = end.end()
            else:
                self.enclosed(Token("symbol", opener[1], opener.start()), opener.end())
        self.text(len(self.source), "")

    def closer(self, pattern: re.Pattern[str], opener: re.Match[str], what: str) -> re.Match[str]:
        if match := pattern.search(self.source, opener.end()):
            return match
        raise Fault(f"{what} is never closed", opener.start())

    def text(self, end: int, trim: str) -> None:
        text = self.source[self.at : end].rstrip(_TRIMMED[trim]).replace("\r\n", "\n")
        if text:
            self.add(Token("text", text, self.at), end)

    def enclosed(self, opener: Token, start: int) -> None:
        """Scan the code up to the closing tag. Inside a map, `}}` closes maps and not the tag."""
        self.add(opener, start)
        braces = 0
        while self.skip_blank():
            closer = _CLOSERS[opener.value].match(self.source, self.at)
            if closer and (braces <= 0 or opener.value == "{%"):
                self.add(Token("symbol", _CLOSING[opener.value], self.at), closer.end())
                return
            braces += {"{": 1, "}": -1}.get(self.source[self.at], 0)
            self.code()
        raise Fault(f"{quote(opener.value)} is never closed", opener.offset)

    def skip_blank(self) -> bool:
        if blank := (_TWIG_BLANK if self.twig else _BLANK).match(self.source, self.at):
            self.at = blank.end()
        return self.at < len(self.source)

    def code(self) -> None:
        match = _CODE.match(self.source, self.at)
        if match is None:
            char = self.source[self.at]
            cause = "the string is never closed" if char in "'\"" else f"unexpected {char!r}"
            raise Fault(cause, self.at)
        if match["string"] and self.twig and match[0][0] == '"' and "#{" in match[0]:
            self.interpolated()
        elif match["string"]:
            self.add(Token("string", _unescape(match[0][1:-1]), self.at), match.end())
        elif match["name"]:
            self.add(Token("name", match[0], self.at), match.end())
        else:
            kind: Literal["number", "symbol"] = "number" if match["number"] else "symbol"
            self.add(Token(kind, match[0], self.at), match.end())

    def interpolated(self) -> None:
        """Scan a string such as `"a #{b} c"` into strings with code between them."""
        start = self.at
        self.at += 1
        while part := _QUOTED_PART.match(self.source, self.at):
            self.add(Token("string", _unescape(part[0]), self.at), part.end())
            if not self.source.startswith("#{", self.at):
                break
            self.enclosed(Token("symbol", "#{", self.at), self.at + 2)
        if not self.source.startswith('"', self.at):
            raise Fault("the string is never closed", start)
        self.at += 1


def _unescape(text: str) -> str:
    """PHP's `stripcslashes`."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    return _ESCAPE.sub(character, text)
