"""Makes a value of a body in a vendor's own format: JSON, a form, other text, or a file."""

import binascii
import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes

from flowdrop_temporal.content.files import File
from flowdrop_temporal.content.media import FORM, MULTIPART, MediaType, codec_of, parameter
from flowdrop_temporal.content.text import as_text
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.values import Json, NotJsonError, loads

MAX_FIELDS = 10_000

_JSON_OBJECT = re.compile(r'\s*(\[\s*)?\{\s*"')
_WHOLE_ESCAPES = re.compile(rb".{1,65536}[^%]*", re.DOTALL)
_FIRST_FIELD = re.compile(rb"\s*+(?![<{[])[^=]*+=")
_TRANSFER_ENCODINGS: dict[str, Callable[[bytearray], bytes]] = {
    "base64": binascii.a2b_base64,
    "quoted-printable": binascii.a2b_qp,
}


def value_of(body: bytes, content_type: str) -> Json:
    """Parse a body by its content type.

    A JSON object or array is read as JSON under any type, since `curl -d` labels everything a form.
    """
    media = MediaType(content_type)
    if not body.strip():
        return {}
    if media.name == MULTIPART:
        return _multipart(body, media)
    try:
        document = _json(body, media)
        if media.is_json or isinstance(document, dict | list):
            return document
    except NotJsonError as error:
        is_untyped = media.name in ("", FORM)
        if media.is_json or (is_untyped and _JSON_OBJECT.match(body[:100].decode("latin-1"))):
            raise MalformedError(f"The request body is not usable JSON: {error}.") from None
    if media.name == FORM and _FIRST_FIELD.match(body):
        return _form(body, media)
    return _text_or_file(body, media)


def _json(body: bytes, media: MediaType) -> Json:
    """Try Unicode first, since some senders name another character set but send UTF-8."""
    try:
        return loads(body)
    except NotJsonError:
        if not media.charset or (text := as_text(body, media)) is None:
            raise
        return loads(text)


def _text_or_file(body: bytes, media: MediaType) -> Json:
    text = as_text(body, media)
    return File(body, media.header).as_value() if text is None else text


def _form(body: bytes, media: MediaType) -> dict[str, Json]:
    source = body.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
    _refuse_past_limit(source.count(b"&") + 1)
    fields = (each.partition(b"=") for each in source.split(b"&") if each)
    pairs = [(_unescaped(name), _unescaped(text)) for name, _, text in fields]
    own = {name: text.decode("latin-1") for name, text in pairs if name.strip(b"_") == b"charset"}
    # An HTML form names its character set in `_charset_`. PayPal uses `charset`, but other senders
    # use that field for data, so it is tried only after UTF-8.
    named = media.charset or codec_of(own.get(b"_charset_"))
    for charset in [named] if named else ["utf-8", codec_of(own.get(b"charset")) or "utf-8"]:
        try:
            return _gathered((name.decode(charset), text.decode(charset)) for name, text in pairs)
        except UnicodeError:
            continue
    raise MalformedError(f"The form is not in {charset}: name its charset in Content-Type.")


def _unescaped(text: bytes) -> bytes:
    """Percent-decode in pieces, since Python 3.11 needs 80 times the input's size in memory."""
    return b"".join(map(unquote_to_bytes, _WHOLE_ESCAPES.findall(text.replace(b"+", b" "))))


@dataclass
class _Part:
    """One part of a multipart form, as raw bytes."""

    head: bytearray = field(default_factory=bytearray)
    content: bytearray = field(default_factory=bytearray)

    def as_field(self, charset: str) -> tuple[str, Json]:
        """The part's name and value.

        Bytes of a name that `charset` cannot decode become escapes.
        """
        head = self.head.decode(charset, "backslashreplace")
        lines = (line.partition(":") for line in head.split("\n"))
        headers = {name.lower(): text.strip() for name, _, text in lines}
        disposition = headers.get("content-disposition", "")
        unpack = _TRANSFER_ENCODINGS.get(
            headers.get("content-transfer-encoding", "").lower(), bytes
        )
        content = unpack(self.content)
        if (name := _form_name(disposition, "name")) is None:
            raise MalformedError("A part of the form has no name in its Content-Disposition.")
        media = MediaType(headers.get("content-type", ""))
        if (filename := _form_name(disposition, "filename")) is not None:
            return name, File(content, media.header, filename).as_value(readable=True)
        if media.is_json:
            return name, value_of(content, media.header)
        if not media.name:
            media = MediaType(
                "text/plain" if charset == "utf-8" else f"text/plain; charset={charset}"
            )
        return name, _text_or_file(content, media)


def _form_name(disposition: str, key: str) -> str | None:
    """A field's or a file's name. Browsers and curl escape only quotes and line breaks in it."""
    name = parameter(disposition, key)
    return name and re.sub("%22|%0D|%0A", lambda escape: unquote(escape[0]), name)


def _multipart(body: bytes, media: MediaType) -> dict[str, Json]:
    from python_multipart import MultipartParser  # of the extra `api`
    from python_multipart.exceptions import FormParserError

    if not (boundary := parameter(media.header, "boundary")):
        raise MalformedError(f"The Content-Type is {MULTIPART}, but names no boundary.")
    parts: list[_Part] = []
    ends: list[bool] = []

    def begin() -> None:
        parts.append(_Part())
        _refuse_past_limit(len(parts))

    try:
        MultipartParser(
            boundary.encode(),
            {
                "on_part_begin": begin,
                "on_header_field": lambda data, a, z: parts[-1].head.extend(data[a:z] + b":"),
                "on_header_value": lambda data, a, z: parts[-1].head.extend(data[a:z]),
                "on_header_end": lambda: parts[-1].head.extend(b"\n"),
                "on_part_data": lambda data, a, z: parts[-1].content.extend(data[a:z]),
                "on_end": lambda: ends.append(True),
            },
        ).write(body)
    except FormParserError as error:
        raise MalformedError(f"The request body is not a usable multipart form: {error}.") from None
    if not ends:
        raise MalformedError("The multipart form is cut off, or has another boundary than it says.")
    own = (part.content.decode("latin-1") for part in parts if b'name="_charset_"' in part.head)
    charset = codec_of(next(own, None)) or "utf-8"
    try:
        return _gathered(part.as_field(charset) for part in parts)
    except binascii.Error as error:
        raise MalformedError(f"A part of the form is not valid base64: {error}.") from None


def _gathered(fields: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """The fields as an object, with a list for a name that is repeated or ends in `[]`."""
    lists: dict[str, list[Json]] = {}
    for name, value in fields:
        lists.setdefault(name, []).append(value)
    return {n: each if len(each) > 1 or n.endswith("[]") else each[0] for n, each in lists.items()}


def _refuse_past_limit(count: int) -> None:
    if count > MAX_FIELDS:
        raise MalformedError(f"The form has more than {MAX_FIELDS:,} fields.")
