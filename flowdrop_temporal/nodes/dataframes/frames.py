"""A table, and the forms in which it leaves a node."""

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, JsonObject, dumps
from flowdrop_temporal.expressions.errors import quote
from flowdrop_temporal.expressions.php import numeric
from flowdrop_temporal.nodes.builtin.loose_values import whole

Orient: TypeAlias = Literal["records", "index", "columns", "split"]
MustFit: TypeAlias = Callable[[int], None]

DECIMAL_COMMA = "has_decimal_comma"


class TableError(NodeError):
    """The data is no table, or does not say one thing."""

    code = "validation"


@dataclass(frozen=True)
class Frame:
    """A table. A row may lack cells, so that sparse data stays small until it is written."""

    columns: list[str]
    rows: list[JsonObject]
    index: list[Json] = field(default_factory=list)  # a label for each row, or none at all
    grouped_by: list[str] = field(default_factory=list)
    # Some cell is spelt like 12,5. That is remembered after a filter has dropped the cell, as it
    # is the only sign that 1.234 in this table may be over a thousand.
    has_decimal_comma: bool = False

    def taking(self, places: Iterable[int]) -> Self:
        """These rows, each with its label."""
        places = list(places)
        index = [self.index[at] for at in places] if self.index else []
        return replace(self, rows=[self.rows[at] for at in places], index=index)

    def calling(self, names: Iterable[str]) -> Self:
        """With these names for the columns that differ from them only in case or outer blanks.

        Sources that spell one column in two ways would otherwise each give a part of its sum.
        """
        wanted = set(names)
        by_fold = {_folded(name): name for name in sorted(wanted)}
        alike = (each for each in self.columns if each not in wanted and _folded(each) in by_fold)
        if not (renamed := {each: by_fold[_folded(each)] for each in alike}):
            return self
        rows: list[JsonObject] = [{} for _ in self.rows]
        for row, old in zip(rows, self.rows, strict=True):
            for name, cell in old.items():
                if row.get(name := renamed.get(name, name)) is None:
                    row[name] = cell
                elif cell is not None:  # a row has both, so they are two columns
                    return self
        columns = list(dict.fromkeys(renamed.get(each, each) for each in self.columns))
        grouped_by = [renamed.get(each, each) for each in self.grouped_by]
        return replace(self, columns=columns, rows=rows, grouped_by=grouped_by)

    def must_have(self, names: Iterable[str]) -> None:
        """Refuse a misspelt column. With no rows there is no telling, and no harm."""
        known = set(self.columns)
        for name in names if self.rows else ():
            if name not in known:
                listed = ", ".join(map(quote, self.columns[:20])) + ", ..." * (len(known) > 20)
                raise TableError(f"there is no column {quote(name)}; there are {listed}")

    def records(self, must_fit: MustFit) -> list[JsonObject]:
        """The rows, each with every column."""
        must_fit(len(self.rows) * sum(len(name) + 5 for name in self.columns))
        return [{name: row.get(name) for name in self.columns} for row in self.rows]

    def written(self, must_fit: MustFit, orient: Orient = "records") -> JsonObject:
        data: Json = (records := self.records(must_fit))
        if orient == "index":
            data = dict(zip(map(spelt, self.index or range(len(records))), records, strict=True))
            if len(data) < len(records):
                raise TableError("two rows have one label in the index: choose another orient")
        elif orient == "columns":
            data = {name: [row[name] for row in records] for name in self.columns}
        elif orient == "split":
            data = [list(row.values()) for row in records]
        return self.holding(data, self.columns, self.index)

    def holding(self, data: Json, columns: list[str], index: list[Json]) -> JsonObject:
        """FlowDrop's form of a dataframe."""
        made = {"data": data, "columns": columns, "index": index}
        return made | {DECIMAL_COMMA: True} if self.has_decimal_comma else made

    def as_csv(self) -> str:
        labels = [[label] for label in self.index] or [[]] * len(self.rows)
        rows = ([row.get(name) for name in self.columns] for row in self.rows)
        header = [""] * bool(self.index) + self.columns
        lines = [header, *(label + row for label, row in zip(labels, rows, strict=True))]
        text = io.StringIO()
        csv.writer(text).writerows(map(_for_a_spreadsheet, line) for line in lines if line)
        return text.getvalue()


def stacked(frames: list[Frame]) -> Frame:
    """The rows of each table after those of the one before."""
    if len(frames) == 1:
        return frames[0]
    rows = [row for each in frames for row in each.rows]
    return Frame(
        columns=list(dict.fromkeys(name for each in frames for name in each.columns)),
        rows=rows,
        index=list(range(len(rows))) if any(each.index for each in frames) else [],
        has_decimal_comma=any(each.has_decimal_comma for each in frames),
    )


def spelt(cell: Json) -> str:
    """A cell as text, with all its digits. `1`, `1.0` and `"1"` are spelt alike."""
    if isinstance(cell, str):
        return cell
    return "" if cell is None else dumps(whole(cell) if type(cell) is float else cell).decode()


def _folded(name: str) -> str:
    return name.strip().casefold()


def _for_a_spreadsheet(cell: Json) -> str:
    """Keep a spreadsheet from running a text as a formula."""
    text = spelt(cell)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and numeric(text) is None
    return f"'{text}" if is_formula and text != "-" else text
