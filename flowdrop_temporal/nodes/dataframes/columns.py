"""What the cells of a column mean. `1,234` and `01/02/2024` are read by the cells around them."""

from datetime import datetime
from decimal import Context, Decimal, localcontext
from functools import cached_property
from typing import Literal, TypeAlias

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.expressions.errors import quote
from flowdrop_temporal.expressions.php import as_boolean
from flowdrop_temporal.nodes.builtin.loose_values import as_number
from flowdrop_temporal.nodes.dataframes import dates
from flowdrop_temporal.nodes.dataframes.frames import Frame, TableError, spelt
from flowdrop_temporal.nodes.dataframes.numbers import Mark, Spelling, spelling_of

DecimalMark: TypeAlias = Literal["auto", "point", "comma"]
DateOrder: TypeAlias = Literal["auto", "day_first", "month_first"]
Meaning: TypeAlias = Decimal | datetime | str | None

FIGURES = ("count", "sum", "avg", "min", "max")

_EXACT = Context(prec=700)  # enough digits to add the smallest float to the largest
_NO_VALUE = {"", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "null", "none"}
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt"}
_OTHER_ORDER = {"auto": (), "day_first": ("%m/", "%m-"), "month_first": ("%d/%m", "%d-%m")}


class Column:
    """`cells` has those that are not blank, by the place of their row."""

    def __init__(
        self, frame: Frame, name: str, cells: dict[int, Json], mark: DecimalMark, order: DateOrder
    ) -> None:
        self.frame, self.name, self.cells, self._mark, self._order = frame, name, cells, mark, order

    @cached_property
    def is_boolean(self) -> bool:
        return all(as_boolean(cell) is not None for cell in self.cells.values())

    @cached_property
    def has_numbers(self) -> bool:
        """Whether most of what the column holds is numbers."""
        given = sum(not _is_no_value(cell) for cell in self.cells.values())
        return 0 < given <= 2 * len(self._spellings)

    @cached_property
    def meanings(self) -> dict[int, Meaning]:
        """Each cell as a number, a date or text. Among numbers or dates, `n/a` is no value."""
        known: dict[int, Meaning] = {**self._dates} or {**self._numbers}
        has_text = not known and not all(map(_is_no_value, self.cells.values()))
        return {
            at: known[at] if at in known else spelt(cell).strip()
            for at, cell in self.cells.items()
            if has_text or not _is_no_value(cell)
        }

    def rank(self, at: int) -> tuple[int, Json, str]:
        """The sort key of a cell that has a meaning: numbers come first, and case counts last."""
        meaning = self.meanings[at]
        return (1, meaning.casefold(), meaning) if isinstance(meaning, str) else (0, meaning, "")

    def figures(self, places: list[int]) -> JsonObject:
        """The figures over these cells. A column with no number has no sum and no average."""
        found = {at: meaning for at in places if (meaning := self.meanings.get(at)) is not None}
        if found and not self._numbers:
            least, most = (self.cells[pick(found, key=self.rank)] for pick in (min, max))
            return dict(zip(FIGURES, (len(found), None, None, least, most), strict=True))
        numbers = {at: each for at, each in found.items() if isinstance(each, Decimal)}
        if (text := next((at for at in found if at not in numbers), None)) is not None:
            raise self._fault(text, "which is not a number: mend it, or filter its row out")
        if not numbers:
            return dict.fromkeys(FIGURES) | {"count": 0, "sum": 0}
        with localcontext(_EXACT):
            total = sum(numbers.values(), Decimal())
            exact = (total, total / len(numbers), min(numbers.values()), max(numbers.values()))
        if (last := self._row_of_totals) is not None and len(numbers) > 1 and numbers.get(last):
            raise self._fault(last, "in a row of totals, which would count twice: filter it out")
        return dict(zip(FIGURES, (len(numbers), *map(self._as_json, exact)), strict=True))

    @cached_property
    def _row_of_totals(self) -> int | None:
        """The last row, if it is called a total and holds the sum of the others."""
        last = max(self._numbers)
        words = {spelt(cell).strip(" :").lower() for cell in self.frame.rows[last].values()}
        with localcontext(_EXACT):
            is_sum = sum(self._numbers.values(), Decimal()) == 2 * self._numbers[last]
        return last if is_sum and words & _TOTALS else None

    def _as_json(self, number: Decimal) -> float:
        rough = as_number(f"a figure of the column {quote(self.name)}", float(number))
        return int(number) if number == number.to_integral_value() else rough

    @cached_property
    def _spellings(self) -> dict[int, Spelling]:
        return {at: found for at, cell in self.cells.items() if (found := spelling_of(cell))}

    @cached_property
    def _numbers(self) -> dict[int, Decimal]:
        units = {each.unit: at for at, each in self._spellings.items()}
        if "%" not in units:  # 5 beside $5 is dollars, but 5 beside 5% may be 500%
            units.pop("", None)
        if len(units) > 1:
            first, second = sorted(units.values())[:2]
            raise self._fault(second, f"and {self._shown(first)}, which are not in one unit")
        mark = self._found_mark() if self._mark == "auto" else self._mark
        return {at: k.values[mark] for at, k in self._spellings.items() if mark in k.values}

    def _found_mark(self) -> Mark:
        spellings = self._spellings.items()
        needed = {next(iter(k.values)): at for at, k in spellings if len(k.values) == 1}
        if len(needed) > 1:
            other = self._shown(needed["point"])
            raise self._fault(needed["comma"], f"and {other}, which differ in their decimal mark")
        if needed:
            return next(iter(needed))
        for at, each in spellings:
            is_plain = "," not in spelt(self.cells[at]) and each.unit in ("", "%")
            is_clear = is_plain and not self.frame.has_decimal_comma
            if each.values["point"] != each.values["comma"] and not is_clear:
                both = " or ".join(f"{value:f}" for value in each.values.values())
                raise self._fault(at, f"which could be {both}: set decimal_mark to point or comma")
        return "point"

    @cached_property
    def _dates(self) -> dict[int, datetime]:
        given = {at: spelt(k).strip() for at, k in self.cells.items() if not _is_no_value(k)}
        texts = {at: text for at, text in given.items() if dates.may_be_date(text)}
        texts = {at: text for at, text in texts.items() if at not in self._spellings}
        if 2 * len(texts) <= len(given):
            return {}
        fitting = dates.readings(set(texts.values()))
        other = _OTHER_ORDER[self._order]
        ways = [each for form, each in fitting.items() if not form.startswith(other)]
        if not ways and any(dates.readings([text]) for text in list(texts.values())[:5]):
            raise self._fault(min(texts), "and not all its dates are real ones of one format")
        for at, text in texts.items():
            if len({each[text] for each in ways}) > 1:
                advice = "set date_order to day_first or month_first"
                raise self._fault(at, f"which could be either of two days: {advice}")
        return {at: ways[0][text] for at, text in texts.items()} if ways else {}

    def _shown(self, at: int) -> str:
        return f"{quote(spelt(self.cells[at]))} in row {at + 1}"

    def _fault(self, at: int, cause: str) -> TableError:
        return TableError(f"the column {quote(self.name)} has {self._shown(at)}, {cause}")


def columns_of(frame: Frame, mark: DecimalMark, order: DateOrder) -> dict[str, Column]:
    """Every column, in one pass over the cells that are there."""
    cells: dict[str, dict[int, Json]] = {name: {} for name in frame.columns}
    for at, row in enumerate(frame.rows):
        for name, cell in row.items():
            if not is_blank(cell):
                cells[name][at] = cell
    return {name: Column(frame, name, each, mark, order) for name, each in cells.items()}


def is_blank(cell: Json) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def key_of(row: JsonObject, names: list[str]) -> tuple[str, ...]:
    """What rows must share to be of one group. `7` and `"7"` do, and `"007"` does not."""
    return tuple(spelt(row.get(name)).strip() for name in names)


def _is_no_value(cell: Json) -> bool:
    return isinstance(cell, str) and cell.strip().lower() in _NO_VALUE
