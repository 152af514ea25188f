"""The ways in which a secret is commonly written out. Histories hold these names."""

import base64
import html
import json
import re
from collections.abc import Callable
from urllib.parse import quote, quote_plus, unquote_plus

_DECIMAL = re.compile(r"\s*[-+]?[0-9]{1,300}(\.[0-9]+)?\s*")


def is_decimal(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _json(text: str, *, ascii: bool = True) -> str:
    return json.dumps(text, ensure_ascii=ascii)[1:-1]


def _json_for_pages(text: str, unsafe: str, digits: str) -> str:
    """Go and .NET escape more than JSON asks for, so that it is safe in a page."""
    parts = re.split(f"([{unsafe}])", text)  # every second one is an unsafe character
    return "".join(f"\\u{ord(k):04{digits}}" if n % 2 else _json(k) for n, k in enumerate(parts))


def _html(text: str, entities: dict[str, str]) -> str:
    escapes = {char: html.escape(char) for char in "&<>\"'"} | entities
    return text.translate(str.maketrans(escapes))


def _within_base64(text: str, offset: int) -> str:
    """The base64 characters that the text alone decides, when it is at `offset` in a file.

    A text under 8 bytes gives none, as so few characters would match by chance.
    """
    if len(data := _bytes(text)) < 8:
        return ""
    whole = base64.b64encode(bytes(offset) + data).decode()
    return whole[(8 * offset + 5) // 6 : 8 * (offset + len(data)) // 6]


def _number(text: str) -> str:
    """A decimal as JSON writes it: `0420` is 420, and `1.50` is 1.5."""
    if not is_decimal(text):
        return text
    return repr(float(text) if "." in text else int(text))


SPELLINGS: dict[str, Callable[[str], str]] = {
    "plain": str,
    "trimmed": str.strip,
    "lower": str.lower,
    "upper": str.upper,
    "json": _json,
    "json-utf8": lambda text: _json(text, ascii=False),
    "php": lambda text: _json(text).replace("/", r"\/"),
    "php-utf8": lambda text: _json(text, ascii=False).replace("/", r"\/"),
    "go": lambda text: _json_for_pages(text, "<>&", "x"),
    "dotnet": lambda text: _json_for_pages(text, "<>&+'\"`", "X"),
    "json-twice": lambda text: _json(_json(text)),
    "python": lambda text: repr(text)[1:-1],
    "python-bytes": lambda text: repr(_bytes(text))[2:-1],
    "url": lambda text: quote(_bytes(text), safe=""),
    "url-lower": lambda text: re.sub("%..", lambda m: m[0].lower(), quote(_bytes(text), safe="")),
    "url-path": lambda text: quote(_bytes(text)),
    "url-form": lambda text: quote_plus(_bytes(text)),
    "url-mended": lambda text: quote(_bytes(text), safe="!$&'()*+,/:;=?@[]%"),  # by a client
    "url-decoded": unquote_plus,  # by a server, if it was put into a query as it stands
    "xml": lambda text: html.escape(text, quote=False),
    "html": html.escape,
    "html-decimal": lambda text: _html(text, {"'": "&#39;"}),
    "html-php": lambda text: _html(text, {"'": "&#039;"}),
    "html-go": lambda text: _html(text, {"'": "&#39;", '"': "&#34;", "+": "&#43;"}),
    "base64": lambda text: base64.b64encode(_bytes(text)).decode().rstrip("="),
    "base64-url": lambda text: base64.urlsafe_b64encode(_bytes(text)).decode().rstrip("="),
    "base64-at-0": lambda text: _within_base64(text, 0),
    "base64-at-1": lambda text: _within_base64(text, 1),
    "base64-at-2": lambda text: _within_base64(text, 2),
    "number": _number,
}
