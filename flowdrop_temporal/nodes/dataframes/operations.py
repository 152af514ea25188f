"""Sorting, grouping, aggregating and joining tables."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from flowdrop_temporal.core.values import JsonObject
from flowdrop_temporal.nodes.dataframes.columns import FIGURES, Column, key_of
from flowdrop_temporal.nodes.dataframes.frames import Frame, MustFit

_DIRECTED = re.compile(r"(?is)(-?)(.*?)(?: (asc|desc))?")


def sort_key(frame: Frame, key: str) -> tuple[str, bool]:
    """The column that a key names, and whether `-` before it or ` desc` after it turns it round."""
    if key in frame.columns or not (parts := _DIRECTED.fullmatch(key)):
        return key, False
    return parts[2], bool(parts[1]) or (parts[3] or "").lower() == "desc"


def sorted_by(frame: Frame, columns: Mapping[str, Column], keys: list[tuple[str, bool]]) -> Frame:
    """Rows that are alike keep their order, and blanks come last."""
    places = list(range(len(frame.rows)))
    for name, is_descending in reversed(keys if places else []):  # so that the first key wins
        meanings = columns[name].meanings
        given = [at for at in places if at in meanings]
        given.sort(key=columns[name].rank, reverse=is_descending)
        places = given + [at for at in places if at not in meanings]
    return frame.taking(places)


def grouped(frame: Frame, names: list[str], must_fit: MustFit) -> JsonObject:
    """The rows of each group, under its values with `|` between them."""
    records, data = frame.records(must_fit), {}
    for key, places in _groups(frame, names).items():
        # Escaped, or the groups ("a|b", "c") and ("a", "b|c") would be one.
        parts = [re.sub(r"[|\\]", r"\\\g<0>", part) for part in key] if len(key) > 1 else key
        data["|".join(parts)] = [records[at] for at in places]
    return frame.holding(data, names, list(data))


def aggregated(frame: Frame, columns: Mapping[str, Column], names: list[str]) -> JsonObject:
    """Each column's figures, under its name."""
    data = {}
    for name in names:
        column = columns.get(name) or Column(frame, name, {}, "auto", "auto")  # with no rows
        data[name] = column.figures(list(column.cells))
    return {"data": data, "columns": names, "index": names}


def aggregated_by_group(
    frame: Frame, columns: Mapping[str, Column], names: list[str], must_fit: MustFit
) -> Frame:
    """A row for each group, with the group's values and with figures such as `amount_sum`."""
    groups = list(_groups(frame, frame.grouped_by).values())
    must_fit(len(groups) * len(names) * len(FIGURES) * 10)
    rows = [{name: frame.rows[each[0]].get(name) for name in frame.grouped_by} for each in groups]
    group_of = {at: number for number, places in enumerate(groups) for at in places}
    for name in names:
        filled = defaultdict(list)
        for at in columns[name].cells:
            filled[group_of[at]].append(at)
        for number, row in enumerate(rows):
            row |= {f"{name}_{k}": v for k, v in columns[name].figures(filled[number]).items()}
    return replace(frame, columns=list(rows[0]), rows=rows, grouped_by=[])


def joined(left: Frame, right: Frame, names: list[str], must_fit: MustFit) -> Frame:
    """Each row of `left`, once with each row of `right` that agrees in these columns, or alone."""
    right.must_have(names)
    taken = {*left.columns, *right.columns}
    renamed = {name: name for name in right.columns if name not in names}
    for name in (each for each in left.columns if each in renamed):
        while renamed[name] in taken:
            renamed[name] += "_2"
        taken.add(renamed[name])
    others = {key: places for key, places in _groups(right, names).items() if all(key)}
    pairs = [(row, others.get(key_of(row, names), ())) for row in left.rows]
    columns = [*left.columns, *renamed.values()]
    must_fit(sum(len(places) or 1 for _, places in pairs) * 5 * len(columns))
    added = [{renamed[k]: v for k, v in row.items() if k in renamed} for row in right.rows]
    rows = [row | more for row, places in pairs for more in [added[at] for at in places] or [{}]]
    return Frame(columns, rows, has_decimal_comma=left.has_decimal_comma or right.has_decimal_comma)


def _groups(frame: Frame, names: list[str]) -> dict[tuple[str, ...], list[int]]:
    groups = defaultdict(list)
    for at, row in enumerate(frame.rows):
        groups[key_of(row, names)].append(at)
    return groups
