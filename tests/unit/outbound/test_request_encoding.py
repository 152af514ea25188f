import pytest

from flowdrop_temporal import NodeError
from flowdrop_temporal.content.files import File
from flowdrop_temporal.content.media import FORM, MULTIPART
from flowdrop_temporal.content.webhook_bodies import value_of
from flowdrop_temporal.outbound.request_encoding import Body, encoded, with_query

PDF = File(b"%PDF\r\n\xff\x00", "application/pdf", "März.pdf").as_value()
LATIN_XML = '<?xml version="1.0" encoding="ISO-8859-1"?><a>ü</a>'


@pytest.mark.parametrize(
    ("url", "query", "whole"),
    [
        ("http://a.test/", {}, "http://a.test/"),
        ("http://a.test#top", {"q": "a&b=ü #+"}, "http://a.test?q=a%26b%3D%C3%BC%20%23%2B"),
        ("http://a.test/?sig=a+%7e", {"n": [1, 2.5]}, "http://a.test/?sig=a+%7e&n=1&n=2.5"),
        ("http://a.test/?", {"on": True, "no": None, "e": ""}, "http://a.test/?on=true&e="),
    ],
)
def test_a_query_is_added_to_what_the_address_has(url, query, whole):
    assert with_query(url, query) == whole


@pytest.mark.parametrize(
    ("value", "content_type", "content"),
    [
        ({"a": "b c&", "n": [1, 2], "no": None}, FORM, b"a=b+c%26&n=1&n=2"),
        ({"a": {"b": [False]}, "c": [{"d": 1}]}, FORM, b"a%5Bb%5D%5B0%5D=false&c%5B0%5D%5Bd%5D=1"),
        ({"a": "ü"}, f"{FORM.upper()}; charset=iso-8859-1", b"a=%FC"),
        ("a=b+c", FORM, b"a=b+c"),
        ({"a": "ü"}, "application/vnd.api+json", '{"a":"ü"}'.encode()),
        ({"a": 1}, "text/plain", b'{"a":1}'),
        ([{"a": 1}, 2], "application/x-ndjson", b'{"a":1}\n2\n'),
        ("ü", "text/plain; charset=iso-8859-1", b"\xfc"),
        (LATIN_XML, "text/xml", LATIN_XML.encode("latin-1")),
        (LATIN_XML, "text/xml; charset=utf-8", LATIN_XML.encode()),
        (PDF, "application/octet-stream", b"%PDF\r\n\xff\x00"),
    ],
)
def test_a_body_is_encoded_as_its_content_type_says(value, content_type, content):
    assert encoded(value, content_type) == Body(content, content_type)


@pytest.mark.parametrize(
    ("value", "content", "content_type"),
    [
        (
            {"base64": "AA==", "filename": "a"},
            b'{"base64":"AA==","filename":"a"}',
            "application/json",
        ),
        ("[1]", b"[1]", "application/json"),
        ("hello", b"hello", ""),
        (PDF, b"%PDF\r\n\xff\x00", "application/pdf"),
        ({"$type": "file", "text": "ü"}, "ü".encode(), "application/octet-stream"),
    ],
)
def test_without_a_content_type_the_value_decides(value, content, content_type):
    assert encoded(value, "") == Body(content, content_type)


def test_a_multipart_form_is_the_same_each_time_and_reads_back():
    table = File(b"a,b\r\n", "text/csv", '5" 100%25.csv').as_value(readable=True)
    form = {"title": "Grüße\r\n--", "files": [PDF, table]}
    body = encoded(form, MULTIPART)
    assert (value_of(body.content, body.content_type), body) == (form, encoded(form, MULTIPART))
    for value, fields in ((PDF, {"file": PDF}), ({}, {})):
        body = encoded(value, MULTIPART)
        assert value_of(body.content, body.content_type) == fields


@pytest.mark.parametrize(
    ("value", "content_type", "cause"),
    [
        ({"a": 1}, "application/xml", "an object cannot be sent as application/xml"),
        ([1], FORM, "made from an object"),
        ({"doc": PDF}, FORM, "doc is a file"),
        ("a=1", MULTIPART, "needs an object"),
        ("€", "text/plain; charset=iso-8859-1", "its charset, latin-1, lacks"),
        (PDF | {"base64": "not*base64"}, "", "base64 is not valid"),
        (PDF | {"text": "both"}, "", "either text or base64"),
        (PDF | {"filename": 7}, "", "filename must be a string"),
        ({"doc": PDF | {"content_type": "a/b\r\nX: 1"}}, MULTIPART, "control character"),
    ],
)
def test_a_body_that_cannot_be_encoded_fails_with_the_cause(value, content_type, cause):
    with pytest.raises(NodeError, match=cause) as caught:
        encoded(value, content_type)
    assert caught.value.code == "invalid_request"
