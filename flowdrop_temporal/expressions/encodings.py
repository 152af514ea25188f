"""Twig's escaping strategies, `url_encode` and `json_encode`, with PHP's spellings."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from urllib.parse import quote as percent_encode

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.budget import TextBuilder, measure, time_checked
from flowdrop_temporal.expressions.errors import Fault, quote

JSON_FLAGS = {
    "JSON_UNESCAPED_SLASHES": 64,
    "JSON_PRETTY_PRINT": 128,
    "JSON_UNESCAPED_UNICODE": 256,
    "JSON_PRESERVE_ZERO_FRACTION": 1024,
    "JSON_THROW_ON_ERROR": 4194304,
}

_CHUNK_CHARS = 2**16
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_JS_ESCAPES = {"\\": "\\", "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_ZERO_FRACTION = re.compile(r'("(?:[^"\\]++|\\.)*+")|\.0(?![0-9e])')
_EXPONENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|([0-9.]++)e([-+][0-9]+)')


def by_chunks(convert: Callable[[str], str], text: str) -> str:
    """Convert text character by character, in steps that the budget can stop between."""
    if len(text) <= _CHUNK_CHARS:
        return convert(text)
    out = TextBuilder()
    for start in range(0, len(text), _CHUNK_CHARS):
        out.write(convert(text[start : start + _CHUNK_CHARS]))
    return out.read()


def _html(text: str) -> str:
    for char, entity in _ENTITIES.items():
        text = text.replace(char, entity)
    return text.replace("'", "&#039;")


def _url(text: str) -> str:
    return percent_encode(text, safe="", errors="replace")


def _js(char: str) -> str:
    if char in _JS_ESCAPES:
        return "\\" + _JS_ESCAPES[char]
    return "\\u" + char.encode("utf-16-be", "surrogatepass").hex(" ", 2).upper().replace(" ", "\\u")


def _attribute(char: str) -> str:
    if (char < " " and char not in "\t\n\r") or char == "\x7f":  # which HTML does not allow
        return "&#xFFFD;"
    return _ENTITIES.get(char) or f"&#x{ord(char):0{2 if char.isascii() else 4}X};"


def _all_but(safe: str, spell: Callable[[str], str]) -> Callable[[str], str]:
    """Make an escaper that keeps ASCII letters, digits and `safe`, and spells all else out."""

    def convert(text: str) -> str:
        unsafe = (c for c in set(text) if not (c.isascii() and c.isalnum()) and c not in safe)
        return text.translate({ord(char): spell(char) for char in unsafe})

    return convert


ESCAPERS: dict[str, Callable[[str], str]] = {
    "html": _html,
    "html_attr": _all_but(",.-_", _attribute),
    "js": _all_but(",._", _js),
    "css": _all_but("", lambda char: f"\\{ord(char):X} "),
    "url": _url,
}


def escape(value: Json, strategy: str) -> str:
    """Escape a value. Numbers and markup stay, unless the markup is for another language."""
    is_other = isinstance(value, php.Escaped) and strategy not in ("html", value.strategy)
    if (isinstance(value, php.Markup) and not is_other) or isinstance(value, int | float):
        return php.text(value)
    return by_chunks(ESCAPERS[strategy], php.text(value))


def escaped(text: str, strategy: str) -> php.Escaped:
    marked = php.Escaped(text)
    marked.strategy = strategy
    return marked


def escape_filter(value: Json, strategy: Json = "html") -> php.Escaped:
    name = php.text(strategy)
    if name not in ESCAPERS:
        raise Fault(f"there is no escaping strategy {quote(name)}: use {', '.join(ESCAPERS)}")
    return escaped(escape(str(value) if isinstance(value, str) else value, name), name)


def url_encode(value: Json) -> str:
    """Text is percent-encoded. A map becomes a query, as by `http_build_query`."""
    if not isinstance(value, list | dict):
        return by_chunks(_url, php.text(value))
    out = TextBuilder()
    for at, (name, member) in enumerate(_fields(measure(value), "")):
        spelled = "0" if member is False else url_encode(member)
        out.write(f"{'&' if at else ''}{url_encode(name)}={spelled}")
    return out.read()


def _fields(value: Json, parent: str) -> Iterator[tuple[str, Json]]:
    for key, member in time_checked(php.pairs(value)):
        name = f"{parent}[{key}]" if parent else str(key)
        if isinstance(member, list | dict):
            yield from _fields(member, name)
        elif member is not None:
            yield name, member


def json_encode(value: Json, options: Json = 0) -> str:
    if php.integer(options) & ~sum(JSON_FLAGS.values()):
        raise Fault(f"json_encode knows only the flags {', '.join(JSON_FLAGS)}")
    flags = {name for name, bit in JSON_FLAGS.items() if php.integer(options) & bit}
    ascii_only = "JSON_UNESCAPED_UNICODE" not in flags
    measure(value)
    if "JSON_PRETTY_PRINT" in flags:
        out = TextBuilder()
        pieces = json.JSONEncoder(ensure_ascii=ascii_only, indent=4).iterencode(value)
        while chunk := "".join(islice(pieces, 4096)):
            out.write(chunk)
        text = out.read()
    else:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        if ascii_only and not text.isascii():
            text = by_chunks(_ascii, text)
    if re.search("[0-9]e[-+]", text):
        text = _EXPONENT.sub(_php_exponent, text)
    if "JSON_PRESERVE_ZERO_FRACTION" not in flags and re.search(r"\.0(?:[,\]}\n]|$)", text):
        text = "".join(filter(None, _ZERO_FRACTION.split(text)))
    return text if "JSON_UNESCAPED_SLASHES" in flags else text.replace("/", r"\/")


def _php_exponent(found: re.Match[str]) -> str:
    """PHP writes `1.0e-5` for `1e-05`, and begins to use an exponent at 1e17. A string stays."""
    if not (digits := found[1]):
        return found[0]
    if int(found[2]) == 16:
        return f"{digits.replace('.', ''):0<17}.0"
    return f"{digits}{'' if '.' in digits else '.0'}e{int(found[2]):+}"


def _ascii(text: str) -> str:
    return text.translate({ord(c): json.dumps(c)[1:-1] for c in set(text) if not c.isascii()})
