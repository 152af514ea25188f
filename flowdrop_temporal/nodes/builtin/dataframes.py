"""Nodes that make a table of data, and work on it. A large one takes a while, so none is pure."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.values import Json, JsonObject, NodeConfig
from flowdrop_temporal.expressions import ExpressionError
from flowdrop_temporal.nodes.builtin.ports import Setting, must_fit, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.dataframes import operations
from flowdrop_temporal.nodes.dataframes.columns import DateOrder, DecimalMark, columns_of
from flowdrop_temporal.nodes.dataframes.frames import Orient, stacked
from flowdrop_temporal.nodes.dataframes.reading import Header, Reader
from flowdrop_temporal.nodes.decorator import node

_DATA = Field(description="Rows as objects or lists, columns as lists, or JSON or CSV")
_TABLE = Field(description="A dataframe or rows. For merge, a list of them")
_FORMAT = Field(description="With csv, the output csv has the table as text too")
_ORIENT = Field(description="Rows in a list or by label, columns as lists, or rows as lists")
_HEADER = Field(description="Whether rows that are lists begin with the names of the columns")
_COLUMNS = Field(
    description="To select, sort by (-name for descending), group by, aggregate or merge on"
)
_ROWS = Field(ge=0, description="For head and tail")
_CONDITION = Field(description='For filter, such as: amount > 100 and row["Ship to"] == "Oslo"')
_MARK = Field(description="Whether 1,234 is over a thousand (point) or under two (comma)")
_ORDER = Field(description="Whether 01/02/2031 is in February (day_first) or in January")


class DataToDataframeOutputs(TypedDict):
    dataframe: JsonObject
    format: str
    rows_count: int
    columns_count: int
    include_index: bool
    orient: str
    csv: str


@node(executor="flowdrop_node_processor:data_to_dataframe", category="data")
def data_to_dataframe(
    context: Context,
    data: Annotated[Json, _DATA] = None,
    format: Setting[Annotated[Literal["json", "csv"], _FORMAT]] = "json",
    include_index: Annotated[bool, setting("includeIndex")] = False,
    orient: Setting[Annotated[Orient, _ORIENT]] = "records",
    header: Setting[Annotated[Header, _HEADER]] = "auto",
) -> DataToDataframeOutputs:
    """Makes a table of rows, columns, JSON or CSV."""
    fits = partial(must_fit, context)
    frame = stacked(Reader("data", fits, header).frames(data))
    index: list[Json] = frame.index or list(range(len(frame.rows)))
    frame = replace(frame, index=index if include_index else [])
    return DataToDataframeOutputs(
        dataframe=frame.written(fits, orient),
        format=format,
        rows_count=len(frame.rows),
        columns_count=len(frame.columns),
        include_index=include_index,
        orient=orient,
        csv=frame.as_csv() if format == "csv" else "",
    )


class DataframeOperationsOutputs(TypedDict):
    result: JsonObject
    operation: str
    input_rows: int
    output_rows: int
    columns: list[str]
    rows: int


def _check_condition(settings: NodeConfig) -> Iterator[tuple[str, str]]:
    from flowdrop_temporal.nodes.dataframes.conditions import compiled

    condition = settings.get("condition")
    if settings.get("operation") == "filter" and isinstance(condition, str):
        try:
            compiled("" if "${{" in condition else condition)
        except ExpressionError as error:
            yield "condition", str(error)


@node(
    executor="flowdrop_node_processor:dataframe_operations",
    category="data",
    check_expressions=_check_condition,
)
def dataframe_operations(
    context: Context,
    dataframe: Annotated[Json, _TABLE] = None,
    operation: Setting[
        Literal["head", "tail", "select", "filter", "sort", "group", "aggregate", "merge"]
    ] = "head",
    columns: Setting[Annotated[list[str], _COLUMNS]] = [],
    rows: Setting[Annotated[int, _ROWS]] = 5,
    condition: Setting[Annotated[str | None, _CONDITION]] = "",
    decimal_mark: Setting[Annotated[DecimalMark, _MARK]] = "auto",
    date_order: Setting[Annotated[DateOrder, _ORDER]] = "auto",
) -> DataframeOperationsOutputs:
    """Cuts, filters, sorts, groups, aggregates or merges tables."""
    from flowdrop_temporal.nodes.dataframes.conditions import matching, needed_columns

    fits, names = partial(must_fit, context), list(dict.fromkeys(columns))
    frames = Reader("dataframe", fits).frames(dataframe)
    keys = [operations.sort_key(frames[0], name) for name in names]
    needed = [] if operation in ("head", "tail") else names
    if operation == "sort":
        needed = [name for name, _ in keys]
    elif operation == "filter":
        needed = needed_columns(condition or "")
    frames = [each.calling(needed) for each in frames]
    frame = stacked(frames)
    frame.must_have(needed)
    count, cells = len(frame.rows), columns_of(frame, decimal_mark, date_order)
    result = None
    match operation:
        case "head":
            frame = frame.taking(range(min(rows, count)))
        case "tail":
            frame = frame.taking(range(max(count - rows, 0), count))
        case "select" if names:
            frame = replace(frame, columns=names)
        case "filter":
            frame = frame.taking(matching(frame, cells, condition or ""))
        case "sort":
            frame = operations.sorted_by(frame, cells, keys)
        case "group" if names:
            result = operations.grouped(frame, names, fits)
        case "aggregate":
            others = (each for each in cells.values() if each.name not in frame.grouped_by)
            names = names or [each.name for each in others if each.has_numbers]
            if frame.grouped_by:
                frame = operations.aggregated_by_group(frame, cells, names, fits)
            else:
                result = operations.aggregated(frame, cells, names)
        case "merge" if names:
            frames[0].must_have(names)
            frame = reduce(partial(operations.joined, names=names, must_fit=fits), frames)
    result = result or frame.written(fits)
    return DataframeOperationsOutputs(
        result=result,
        operation=operation,
        input_rows=count,
        output_rows=len(result["data"]),
        columns=names,
        rows=rows,
    )
