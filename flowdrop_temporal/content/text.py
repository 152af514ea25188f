"""Whether a body is text, and which."""

import codecs
import re

from w3lib.encoding import html_to_unicode, resolve_encoding

from flowdrop_temporal.content.media import MediaType

_BOM = "\ufeff"
_UTF_16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_TEXT = re.compile(r"\A%PDF-|[\x00-\x08\x0e-\x19\x1c-\x1f]")


def as_text(body: bytes, media: MediaType) -> str | None:
    """`None` for bytes that are no text, or that would not come through as text unharmed."""
    if body and media.is_binary:
        return None
    is_document = not media.name and body.startswith((b"<", *_UTF_16_BOMS))
    if not (media.is_text or media.charset or is_document):
        return plain_text(body)

    utf_8 = _exactly(body, "utf-8")
    if media.charset and not resolve_encoding(media.charset):  # cp437 or UTF-32: no browser has it
        text = _exactly(body, media.charset)
    elif utf_8 is not None and not (media.charset or media.is_html or media.is_xml or is_document):
        text = utf_8  # a `<meta>` that JSON or plain text quotes declares nothing
    else:
        encoding, text = html_to_unicode(media.header, body)
        # A page with a stray byte is still read, as a browser would. Other data is not altered.
        if "\ufffd" in text and not media.is_html and _exactly(body, encoding) is None:
            return None
    if text is None or (utf_8 is None and _NOT_TEXT.search(text)):
        return None
    return text.removeprefix(_BOM)


def plain_text(body: bytes) -> str | None:
    """The text that gives exactly these bytes again as UTF-8, if they are one."""
    text = _exactly(body, "utf-8")
    return None if text is None or _NOT_TEXT.search(text) else text


def _exactly(body: bytes, encoding: str) -> str | None:
    try:
        return body.decode(encoding)
    except (LookupError, ValueError):
        return None
