"""Text into data, and data into text."""

import pytest

from flowdrop_temporal.content.files import File
from tests.support.jobs import Job

cases = pytest.mark.parametrize


async def test_data_is_encoded_compactly_in_its_own_order():
    outputs = await Job("data_to_json").outputs(data={"b": [1, None], "a": "é"})
    assert outputs == {"json": '{"b":[1,null],"a":"é"}'}


@cases(
    ("mode", "json", "data", "source"),
    [
        ("strict", '\ufeff {"a": [1, null]}', {"a": [1, None]}, "direct"),
        ("strict", "null", None, "direct"),
        ("strict", {"already": "data"}, {"already": "data"}, "direct"),
        ("strict", 5, 5, "direct"),
        ("strict", "```json\n[1]\n```", None, "none"),
        ("tolerant", '"```[1]```"', "```[1]```", "direct"),
        ("tolerant", "Try:\n```sh\nls\n```\n```json\n[1]\n```\nor [2, 3]", [1], "fenced"),
        ("tolerant", 'See [1] {sic}: {"a": "}\\"", "b": [2]}.', {"a": '}"', "b": [2]}, "embedded"),
        ("tolerant", '```json\n{"code": "```x```"}\n```', {"code": "```x```"}, "embedded"),
        ("tolerant", 'Cut short: {"a": {"b": 1}, "c"', None, "none"),
        ("tolerant", '{"a": oops, "b": {"c": 1}}', None, "none"),
    ],
)
async def test_json_is_parsed_and_says_where_it_was(mode, json, data, source):
    job = Job("json_to_data", parse_mode=mode, shown=["success", "parse_source"])
    expected = {"data": data, "success": source != "none", "parse_source": source}
    assert await job.outputs(json=json) == expected


@cases("mode", ["strict", "tolerant"])
@cases("json", ["", "prose", "NaN", "[1e999]", pytest.param("[" * 100_000, id="deep")])
async def test_bad_json_fails_a_node_that_has_no_port_to_report_it_on(mode, json):
    error = await Job("json_to_data", parse_mode=mode).error(json=json)
    assert error.startswith("invalid_json: json is not valid JSON: ")


@cases(
    ("format", "message", "data"),
    [
        ("json", '{"a": 1}', {"a": 1}),
        ("json", None, None),
        ("xml", {"already": "data"}, {"already": "data"}),
        ("yaml", "a: no\nb: [1, 2026-01-01]", {"a": "no", "b": [1, "2026-01-01"]}),
        ("csv", '\ufeffa,b\r\n1,"x,\n"\n\n2\n', [{"a": "1", "b": "x,\n"}, {"a": "2", "b": None}]),
        ("csv", "", []),
        ("yaml", "a: Note:\xa0x\nb: |\n  \xa0y", {"a": "Note:\xa0x", "b": "\xa0y"}),
        (
            "xml",
            "<r><a>1</a><a>&lt;</a><a/><b><![CDATA[&]]></b></r>",
            {"a": ["1", "<", ""], "b": "&"},
        ),
        ("xml", '<r id="7"> hi </r>', {"@attributes": {"id": "7"}, "#text": "hi"}),
        ("xml", '\n<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE r><r>é</r>', "é"),
    ],
)
async def test_a_message_is_parsed(format, message, data):
    assert await Job("message_to_data", format=format).outputs(message=message) == {
        "data": data,
        "extracted_fields": {},
        "format": format,
        "original_message": message,
    }


@cases(
    ("message", "picked"),
    [('{"a": null, "b": 2}', {"a": None}), ('[{"a": 1}, 5, {"a": 2}]', {"a": [1, 2]}), ("5", {})],
)
async def test_fields_are_picked_from_an_object_or_from_each_row(message, picked):
    outputs = await Job("message_to_data", extractFields=["a", "z"]).outputs(message=message)
    assert outputs["extracted_fields"] == picked


DOUBLING = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@cases(
    ("format", "message", "cause"),
    [
        ("json", "{", "line 1"),
        ("csv", "a,a\n1,2", "same name"),
        ("csv", "a\n1,2", "line 2 has a value in column 2"),
        ("csv", 'a\n"open', "unexpected end"),
        ("xml", "<a><b></a>", "mismatched tag"),
        ("xml", "<a>" * 40, "more than 31 elements deep"),
        ("xml", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "declares the entity e"),
        ("xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "e.txt">]><a>&e;</a>', "declares the entity e"),
        ("xml", '<!DOCTYPE a [<!ATTLIST a b CDATA "x">]><a/>', "declares the attribute b"),
        ("xml", '<!DOCTYPE a SYSTEM "a.dtd"><a>&euro;</a>', "undefined entity"),
        (
            "xml",
            '<?xml version="1.0"?>\n<!DOCTYPE a SYSTEM "a.dtd"><a b="&euro;"/>',
            "entity: line 2",
        ),
        ("xml", "```xml\n<a/>\n```", "code fence"),
        ("csv", "```csv\na\n```", "code fence"),
        ("json", "// made today\n{}", "no comments"),
        ("json", "[1,\n]", "no comma before"),
        ("json", "{'a': 1}", "no quotes but"),
        ("json", '{"a":\xa01}', "no-break space"),
        ("json", "{}\n{}", "JSON Lines"),
        ("yaml", "a:\n\xa0\xa0b: 1", "line 2 has a no-break space"),
        ("yaml", "a:\n  b:\xa01", "line 2 has a no-break space"),
        ("yaml", "a: |\n  x\n\xa0b: 1", "line 3 has a no-break space"),
        ("yaml", "a:\n  -\xa0x", "line 2 has a no-break space"),
        ("yaml", "a: !!python/name:len", "not supported"),
        pytest.param("yaml", DOUBLING, "aliases expand", id="aliases"),
    ],
)
async def test_a_bad_message_fails_with_its_cause(format, message, cause):
    error = await Job("message_to_data", format=format).error(message=message)
    assert error.startswith(f"invalid_{format}: ")
    assert cause in error


@cases(
    ("format", "file", "data"),
    [
        ("csv", File("a\né".encode("utf-8-sig"), "application/vnd.ms-excel"), [{"a": "é"}]),
        ("csv", File("a\tb\r\né\t1".encode("utf-16")), [{"a": "é", "b": "1"}]),
        ("csv", File(b"a\n\xe9", "text/csv; charset=windows-1251"), [{"a": "й"}]),
        ("xml", File(b'<?xml version="1.0" encoding="ISO-8859-1"?><a>\xe9</a>'), "é"),
        ("yaml", File("a: é".encode("utf-16")), {"a": "é"}),
        ("json", File('["é"]'.encode("utf-16")), ["é"]),
    ],
)
async def test_a_file_is_read_in_the_encoding_that_it_states(format, file, data):
    job = Job("message_to_data", format=format)
    assert (await job.outputs(message=file.as_value(readable=True)))["data"] == data


async def test_a_file_that_states_no_encoding_needs_the_setting():
    file = File(b"a\n\x80").as_value()
    assert "not UTF-8" in await Job("message_to_data", format="csv").error(message=file)
    job = Job("message_to_data", format="csv", encoding="windows-1252")
    assert (await job.outputs(message=file))["data"] == [{"a": "€"}]


async def test_json_is_read_from_a_file():
    assert (await Job("json_to_data").outputs(json=File(b"[1]").as_value()))["data"] == [1]
    assert "not UTF-8" in await Job("json_to_data").error(json=File(b'"\xe9"').as_value())


async def test_xml_that_names_an_outside_dtd_is_read():
    xml = '<?xml version="1.0" standalone="no"?><!DOCTYPE a SYSTEM "a.dtd"><a b="&lt;&#233;"/>'
    outputs = await Job("message_to_data", format="xml").outputs(message=xml)
    assert outputs["data"] == {"@attributes": {"b": "<é"}}
