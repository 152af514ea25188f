"""Tables, as people send them."""

import pytest

from flowdrop_temporal.core.errors import InvalidWorkflowError
from tests.support.jobs import Job

cases = pytest.mark.parametrize
ANN, BOB = {"name": "Ann", "age": 30}, {"name": "Bob", "age": 4}
AS_TEXT = [{"name": "Ann", "age": "30"}, {"name": "Bob", "age": "4"}]
ORDERS = [
    {"id": 1, "city": "Oslo", "Unit price": "1,200.50", "qty": "2", "paid": "no"},
    {"id": 2, "city": "rome", "Unit price": 9, "qty": 10, "paid": True, "tags": ["gift"]},
    {"id": 3, "city": "Oslo ", "Unit price": "n/a", "qty": 0, "paid": "Yes"},
    {"id": 4, "city": None, "Unit price": "0.1", "qty": 3},
    {"id": 5, "city": "Zug", "qty": "", "paid": "false"},
]


async def table(data, **config):
    return await Job("data_to_dataframe", **config).outputs(data=data)


async def done(data, operation, *columns, **config):
    job = Job("dataframe_operations", operation=operation, columns=list(columns), **config)
    return (await job.outputs(dataframe=data))["result"]


async def refusal(data, operation, *columns, **config):
    job = Job("dataframe_operations", operation=operation, columns=list(columns), **config)
    return await job.error(dataframe=data)


def column(*cells):
    return [{"x": cell} for cell in cells]


def ids(result):
    return [row["id"] for row in result["data"]]


@cases(
    ("data", "rows"),
    [
        ([ANN, BOB], [ANN, BOB]),
        ({"name": ["Ann", "Bob"], "age": [30, 4]}, [ANN, BOB]),
        ({"a": ANN, "b": BOB}, [ANN, BOB]),
        ({"name": {"0": "Ann", "7": "Bob"}, "age": {"0": 30, "7": 4}}, [ANN, BOB]),
        ({"columns": ["name", "age"], "data": [["Ann", 30], ["Bob", 4]]}, [ANN, BOB]),
        ([["name", "age"], ["Ann", 30], [], ["Bob", 4]], [ANN, BOB]),
        ({"range": "A1:B3", "values": [["name", "age"], ["Ann", "30"], ["Bob", "4"]]}, AS_TEXT),
        ({"headers": ["name", "age"], "rows": [["Ann", 30], ["Bob", 4]]}, [ANN, BOB]),
        ({"id": [1, 2], "tags": [["x"], []]}, [{"id": 1, "tags": ["x"]}, {"id": 2, "tags": []}]),
        ({"people": [ANN, BOB]}, [ANN, BOB]),
        ({"success": True, "data": [ANN, BOB]}, [ANN, BOB]),
        ([[ANN], [], [BOB]], [ANN, BOB]),
        ('\ufeff[{"name": "Ann", "age": 30}]', [ANN]),
        ('{"name": "Ann", "age": 30}\r\n{"name": "Bob", "age": 4}\r\n', [ANN, BOB]),
        ("name;age\r\nAnn;30\r\nBob;4\r\n", AS_TEXT),
        ({"$type": "file", "text": "name,age\nAnn,30\nBob,4"}, AS_TEXT),
        (ANN | {"tags": ["x"]}, [ANN | {"tags": ["x"]}]),
        ([["Ann", 30], ["Bob"]], [{"0": "Ann", "1": 30}, {"0": "Bob", "1": None}]),
        (
            [{"a": 1}, None, {"b": 0}],
            [{"a": 1, "b": None}, dict.fromkeys("ab"), {"a": None, "b": 0}],
        ),
        ([3, "x", None], [{"value": 3}, {"value": "x"}, {"value": None}]),
        *((empty, []) for empty in (None, "", "a,b", [], [[], []], {}, {"data": [], "next": None})),
    ],
)
async def test_a_table_is_read_from_each_shape_that_people_send(data, rows):
    made, names = await table(data), list(rows[0]) if rows else []
    assert made["dataframe"] == {"data": rows, "columns": names, "index": []}
    assert (made["rows_count"], made["columns_count"]) == (len(rows), len(names))


@cases(
    ("data", "cause"),
    [
        ([["name", "city"], ["Ann", "Oslo"]], "could be names of columns, or values"),
        ([["Sales"], ["name", "age"], ["Ann", 30]], "could be names of columns, or values"),
        ([["a", "a"], [1, 2]], 'two columns named "a"'),
        ({"a": [1, 2], "b": [1]}, '"a" of data has 2 cells and "b" has 1'),
        ({"total": 2, "people": [ANN, BOB]}, 'or hold its rows under "people"'),
        ([ANN, 5], "rows 1 and 2 of data are of different kinds"),
        ('[{"a": 1}, {"a"', "data is not valid JSON"),
        ("Service unavailable", "and no table"),
        ("a,b\n1,2,3", "data is not valid CSV"),
    ],
)
async def test_data_that_could_be_read_in_two_ways_is_refused_with_the_cause(data, cause):
    assert cause in await Job("data_to_dataframe").error(data=data)


async def test_header_decides_what_the_first_row_is():
    lists = [["name", "city"], ["Ann", "Oslo"]]
    assert (await table(lists, header="first_row"))["dataframe"]["columns"] == lists[0]
    assert (await table(lists, header="none"))["rows_count"] == 2


@cases(
    ("orient", "data"),
    [
        ("records", [ANN, BOB]),
        ("index", {"a": ANN, "b": BOB}),
        ("columns", {"name": ["Ann", "Bob"], "age": [30, 4]}),
        ("split", [["Ann", 30], ["Bob", 4]]),
    ],
)
async def test_each_orient_counts_rows_and_is_read_back_with_its_labels(orient, data):
    made = await table({"a": ANN, "b": BOB}, orient=orient, includeIndex=True)
    assert (made["dataframe"]["data"], made["rows_count"]) == (data, 2)
    result = await done(made["dataframe"], "sort", "age")
    assert result == {"data": [BOB, ANN], "columns": ["name", "age"], "index": ["b", "a"]}


async def test_csv_keeps_every_digit_and_runs_no_formula():
    made = await table([{"a": "=1+1", "b": 0.1 + 0.2}, {"a": 'x,"y"', "b": "-5"}], format="csv")
    assert made["csv"] == 'a,b\r\n\'=1+1,0.30000000000000004\r\n"x,""y""",-5\r\n'


async def test_sparse_rows_are_refused_before_they_are_filled_in():
    rows = [{f"c{at}": at} for at in range(5000)]
    assert (await Job("data_to_dataframe").error(data=rows)).startswith("value_too_large")
    assert (await done(rows, "aggregate"))["data"]["c4999"]["sum"] == 4999


async def test_head_tail_and_select():
    for operation, rows, kept in [("head", 2, [1, 2]), ("tail", 2, [4, 5]), ("tail", 0, [])]:
        assert ids(await done(ORDERS, operation, rows=rows)) == kept
    assert ids(await done(ORDERS, "tail", rows=9)) == [1, 2, 3, 4, 5]
    assert (await done(ORDERS, "select", "paid", "id"))["data"][3] == {"paid": None, "id": 4}
    outputs = await Job("dataframe_operations", rows=2).outputs(dataframe=ORDERS)
    assert [outputs[port] for port in ("input_rows", "output_rows", "rows")] == [5, 2, 2]


@cases(
    ("condition", "kept"),
    [
        ("qty > 2", [2, 4]),
        ("qty < 3", [1, 3]),
        ("qty == 0", [3]),
        ("qty == null", [5]),
        ("qty in [2, '10']", [1, 2]),
        ('row["Unit price"] > 5', [1, 2]),
        ('row["Unit price"] * qty == 0.3', [4]),
        ('max(row["Unit price"], qty) > 1000', [1]),
        ('city == "Oslo" and paid', [3]),
        ('city != "Oslo"', [2, 4, 5]),
        ("not paid", [1, 4, 5]),
        ('paid == "yes"', [2, 3]),
        ('paid starts with "n" or paid contains "Y"', [1, 3]),
        ('tags contains "gift" or city starts with "Z"', [2, 5]),
        ("not empty", [1, 2, 3, 4, 5]),
        ("empty", []),
    ],
)
async def test_a_filter_compares_cells_by_what_they_mean(condition, kept):
    assert ids(await done(ORDERS, "filter", condition=condition)) == kept


async def test_a_filter_names_its_mistakes():
    assert "in row 1" in await refusal(ORDERS, "filter", condition="city > 5")
    for condition in ("quantity > 5", 'row["quantity"] > 5'):
        assert 'no column "quantity"' in await refusal(ORDERS, "filter", condition=condition)
    with pytest.raises(InvalidWorkflowError, match="condition failed to compile"):
        Job("dataframe_operations", operation="filter", condition="qty = 5")
    codes = column("0420", "420")
    assert (await done(codes, "filter", condition='x == "420"'))["data"] == codes[1:]


@cases(
    ("keys", "order"),
    [
        (["qty"], [3, 1, 4, 2, 5]),
        (["-qty"], [2, 4, 1, 3, 5]),
        (["Unit price desc"], [1, 2, 4, 3, 5]),
        (["city", "-id"], [3, 1, 2, 5, 4]),
    ],
)
async def test_a_sort_goes_by_value_and_puts_blanks_last(keys, order):
    assert ids(await done(ORDERS, "sort", *keys)) == order


@cases(
    "days",
    [
        ["31/12/2030", "02/01/2031", "01/02/2031 08:00"],
        ["12/31/2030", "1/2/2031 9:00 AM", "1/2/2031 1:00 PM"],
        ["9.3.2031", "10.03.2031"],
        ["Mar 5, 2031", "Apr 1, 2031"],
        ["2031-01-01T10:00:00+02:00", "2031-01-01T09:00:00Z"],
    ],
)
async def test_dates_are_in_order_of_time(days):
    assert (await done(column(*reversed(days)), "sort", "x"))["data"] == column(*days)
    assert (await done(column(*days), "aggregate", "x"))["data"]["x"]["max"] == days[-1]


async def test_a_date_that_could_be_two_days_needs_a_setting():
    days = column("01/02/2031", "02/01/2031")
    assert "set date_order" in await refusal(days, "sort", "x")
    kept = await done(days, "filter", condition='x >= "2031-02-01"', date_order="day_first")
    assert kept["data"] == days[:1]
    kept = await done(days, "filter", condition='x == "2031-02-01"', date_order="month_first")
    assert kept["data"] == days[1:]


@cases(
    ("cells", "figures"),
    [
        ([0.1, "0.2", None, "", " N/A "], [2, 0.3, 0.15, 0.1, 0.2]),
        (["1,234", "0.5"], [2, 1234.5, 617.25, 0.5, 1234]),
        (["1.234", "12,50 €"], [2, 1246.5, 623.25, 12.5, 1234]),
        (["$1,000.00", "($250.00)", "-$50", "\u22121e2"], [4, 600, 150, -250, 1000]),
        (["1\u00a0000,5", "9"], [2, 1009.5, 504.75, 9, 1000.5]),
        (["1.005", "1.005"], [2, 2.01, 1.005, 1.005, 1.005]),
        ([2**60, "1", 2], [3, 2**60 + 3, (2**60 + 3) / 3, 1, 2**60]),
        ([None, "n/a"], [0, 0, None, None, None]),
        (["bob", "Cy", None], [2, None, None, "bob", "Cy"]),
    ],
)
async def test_figures_are_exact_and_leave_out_blanks(cells, figures):
    result = await done(column(*cells), "aggregate", "x")
    named = dict(zip(("count", "sum", "avg", "min", "max"), figures, strict=True))
    assert result == {"data": {"x": named}, "columns": ["x"], "index": ["x"]}


@cases(
    ("rows", "cause"),
    [
        (column(1, "12 apples"), '"12 apples" in row 2, which is not a number'),
        (column(1, True), '"true" in row 2, which is not a number'),
        (column("1,234", "5"), "could be 1234 or 1.234: set decimal_mark"),
        (column("1,5", "2.5"), "differ in their decimal mark"),
        (column("$5", "€5"), "not in one unit"),
        (column("5%", 0.1), "not in one unit"),
        ([{"x": 1}, {"x": 2}, {"x": 3, "name": "Total"}], "would count twice"),
        ([{"y": 1}], 'there is no column "x"; there are "y"'),
    ],
)
async def test_a_figure_that_could_be_wrong_is_refused(rows, cause):
    assert cause in await refusal(rows, "aggregate", "x")


async def test_a_filter_does_not_lose_the_sign_of_a_decimal_comma():
    kept = await done(column("1.234", "12,5"), "filter", condition="x > 100")
    assert "set decimal_mark" in await refusal(kept, "aggregate", "x")
    assert (await done(kept, "aggregate", "x", decimal_mark="comma"))["data"]["x"]["sum"] == 1234


async def test_groups_are_kept_apart_and_can_be_aggregated():
    groups = await done(ORDERS, "group", "city")
    members = {key: [row["id"] for row in rows] for key, rows in groups["data"].items()}
    assert members == {"Oslo": [1, 3], "rome": [2], "": [4], "Zug": [5]}
    sums = await done(await done(groups, "aggregate", "qty"), "sort", "-qty_sum")
    assert [(row["city"], row["qty_sum"], row["qty_count"]) for row in sums["data"]] == [
        ("rome", 10, 1),
        (None, 3, 1),
        ("Oslo", 2, 2),
        ("Zug", 0, 0),
    ]
    rows = [{"a": "x|y", "b": "z"}, {"a": "x", "b": "y|z"}, {"a": 1, "b": 2}, {"a": "1", "b": 2.0}]
    assert (await done(rows, "group", "a", "b"))["index"] == ["x\\|y|z", "x|y\\|z", "1|2"]


async def test_merge_appends_tables_or_joins_them_on_columns():
    people = (await table([ANN, BOB, {"age": 1}]))["dataframe"]
    pets = [{"name": "Ann", "age": 2}, {"name": "Ann", "age": 3}, {"name": None, "age": 9}]
    assert [row["age"] for row in (await done([people, pets], "merge"))["data"]] == [
        30,
        4,
        1,
        2,
        3,
        9,
    ]
    joined = await done([people, pets], "merge", "name")
    pairs = [(row["age"], row["age_2"]) for row in joined["data"]]
    assert pairs == [(30, 2), (30, 3), (4, None), (1, None)]
    assert (await refusal([column(*[1] * 2000)] * 2, "merge", "x")).startswith("value_too_large")


@cases("operation", ["tail", "select", "filter", "sort", "group", "merge"])
async def test_no_rows_give_no_rows(operation):
    assert not (await done([], operation, "x", condition="x > 1"))["data"]


async def test_a_column_is_found_in_any_case_unless_a_row_has_it_twice():
    rows = (await table([{"Qty ": 1}, {"qty": 2}, {"QTY": 4}]))["dataframe"]
    assert (await done(rows, "aggregate", "qty"))["data"]["qty"]["sum"] == 7
    assert (await done(rows, "filter", condition="qty > 3"))["data"] == [{"qty": 4}]
    assert (await done([{"x": 1, "X": 2}], "aggregate", "x"))["data"]["x"]["sum"] == 1
