"""CSV as spreadsheets and people write it."""

import csv
import io
import random

import pytest

from tests.support.jobs import Job

cases = pytest.mark.parametrize

CLEAN = [{"sku": "bolt", "price": "3,50"}, {"sku": "nut", "price": "8"}]


async def rows(text, **settings):
    return (await Job("message_to_data", format="csv", **settings).outputs(message=text))["data"]


@cases(
    "text",
    [
        'sku,price\rbolt,"3,50"\rnut,8',
        "\ufeffsku;price\r\nbolt;3,50\r\nnut;8\r\n",
        "sku\tprice\nbolt \t 3,50\nnut\t8\n",
        "sku|price\nbolt|3,50\nnut|8\n",
        '"sku";"price"\n"bolt";"3,50"\n"nut";"8"\n',
        "sep=;\nsku;price\nbolt;3,50\nnut;8\n",
        '\ufeff"sep=^"\r\nsku^price\r\nbolt^3,50\r\nnut^8\r\n',
        "sep=\t\nsku\tprice\nbolt\t3,50\nnut\t8\n",
        'sku , price \n bolt ,\t"3,50" \nnut, 8\n',
        'sku,price\nbolt,"3,50",\nnut,8,,\n',
        "sku;price;;\nbolt;3,50;;\nnut;8;;\n",
        ";;;\n;sku;;price\n;bolt;;3,50\n;nut;;8\n",
        '\n \nsku;price\r\r\nbolt;3,50\n;\n   \n"";""\nnut;8\n;\n\n',
        "Stock\nsku;price\nbolt;3,50\nnut;8\n",
        'Stock in May,\r\n,\r\nsku,price\r\nbolt,"3,50"\r\nnut,8\r\n',
        "Stock, May 2027\nMade on Monday\n\nsku\tprice\nbolt\t3,50\nnut\t8\n",
        "sep=;\nStock;\nsku;price\nbolt;3,50\nnut;8\n",
    ],
)
async def test_a_file_gives_what_a_clean_one_does(text):
    assert await rows(text) == CLEAN


@cases(
    ("text", "data"),
    [
        ('a,b\n" x ", 5" pipe', [{"a": " x ", "b": '5" pipe'}]),
        ("a\n" + "x" * 140_000, [{"a": "x" * 140_000}]),
        ("a,b\nx,1;2\ny,3;4", [{"a": "x", "b": "1;2"}, {"a": "y", "b": "3;4"}]),
        ("a\nx;y\nz", [{"a": "x;y"}, {"a": "z"}]),
        ("a;b, c\nx;1\n", [{"a": "x", "b, c": "1"}]),
        ('a;"b,c"\nx;"1,2"\n', [{"a": "x", "b,c": "1,2"}]),
        (",a\n,x\n1,y", [{"": "", "a": "x"}, {"": "1", "a": "y"}]),
        ("Staff\n\na,b,c\nx,y,z", [{"a": "x", "b": "y", "c": "z"}]),
        ("a;b\n", []),
        (" \n,,\n", []),
    ],
    ids=range(10),
)
async def test_what_is_in_a_cell_is_kept(text, data):
    assert await rows(text) == data


@cases(
    ("text", "cause", "settings", "data"),
    [
        ("a;b,c\n1;2,3", "commas or semicolons", {"delimiter": ";"}, [{"a": "1", "b,c": "2,3"}]),
        ("a\tb|c\n1\t2|3", "tabs or bars", {"delimiter": "tab"}, [{"a": "1", "b|c": "2|3"}]),
        ("a\n1;2\n3;4", "rows have semicolons", {"delimiter": ","}, [{"a": "1;2"}, {"a": "3;4"}]),
        ("a\nx, y\nz, w", "rows have commas", {"delimiter": ";"}, [{"a": "x, y"}, {"a": "z, w"}]),
        ("a\n\n3,50\n4,20", "rows have commas", {"delimiter": ";"}, [{"a": "3,50"}, {"a": "4,20"}]),
        ("a,,\nb,c,d\nx,y,z", "no name", {"header_line": 2}, [{"b": "x", "c": "y", "d": "z"}]),
        ("May,\na,b\nx,y", "line 2 has a value", {"header_line": 2}, [{"a": "x", "b": "y"}]),
        ("May, 2027\r\na;b\r\nx;y", "is a title", {"header_line": 2}, [{"a": "x", "b": "y"}]),
        ("May\r\n\r\na\r\n1", "stands apart", {"header_line": 3}, [{"a": "1"}]),
        ('May\n""\na\n1', "stands apart", {"header_line": 3}, [{"a": "1"}]),
        ("# May\na\n1", "stands apart", {"header_line": 2}, [{"a": "1"}]),
        ("a,a,\n1", "same name", {"header_line": 0}, [{"1": "a", "2": "a"}, {"1": "1", "2": None}]),
    ],
)
async def test_a_file_in_doubt_is_refused_until_a_setting_decides(text, cause, settings, data):
    error = await Job("message_to_data", format="csv").error(message=text)
    assert cause in error
    assert f"set {next(iter(settings))}" in error
    assert await rows(text, **settings) == data


@cases(
    ("text", "header_line", "cause"),
    [
        ('title\na,b\n"1\n",2\n3,4,5', 2, "line 5 has a value in column 3"),
        ('a,b\n1,2\n"3,4\n5,6', 1, "line 3: unexpected end"),
        ("a,b\n1,2\n", 3, "it ends before line 3"),
        ("a\0,\0b\0", 1, "UTF-16"),
    ],
)
async def test_a_broken_file_is_refused_with_its_cause(text, header_line, cause):
    job = Job("message_to_data", format="csv", header_line=header_line)
    assert cause in await job.error(message=text)


@cases("delimiter", ",;\t|")
async def test_any_quoted_cells_are_read_back(delimiter):
    chance, file = random.Random(delimiter), io.StringIO()

    def cell():
        return "".join(chance.choices(',;\t|"\r\n x', k=chance.randrange(1, 6)))

    table = [{"a;": cell(), "b,": cell()} for _ in range(500)]
    writer = csv.DictWriter(file, table[0], delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(table)
    assert await rows(file.getvalue()) == table


async def test_the_limit_on_cells_stays_as_it_is_for_other_code_in_the_process():
    assert await rows("a\n" + "x" * 140_000)
    assert csv.field_size_limit() == 131_072
