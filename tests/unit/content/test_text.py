import pytest

from flowdrop_temporal.content.media import MediaType
from flowdrop_temporal.content.text import as_text

GREETING = "Grüße aus Köln"
XML = '<?xml version="1.0" encoding="{}"?><a>{}</a>'
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"


@pytest.mark.parametrize(
    ("content_type", "text", "encoding"),
    [
        ("text/plain", GREETING, "utf-8"),
        ("text/plain", GREETING, "utf-8-sig"),
        ("text/plain", GREETING, "utf-16"),
        ('Text/Plain;Charset="ISO-8859-1"', "“5 €”", "cp1252"),
        ("text/plain; charset=iso-8859-1", GREETING, "utf-8-sig"),
        ("text/plain; charset=US-ASCII", GREETING, "utf-8"),
        ("text/xml", "\n" + XML.format("ISO-8859-15", "€"), "iso8859-15"),
        ("text/plain; charset=cp437", GREETING, "cp437"),
        ("text/plain; charset=utf-32", GREETING, "utf-32"),
        ("text/plain; charset=ü", GREETING, "utf-8"),
        ("text/plain; charset=nonsense", GREETING, "utf-8"),
        ("text/plain; charset=utf-8", "it came with a \ufffd", "utf-8"),
        ("text/html", '<meta charset="shift_jis"><p>日本語', "shift_jis"),
        (
            "text/html",
            '<meta http-equiv="Content-Type" content="text/html; charset=koi8-r">Привет',
            "koi8-r",
        ),
        ("text/html; charset=utf-8", f'<meta charset="latin1">{GREETING}', "utf-8"),
        ("application/rss+xml", XML.format("windows-1251", "Привет"), "cp1251"),
        ("text/xml", XML.format("UTF-16", GREETING), "utf-16"),
        ("image/svg+xml", "<svg/>", "utf-8"),
        ("", XML.format("ISO-8859-2", "Łódź"), "iso8859-2"),
        ("application/json", f'["<meta charset=latin1>", "{GREETING}"]', "utf-8"),
        ("application/octet-stream", f"\ufeffa,b\r\n{GREETING},1", "utf-8"),
        ("application/x-report; charset=latin1", GREETING, "latin1"),
        ("application/pdf", "", "utf-8"),
        # Python has codecs of these names, but they are no character sets. One takes minutes.
        ("text/plain; charset=hex", "cafe", "utf-8"),
        ("text/plain; charset=punycode", "caf-dma", "utf-8"),
        ("text/plain; charset=unicode_escape", r"\ud800", "utf-8"),
    ],
)
def test_text_is_read_by_its_mark_its_header_or_its_own_declaration(content_type, text, encoding):
    assert as_text(text.encode(encoding), MediaType(content_type)) == text


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/pdf; charset=utf-8", b"all in ASCII"),
        ("image/png", PNG),
        ("text/html; charset=UTF-8", PNG),
        ("text/plain", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3"),
        ("application/octet-stream; charset=ISO-8859-1", PNG),
        ("application/octet-stream", b"\xff\xfeab"),
        ("application/x-protobuf", b"\x08\x01"),
        ("text/csv; charset=utf-8", b"caf\xe9"),
        ("", PNG),
        ("text/csv", "日本語".encode("shift_jis")),
        ("text/plain", "Привет".encode("cp1251")),
        ("text/html", GREETING.encode("cp1252")),
        ("application/xml", b"<a>\xe9</a>"),
        ("text/html; charset=utf-8", b"<p>caf\xc3"),
    ],
)
def test_bytes_that_reading_would_harm_are_no_text(content_type, body):
    assert as_text(body, MediaType(content_type)) is None
