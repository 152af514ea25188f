"""Decides whether a body is text, and decodes it."""

import codecs
import re

from w3lib import encoding

from flowdrop_temporal.content.media import MediaType

_BOM = "\ufeff"
_UTF_16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_TEXT = re.compile(r"\A%PDF-|[\x00-\x08\x0e-\x19\x1c-\x1f]")


def as_text(body: bytes, media: MediaType) -> str | None:
    """Decode a body by the charset that it declares, or else as UTF-8. `None` if it is not text."""
    if body and media.is_binary:
        return None
    is_untyped_document = not media.name and body.startswith((b"<", *_UTF_16_BOMS))
    is_document = media.is_html or media.is_xml or is_untyped_document
    if not (media.is_text or media.charset or is_document):
        return plain_text(body)

    named = encoding.http_content_type_encoding(media.header)
    if media.charset == "ascii":  # some servers' default, whatever they send
        named = "utf-8"
    if media.charset and not named:  # no browser has it, as with cp437 or UTF-32
        charset = media.charset
    else:
        # A `<meta>` that JSON or plain text quotes declares nothing.
        declared = encoding.html_body_declared_encoding(body.lstrip()) if is_document else None
        charset = encoding.read_bom(body)[0] or named or declared or "utf-8"
    text = encoding.to_unicode(body, charset)
    is_damaged = "\ufffd" in text and _decoded_strictly(body, charset) is None
    if is_damaged or (_NOT_TEXT.search(text) and _decoded_strictly(body, "utf-8") is None):
        return None
    return text.removeprefix(_BOM)


def plain_text(body: bytes) -> str | None:
    """The body as text if it is valid UTF-8 and does not look binary, or else `None`."""
    text = _decoded_strictly(body, "utf-8")
    return None if text is None or _NOT_TEXT.search(text) else text


def _decoded_strictly(body: bytes, charset: str) -> str | None:
    try:
        return body.decode(charset)
    except (LookupError, ValueError):
        return None
