"""Reads a table from the shapes in which APIs, spreadsheets, pandas and our own nodes give one."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from flowdrop_temporal.content.files import is_file, text_in
from flowdrop_temporal.core.values import IN_A_FENCE, Json, JsonObject, NotJsonError, loads
from flowdrop_temporal.expressions.errors import quote
from flowdrop_temporal.nodes.dataframes.frames import (
    DECIMAL_COMMA,
    Frame,
    MustFit,
    TableError,
    spelt,
    stacked,
)
from flowdrop_temporal.nodes.dataframes.numbers import is_number, needs_decimal_comma
from flowdrop_temporal.nodes.readers.csv_tables import read_csv

Header: TypeAlias = Literal["auto", "first_row", "none"]

ONLY_COLUMN = "value"

_OPENS_AS_JSON = re.compile(r'\s*+(?:\{|\[\s*+(?:[][{"\d-]|true|false|null|$)|null\s*+$)')
_ONE_VALUE = re.compile(r"\s*+[^,;|\t\r\n]++")
_YEAR = re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Reader:
    """`header` says whether a list of lists, or CSV, begins with the names of its columns."""

    port: str
    must_fit: MustFit
    header: Header = "auto"

    def frames(self, value: Json) -> list[Frame]:
        """The one table that a value is, or the several that it lists."""
        value = self._parsed(value)
        parts = list(value.values()) if isinstance(value, dict) else value
        if _are_tables(parts) if isinstance(value, list) else all(map(_is_frame, parts or [0])):
            return [self._noting_commas(self._frame(each)) for each in parts if each is not None]
        return [self._noting_commas(self._frame(value))]

    def _parsed(self, value: Json) -> list[Json] | JsonObject:
        try:
            if is_file(value) and (value := text_in(value, "text/plain")) is None:
                raise ValueError("the file is not UTF-8 text: set an encoding")
            if isinstance(value, str):
                value = self._text(value.lstrip("\ufeff"))
        except NotJsonError as error:
            raise TableError(f"{self.port} is not valid JSON: {error}") from None
        except ValueError as error:
            advice = "To set how it is read, put a message_to_data before this node"
            raise TableError(f"{self.port} is not valid CSV: {error}. {advice}") from None
        return value if isinstance(value, list | dict) else [] if value is None else [value]

    def _text(self, text: str) -> Json:
        if text.lstrip().startswith("```"):
            raise TableError(f"{self.port} cannot be read, as {IN_A_FENCE}")
        if not _OPENS_AS_JSON.match(text):
            rows = read_csv(text, "", int(self.header != "none"), self.must_fit)
            if not rows and _ONE_VALUE.fullmatch(text):  # such as a service's error message
                raise TableError(f"{self.port} is the text {quote(text.strip())}, and no table")
            return rows
        try:
            return loads(text)
        except NotJsonError as error:
            try:  # as JSON Lines
                return [loads(line) for line in text.split("\n") if line.strip()]
            except NotJsonError:
                raise error from None

    def _frame(self, value: list[Json] | JsonObject) -> Frame:
        if isinstance(value, list):
            return self._of_list(value)
        if _is_frame(value):
            return self._of_frame(value)
        members = list(value.values())
        if members and all(isinstance(each, dict) for each in members):
            return _of_keyed(value)
        names = value.get("columns") or value.get("headers")
        if _are(str, names) and (value.get("rows") == [] or _are(list, value.get("rows"))):
            return self._of_lists(value["rows"], list(map(spelt, names or ())))
        nested = [name for name, each in value.items() if _are(dict, each) or _are(list, each)]
        if nested in (["data"], ["values"]) or len(nested) == len(value) == 1:
            return self._of_list(value[nested[0]])
        if all(isinstance(each, list) for each in members) and len(nested) < max(len(value), 1):
            return self._of_columns(value)
        if nested:
            raise TableError(
                f"{self.port} could be one row, or hold its rows under {quote(nested[0])}:"
                " pick those with a data_extractor, or put the one row in a list"
            )
        # A page with no rows, beside its count or its cursor, is not a row.
        return _of_rows([] if value.get("data") == [] else [value])

    def _of_frame(self, value: JsonObject) -> Frame:
        data, index = value["data"], value.get("index")
        columns = [spelt(name) for name in value["columns"] or ()]
        index = index if isinstance(index, list) else []
        if _is_frame(data):  # FlowDrop's own `split` nests one in another
            return self._of_frame(data)
        if isinstance(data, list):
            frame = self._of_lists(data, columns) if columns and _are(list, data) else None
            frame = frame or self._of_list(data)
        elif list(data) and {*data} == {*map(spelt, index)} and _are_tables([*data.values()]):
            groups = stacked([self._frame(rows or []) for rows in data.values()])
            frame, index = replace(groups, grouped_by=columns), []
        elif _are(dict, [*data.values()]):
            frame = replace(_of_rows([*data.values()]), index=[*data] if index else [])
            columns = [] if {*columns} == {*data} else columns  # as `aggregate` lists its rows
        else:
            frame = self._of_columns(data)
        if frame.grouped_by or not {*frame.columns} & {*columns}:
            columns = [] if frame.rows else columns
        return replace(
            frame,
            columns=list(dict.fromkeys([*columns, *frame.columns])),
            index=index if len(index) == len(frame.rows) else frame.index,
            has_decimal_comma=value.get(DECIMAL_COMMA) is True,
        )

    def _of_list(self, items: list[Json]) -> Frame:
        kinds = [type(each) if isinstance(each, dict | list) else str for each in items]
        given = {kind: at for at, kind in enumerate(kinds) if items[at] not in (None, "", [])}
        if len(given) > 1:
            first, second = sorted(given.values())[:2]
            raise TableError(
                f"rows {first + 1} and {second + 1} of {self.port} are of different kinds: every"
                " row must be an object, or every row a list, or every row one value"
            )
        if list in given:
            return self._of_lists(items, None)
        if str in given:
            return Frame([ONLY_COLUMN], [{ONLY_COLUMN: each} for each in items])
        return _of_rows([each or {} for each in items if each != []])

    def _of_lists(self, lists: list[Json], columns: list[str] | None) -> Frame:
        lists = [each or [] for each in lists]
        if columns is None:
            lists = [each for each in lists if any(cell not in (None, "") for cell in each)]
            if lists and self._has_header(lists):
                columns, lists = [spelt(name).strip() for name in lists[0]], lists[1:]
        columns = columns or []
        width = max([len(columns), *map(len, lists)])
        columns += [""] * (width - len(columns))
        columns = [name or str(at) for at, name in enumerate(columns)]
        if repeated := [name for name, count in Counter(columns).items() if count > 1]:
            raise TableError(f"{self.port} has two columns named {quote(repeated[0])}")
        return Frame(columns, [dict(zip(columns, each, strict=False)) for each in lists])

    def _has_header(self, lists: list[list[Json]]) -> bool:
        if self.header != "auto":
            return self.header == "first_row"
        first = lists[0]
        names = {at for at, cell in enumerate(first) if isinstance(cell, str) and cell.strip()}
        names -= {at for at, cell in enumerate(first) if is_number(cell)}
        values = [cell for at, cell in enumerate(first) if at not in names and spelt(cell).strip()]
        if not names or not all(_YEAR.fullmatch(spelt(cell)) for cell in values):
            return False
        below = (cell for row in lists[1:] for at, cell in enumerate(row) if at in names)
        is_title = len(names) + len(values) == 1 < max(map(len, lists))
        if not is_title and any(is_number(cell) or isinstance(cell, bool) for cell in below):
            return True
        raise TableError(
            f"the first row of {self.port} could be names of columns, or values: set the header"
            " of a data_to_dataframe to first_row or none"
        )

    def _of_columns(self, columns: JsonObject) -> Frame:
        if not all(isinstance(each, list) for each in columns.values()):
            return _of_rows([columns])
        if len(lengths := {len(cells): name for name, cells in columns.items()}) > 1:
            (one, first), (other, second) = list(lengths.items())[:2]
            raise TableError(
                f"the column {quote(first)} of {self.port} has {one} cells and {quote(second)} has"
                f" {other}, so they do not make rows: put null where a cell is missing"
            )
        rows = zip(*columns.values(), strict=True)
        return Frame(list(columns), [dict(zip(columns, row, strict=True)) for row in rows])

    @staticmethod
    def _noting_commas(frame: Frame) -> Frame:
        texts = (cell for row in frame.rows for cell in row.values() if isinstance(cell, str))
        found = frame.has_decimal_comma or any(map(needs_decimal_comma, texts))
        return replace(frame, has_decimal_comma=found)


def _of_rows(rows: list[JsonObject]) -> Frame:
    return Frame(list(dict.fromkeys(name for row in rows for name in row)), rows)


def _of_keyed(members: dict[str, JsonObject]) -> Frame:
    """Rows by their labels or, as pandas writes by default, columns of cells by row number."""
    inner = list(dict.fromkeys(key for each in members.values() for key in each))
    if not inner or not all(key.isdecimal() and not _YEAR.fullmatch(key) for key in inner[:100]):
        return replace(_of_rows(list(members.values())), index=list(members))
    rows: dict[str, JsonObject] = {key: {} for key in inner}
    for name, cells in members.items():
        for key, cell in cells.items():
            rows[key][name] = cell
    return Frame(list(members), list(rows.values()), index=list(rows))


def _is_frame(value: Json) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("data"), list | dict):
        return False
    columns = value.get("columns")
    return columns == {} or (isinstance(columns, list) and not _are(dict, columns))


def _are(kind: type, items: Json) -> bool:
    """Whether this is a list with some members of this kind, and none other but `null`."""
    given = [each for each in items if each is not None] if isinstance(items, list) else []
    return bool(given) and all(isinstance(each, kind) for each in given)


def _are_tables(parts: list[Json]) -> bool:
    given = [each for each in parts if each not in (None, [])]
    return bool(given) and all(_is_frame(each) or _are(dict, each) for each in given)
