"""Numbers as people and spreadsheets spell them: `1,234.50`, `1.234,50 €`, `(12)`, `7%`."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple, TypeAlias

from flowdrop_temporal.core.values import Json

Mark: TypeAlias = Literal["point", "comma"]

_LONGEST = 100
_UNIT = r"[A-Z]{0,2}\$|[€£¥₹₽₩₺%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|kr\.?|zł"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?(?P<inner>[-+]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<behind>-?) ?(?P<after>{_UNIT})?(?(open)\))"
)
_PLAINER = str.maketrans("\u2212\u2019\u00a0\u202f\u2009", "-'   ")
_MARKS: dict[Mark, str] = {"point": ".", "comma": ","}
_DIGITS: dict[Mark, re.Pattern[str]] = {
    # The second way to group digits is India's.
    "point": re.compile(r"(\d*|[1-9]\d{0,2}([,' ])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}([.' ])\d{3}(\2\d{3})*)(,\d+)?"),
}


class Spelling(NamedTuple):
    """What a cell is worth under each decimal mark that it fits, and its currency or `%`."""

    values: dict[Mark, Decimal]
    unit: str = ""


def spelling_of(cell: Json) -> Spelling | None:
    if type(cell) in (int, float):
        return Spelling(dict.fromkeys(_MARKS, Decimal(str(cell))))
    if not isinstance(cell, str) or len(cell := cell.strip()) > _LONGEST:
        return None
    if not (parts := _DRESSED.fullmatch(cell.translate(_PLAINER))):
        return None
    signs = [each for each in parts.group("open", "sign", "inner", "behind") if each]
    if len(signs) > 1 or (parts["before"] and parts["after"]):
        return None
    sign, digits = "-" * (signs not in ([], ["+"])), parts["digits"]
    values = {}
    for mark, character in _MARKS.items():
        if _DIGITS[mark].fullmatch(digits):
            integer, _, fraction = digits.partition(character)
            integer = "".join(filter(str.isdigit, integer))
            values[mark] = Decimal(f"{sign}0{integer}.{fraction}{parts['power'] or ''}")
    return Spelling(values, parts["before"] or parts["after"] or "") if values else None


def is_number(cell: Json) -> bool:
    return spelling_of(cell) is not None


def needs_decimal_comma(text: str) -> bool:
    """Whether a text is a number only if its comma is the decimal mark."""
    found = spelling_of(text) if "," in text else None
    return found is not None and "point" not in found.values
