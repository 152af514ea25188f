"""Twig's filters for text and numbers. The parameters have Twig's names, for named arguments."""

import re
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import php
from flowdrop_temporal.expressions.budget import (
    TextBuilder,
    check_items,
    check_text,
    hold,
    time_checked,
)
from flowdrop_temporal.expressions.encodings import by_chunks, escape, escaped
from flowdrop_temporal.expressions.errors import Fault, quote

MAX_DECIMALS = 100
MAX_MASK_CHARS = 256

_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
_TAG = re.compile(
    r"""(?s)<!--.*?(?:-->|\Z)|<(?!\s)/?(\w*+)(?:=\s*+(?:"[^"]*+"|'[^']*+')|[^>])*+(?:>|\Z)"""
)
_WORD = re.compile(r"\w[\w'\u2019]*+")
_LINE_ENDS = ("\r\n", "\n\r", "\n", "\r")
_GAP = re.compile(r">\s++<")
_CONVERSION = re.compile(r"(?s)%(?:(\d+)\$)?((?:[-+ 0]|'.)*+)(\d*+)(?:\.(\d+))?(.?)")


def _substitute(pattern: re.Pattern[str], new: Callable[[re.Match[str]], str], text: str) -> str:
    """`re.sub`, but the budget can stop it and other threads can run between matches."""
    out, end = TextBuilder(), 0
    for match in pattern.finditer(text):
        out.write(text[end : match.start()] + new(match))
        end = match.end()
    out.write(text[end:])
    return out.read()


def trim(value: Json, character_mask: Json = None, side: Json = "both") -> str:
    strip = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}.get(php.text(side))
    if strip is None:
        raise Fault('the side to trim is "left", "right" or "both"')
    mask = " \t\n\r\0\v" if character_mask is None else php.text(character_mask)
    if len(mask) > MAX_MASK_CHARS:
        raise Fault(f"trim takes at most {MAX_MASK_CHARS} characters to remove")
    text = strip(str(php.text(value)), mask)
    return php.Markup(text) if type(value) is php.Markup and character_mask is None else text


def upper(value: Json) -> str:
    return by_chunks(str.upper, php.text(value))


def lower(value: Json) -> str:
    return by_chunks(str.lower, php.text(value))


def capitalize(value: Json) -> str:
    text = php.text(value)
    return text[:1].title() + lower(text[1:])


def title(value: Json) -> str:
    # `str.title` would write "It'S".
    return _substitute(_WORD, lambda word: capitalize(word[0]), php.text(value))


def replace(value: Json, from_: Json) -> str:
    """PHP's `strtr`: the longest key wins, and what was put in is not looked at again."""
    if not isinstance(from_, list | dict):
        raise Fault("replace needs a map, such as {'old': 'new'}")
    text = str(php.text(value))  # no longer markup, whether or not anything is replaced
    table = {
        old: hold(php.text(new))
        for old, new in time_checked(php.as_map(from_).items())
        if old and old in text
    }
    if not table:
        return text
    if len(table) == 1:
        [(old, new)] = table.items()
        check_text(len(text) + text.count(old) * (len(new) - len(old)))
        return text.replace(old, new)
    from flowdrop_temporal.expressions.regexes import split_on

    pieces = split_on(sorted(table, key=len, reverse=True), text)
    pieces[1::2] = map(table.__getitem__, pieces[1::2])
    check_text(sum(map(len, pieces)))
    return "".join(pieces)


def split(value: Json, delimiter: Json, limit: Json = None) -> list[str]:
    text, mark = php.text(value), php.text(delimiter)
    count = 0 if limit is None else php.integer(limit) or 1
    if not mark:
        size = max(count, 1)
        check_items(len(text) / size)
        return [hold(text[at : at + size]) for at in range(0, len(text), size)] or [""]
    check_items(count if count > 0 else text.count(mark))
    pieces = text.split(mark, count - 1 if count > 0 else -1)
    for piece in pieces:
        if len(piece) > 100:  # shorter ones are counted with the list
            hold(piece)
    return pieces[:count] if count < 0 else pieces


def striptags(value: Json, allowable_tags: Json = "") -> str:
    allowed = {name[0] for name in time_checked(re.finditer(r"\w+", lower(allowable_tags)))}
    return _substitute(
        _TAG, lambda tag: tag[0] if lower(tag[1]) in allowed else "", php.text(value)
    )


def nl2br(value: Json) -> php.Markup:
    text = replace(escape(value, "html"), {end: f"<br />{end}" for end in _LINE_ENDS})
    return escaped(text, "html")


def spaceless(value: Json) -> str:
    text = _substitute(_GAP, lambda gap: "><", php.text(value)).strip()
    return php.Markup(text) if isinstance(value, php.Markup) else text


def _rounded(value: Json, decimals: Json, rounding: str = ROUND_HALF_UP) -> Decimal:
    """By the digits that the author sees, as PHP does: 1.005 rounds to 1.01."""
    places = php.integer(decimals)
    if abs(places) > MAX_DECIMALS:
        raise Fault(f"a number may be rounded to at most {MAX_DECIMALS} places")
    exact = Decimal(repr(php.cast(value)))
    context = Context(prec=max(exact.adjusted(), 0) + MAX_DECIMALS + 2, rounding=rounding)
    return context.plus(exact.quantize(Decimal(1).scaleb(-places), context=context))


def round_number(value: Json, precision: Json = 0, method: Json = "common") -> int | float:
    if php.text(method) not in _ROUNDINGS:
        raise Fault('the rounding method is "common", "ceil" or "floor"')
    return php.fit(float(_rounded(value, precision, _ROUNDINGS[method])))


def number_format(
    value: Json, decimal: Json = 0, decimal_point: Json = ".", thousand_sep: Json = ","
) -> str:
    return replace(f"{_rounded(value, decimal):,f}", {".": decimal_point, ",": thousand_sep})


def sprintf(template: Json, *values: Json) -> str:
    following = 0

    def fill(match: re.Match[str]) -> str:
        nonlocal following
        position, flags, width, precision, letter = match.groups()
        if letter == "%":
            return "%"
        at = int(position) - 1 if position else following
        following += not position
        if not 0 <= at < len(values):
            raise Fault(f"format has no value for {quote(match[0])}")
        piece = _convert(values[at], letter, int(precision) if precision else None)
        return _pad(piece, flags, int(width or 0), signed=letter in "deEfF")

    return _substitute(_CONVERSION, fill, php.text(template))


def _convert(value: Json, letter: str, precision: int | None) -> str:
    places = 6 if precision is None else precision
    match letter:
        case "s":
            return php.text(value)[:precision]
        case "d":
            return str(int(php.cast(value)))
        case "b" | "o" | "x" | "X":
            return format(int(php.cast(value)) % 2**64, letter)
        case "e" | "E" | "f" | "F":
            spelled = f"{php.cast(value):.{min(places, MAX_DECIMALS)}{letter}}"
            return re.sub(r"(?<=[eE][+-])0", "", spelled)
    raise Fault(f"format does not know {quote('%' + letter)}; write %% for a percent sign")


def _pad(piece: str, flags: str, width: int, *, signed: bool) -> str:
    check_text(width)
    before, custom, after = flags.partition("'")
    fill, flags = (after[0], before + after[1:]) if custom else (" ", flags)
    if signed and "+" in flags and not piece.startswith("-"):
        piece = "+" + piece
    if "-" in flags:
        return piece.ljust(width, fill)
    return piece.zfill(width) if "0" in flags else piece.rjust(width, fill)
