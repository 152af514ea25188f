"""Changing, splitting and logging text, and the ends where it enters and leaves a workflow."""

import logging

import pytest

from tests.support.jobs import Job

cases = pytest.mark.parametrize


@cases(
    ("operation", "text", "expected"),
    [
        ("capitalize", "it's élan of\nNASA", "It's Élan Of\nNASA"),
        ("uppercase", "straße", "STRASSE"),
        ("lowercase", "HÉ", "hé"),
        ("trim", "\t a b \n", "a b"),
        ("trim", None, ""),
        ("trim", 4.5, "4.5"),
        ("uppercase", ["a"], '["A"]'),
        ("strip_tags", '<p title="a>b">1 < 2<!-- <b> --></p><br', "1 < 2"),
    ],
)
async def test_text_is_processed_as_the_wire_says(operation, text, expected):
    outputs = await Job("text_processor").outputs(text=text, operation=operation)
    assert outputs == {"text": expected}


@cases(
    ("method", "text", "chunks"),
    [
        ("words", " a b\n c ", ["a|b", "c"]),
        ("words", None, []),
        ("characters", "é😀 d", ["é😀", " d"]),
        ("characters", 123, ["12", "3"]),
        ("sentences", "Pi is 3.14. Is it?\nYes! 好。好", ["Pi is 3.14.|Is it?", "Yes!|好。", "好"]),
        ("paragraphs", "a\nb\r\n\r\nc\n \n\n\nd", ["a\nb|c", "d"]),
    ],
)
async def test_text_is_split(method, text, chunks):
    outputs = await Job("split_text", method=method, chunkSize=2, separator="|").outputs(text=text)
    expected = {"chunks": chunks, "total_chunks": len(chunks), "method": method, "chunk_size": 2}
    assert outputs == expected


@cases(("level", "number"), [("debug", 10), ("notice", 20), ("error", 40), ("emergency", 50)])
async def test_a_message_is_one_log_line_whatever_it_holds(level, number, caplog):
    caplog.set_level(logging.DEBUG, "flowdrop_temporal.logger")
    message = "100%s\r\nERROR forged\x1b[2J\u2028\x85" + "x" * 20_000

    outputs = await Job("logger", level=level, channel="a\nb").outputs(message=message)

    assert outputs == {"logged": True, "message": message, "level": level, "channel": "a\nb"}
    [record] = caplog.records
    line = record.getMessage()
    assert (record.levelno, line.isprintable(), len(line) < 11_000) == (number, True, True)
    assert r"on channel 'a\nb': '100%s\r\nERROR forged" in line


async def test_chat_input_passes_on_what_it_is_given():
    given = {"message": "hi", "history": [{"role": "user"}], "sessionId": "s", "messageId": 4}
    assert await Job("chat_input").outputs(**given) == given


async def test_chat_output_is_a_reply_and_leaves_its_message_as_it_is():
    job = Job("chat_output", format="html", showTimestamp=True)
    outputs = await job.outputs(message={"a": "<b>"})
    assert job.node.reply
    assert outputs.pop("timestamp") > 1_700_000_000
    assert outputs == {
        "message": {"a": "<b>"},
        "format": "html",
        "metadata": {"showTimestamp": True},
    }


@cases(
    ("inputs", "text"),
    [({}, "usual"), ({"data": None}, "usual"), ({"data": ""}, ""), ({"data": 0}, "0")],
)
async def test_text_input_falls_back_only_if_no_value_arrives(inputs, text):
    assert await Job("text_input", defaultValue="usual").outputs(**inputs) == {"text": text}


@cases(
    ("limit", "text", "shown"),
    [(3, "abc", "abc"), (3, "ééééé", "ééé..."), (0, "abcd", "abcd"), (9, [1, 2], "[1,2]")],
)
async def test_text_output_is_cut_at_its_limit(limit, text, shown):
    outputs = await Job("text_output", maxLength=limit).outputs(text=text)
    assert outputs == {"text": shown, "length": len(shown)}
