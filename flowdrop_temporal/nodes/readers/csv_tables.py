"""CSV as spreadsheets and people write it, for `message_to_data`.

What could be read in two ways raises `ValueError`, which names the setting that decides it.
"""

import _csv
import importlib.util
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile

from flowdrop_temporal.core.limits import MAX_STORED_BYTES

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SAMPLE_CHARS = 1_000_000
_SAMPLE_ROWS = 100

_QUOTED = r'"(?:[^"]++|"")*+"'
_QUOTED_CELL = re.compile(rf"(?<![^,;\t|\r\n]) *+{_QUOTED}")
_EXCELS_HINT = re.compile(r'(?i)"?sep=([^\w"\r\n])"?[,;\t ]*+(?![^\r\n])')
_TITLE_OR_NOTE = re.compile(r"\s*+(?:# |.++\n *+\n.++\n.)")
_IF_A_TITLE = "If it is a title, set header_line to the header's line; if not, set delimiter"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)?")
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*+")  # or a date, or a time

# A cell's limit, 131,072 characters at first, belongs to the module. The team's own code may run
# in this process and rely on it, so we raise it in a copy of the module.
assert _csv.__spec__ and _csv.__spec__.loader
csv = importlib.util.module_from_spec(_csv.__spec__)
_csv.__spec__.loader.exec_module(csv)
csv.field_size_limit(MAX_STORED_BYTES)

_Rows = Iterator[tuple[int, list[str]]]


def read_csv(
    text: str, delimiter: str, header_line: int, must_fit: Callable[[int], None]
) -> list[dict[str, str | None]]:
    """An object for each row. `must_fit` is given their least size before they are built."""
    text, skipped = _from_line(text, header_line), max(header_line - 1, 0)
    if hint := _EXCELS_HINT.match(text):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    try:
        return _records(text, delimiter, skipped, header_line > 0, must_fit)
    except ValueError:
        tried = [delimiter] if delimiter else _DELIMITERS
        found = {each: line for each in tried if (line := _header_under_title(text, each))}
        if header_line != 1 or len(found) != 1:
            raise
    [(delimiter, line)] = found.items()
    return _records(_from_line(text, line), delimiter, line - 1, True, must_fit)


def _records(
    text: str, delimiter: str, skipped: int, has_header: bool, must_fit: Callable[[int], None]
) -> list[dict[str, str | None]]:
    delimiter = delimiter or _delimiter_of(text, has_header=has_header)
    rows = _rows(text, delimiter, skipped)
    if has_header:
        line, header = next(rows, (0, []))
    else:
        width = max((_width(row) for _, row in _rows(text, delimiter, skipped)), default=0)
        line, header = 0, [str(number + 1) for number in range(width)]
    columns = _columns(header, line)
    named, row_size = set(columns.values()), sum(len(name) + 5 for name in columns)
    records: list[dict[str, str | None]] = []
    for number, row in rows:
        must_fit((len(records) + 1) * row_size)
        for at, cell in enumerate(row):
            if cell and at and at not in named:
                raise ValueError(_unnamed(number, at, line, header))
        if row[0] and 0 not in named:  # pandas and R give the column of row labels no name
            columns, named = {"": 0, **columns}, {0, *named}
            records = [{"": "", **record} for record in records]
        records.append({name: row[at] if at < len(row) else None for name, at in columns.items()})
    return records


def _header_under_title(text: str, delimiter: str) -> int | None:
    """The line of the header, if the one-value rows above it can only be a title.

    Their shape does not prove it: `name`, `Smith, Jo`, `Doe, Al` is one column, with its header.
    """
    sample: list[tuple[int, list[str]]] = []
    with suppress(ValueError):  # the sample may end within quotes
        sample += islice(_rows(text[:_SAMPLE_CHARS], delimiter, 0), _SAMPLE_ROWS)
    titles = list(takewhile(lambda each: sum(map(bool, each[1])) == 1, sample))
    if not 0 < len(titles) <= len(sample) - 2:
        return None
    (line, header), *rows = sample[len(titles) :]
    names = header[: _width(header)]
    if not all(names) or any(map(_NUMBER.fullmatch, names)):
        return None
    if any(len(row) < len(names) for _, row in rows):
        return None
    columns = ([row[at] for _, row in rows if row[at]] for at in range(len(names)))
    has_numbers = any(cells and all(map(_NUMBER.fullmatch, cells)) for cells in columns)
    is_set_apart, is_padded = line > titles[-1][0] + 1, len(titles[0][1]) == len(header)
    signs = has_numbers + is_set_apart + (is_padded or len(names) > 2)
    return line if signs >= 2 or (has_numbers and len(titles) == 1) else None


def _from_line(text: str, line: int) -> str:
    for number, found in enumerate(_LINE.finditer(text), 1):
        if number >= line and (found[0] or line <= 1):
            return text[found.start() :]
    raise ValueError(f"it ends before line {line}, which header_line names")


def _delimiter_of(text: str, *, has_header: bool) -> str:
    """The delimiter that splits the header, and splits the most rows into as many cells."""
    sample = _QUOTED_CELL.sub(lambda cell: "x" if cell[0].strip(' "') else "", text[:_SAMPLE_CHARS])
    lines = re.split(r"\r\n?|\n", sample)
    header, *rows = [line for line in lines if line.strip(",;\t| ")] or [""]
    counts = {each: header.count(each) for each in _DELIMITERS if each in header}
    even = {each: sum(row.count(each) == n for row in rows) for each, n in counts.items()}
    best = [each for each in even if even[each] == max(even.values())] or [","]
    if len(best) > 1:
        kinds = " or ".join(_DELIMITERS[each] for each in best)
        raise ValueError(f"its cells could be separated by {kinds}: set delimiter")
    # Under a title, or in a single column of lists, the rows have one that the first line lacks.
    parted = {each: sum(each in row for row in rows) for each in _DELIMITERS}
    for each in sorted(_DELIMITERS.keys() - even.keys()):
        if parted[each] > max(parted[best[0]] if even else 0, 1) and 2 * parted[each] >= len(rows):
            fault = f"its rows have {_DELIMITERS[each]}, and its first line has none"
            raise ValueError(f"{fault}. {_IF_A_TITLE}")
    if not even and has_header and _TITLE_OR_NOTE.match("\n".join(lines)):
        raise ValueError(f"it has one column, and its first line stands apart. {_IF_A_TITLE}")
    return best[0]


def _rows(text: str, delimiter: str, skipped: int) -> _Rows:
    """The rows that have a value, each with the line that it begins on."""
    lines = io.StringIO(_unpadded(text, delimiter), newline="")
    reader, line = csv.reader(lines, delimiter=delimiter, strict=True), skipped + 1
    try:
        for row in reader:
            if any(row):
                yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        advice = 'A cell that begins with " ends with one, and has "" for each " within it'
        raise ValueError(f"line {line}: {error}. {advice}") from None


def _unpadded(text: str, delimiter: str) -> str:
    """Strip the blanks around cells, which the reader cannot tell from those inside quotes."""
    within, blank = rf"[^{re.escape(delimiter)}\r\n]", "[{}]".format(" \t".replace(delimiter, ""))
    quoted = rf"(?<!{within}){blank}*+({_QUOTED}){blank}*+"
    padding = rf"(?<!{within}){blank}++|(?<!{blank}){blank}++(?!{within})"
    return re.sub(f"{quoted}|{padding}", lambda found: found[1] or "", text)


def _width(row: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _columns(header: list[str], line: int) -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, name in enumerate(header):
        if "\0" in name:
            raise ValueError("it has NUL characters, as a workbook or UTF-16 read as UTF-8 has")
        if name in columns:
            raise ValueError(
                f"columns {columns[name] + 1} and {at + 1} have the same name, {name!r:.100}, in"
                f" line {line}. Rename one, or set header_line to 0 to have columns by number"
            )
        if name:
            columns[name] = at
    return columns


def _unnamed(line: int, at: int, header_line: int, header: list[str]) -> str:
    fault = f"line {line} has a value in column {at + 1}, which has no name in line {header_line}"
    advice = "set header_line to the line with the columns' names, or to 0 if there is none"
    if at >= len(header):
        return f"{fault}. Put quotes around a cell that holds the delimiter, or {advice}"
    return f"{fault}. Name the column, or {advice}"
