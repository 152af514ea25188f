"""Encodes an author's values for a request: its query, and its body as its `Content-Type` says."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import httpx
from w3lib.encoding import html_body_declared_encoding

from flowdrop_temporal.content.files import ANY_BYTES, File, is_file
from flowdrop_temporal.content.media import FORM, MULTIPART, MediaType, parameter
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, NotJsonError, dumps, loads, type_name

_JSON = "application/json"
_JSON_LINES = ("ndjson", "jsonl", "jsonlines")


@dataclass(frozen=True)
class Body:
    """An encoded request body, with the `Content-Type` to send."""

    content: bytes
    content_type: str


def with_query(url: str, query: dict[str, Json]) -> str:
    """Add fields to an address. Its own query is not re-encoded, since it may be signed."""
    try:
        added = urlencode(_text_fields(query), quote_via=quote)
    except ValueError as error:
        raise NodeError(f"query: {error}", code="invalid_request") from None
    if not added:
        return url
    address = url.strip().partition("#")[0]
    separator = "?" if "?" not in address else "" if address.endswith(("?", "&")) else "&"
    return address + separator + added


def encoded(value: Json, content_type: str) -> Body:
    """Encode a value as a body. `content_type` is the author's header, or empty."""
    media = MediaType(content_type)
    try:
        if isinstance(value, str):
            return _text(value, media)
        if media.name == MULTIPART:
            return _multipart({"file": value} if is_file(value) else value)
        if is_file(value):
            file = File.of(value)
            if not media.is_json or MediaType(file.content_type).is_json:
                return Body(file.content, content_type or file.content_type or ANY_BYTES)
        return Body(_data(value, media), content_type or _JSON)
    except UnicodeEncodeError as error:
        message = f"body has a character that its charset, {error.encoding}, lacks"
        raise NodeError(message, code="invalid_request") from None
    except ValueError as error:
        raise NodeError(f"body: {error}", code="invalid_request") from None


def _text(text: str, media: MediaType) -> Body:
    """Send text as the author wrote it, in the character set that it or the header declares."""
    if media.name == MULTIPART and not parameter(media.header, "boundary"):
        raise ValueError(f"{MULTIPART} needs an object of fields, not a string")
    charset = media.charset
    if not charset and (text.startswith("<?xml") or media.is_html):
        charset = html_body_declared_encoding(text)  # which the receiver will go by
    if not media.header:
        with suppress(NotJsonError):
            if loads(text) is not None:
                media = MediaType(_JSON)
    is_utf_8 = charset in (None, "utf-8")
    content = text.encode(charset or "utf-8", "replace" if is_utf_8 else "strict")
    return Body(content, media.header)


def _data(value: Json, media: MediaType) -> bytes:
    if media.name == FORM:
        return urlencode(_text_fields(value), encoding=media.charset).encode()
    is_xml_or_table = media.is_xml or media.name.endswith(("/csv", "/tab-separated-values"))
    if isinstance(value, list | dict) and (is_xml_or_table or media.name.startswith("multipart/")):
        raise ValueError(
            f"an {type_name(value)} cannot be sent as {media.name}: make text of it first, or "
            "change the Content-Type (see `body` in CHANGELOG.md)"
        )
    if media.name.endswith(_JSON_LINES):
        lines = value if isinstance(value, list) else [value]
        content = b"".join(dumps(line) + b"\n" for line in lines)
    else:
        content = dumps(value)
    return content.decode().encode(media.charset) if media.charset else content


def _multipart(form: Json) -> Body:
    parts: list[tuple[str, tuple[str | None, bytes, str | None]]] = []
    for name, field in _fields(form):
        if isinstance(field, File):
            # Servers take a part that has no file name for text.
            file = field.filename or "file", field.content, field.content_type or None
            parts.append((name, file))
        else:
            parts.append((name, (None, field.encode(), None)))
    # The boundary is a hash, as a remote refuses a repeated idempotency key with other bytes.
    boundary = hashlib.sha256(dumps(form)).hexdigest()[:40]
    content_type = f"{MULTIPART}; boundary={boundary}"
    request = httpx.Request("POST", "/", headers={"content-type": content_type}, files=parts)
    return Body(request.read() or f"--{boundary}--\r\n".encode(), content_type)


def _text_fields(form: Json) -> list[tuple[str, str]]:
    fields = []
    for name, field in _fields(form):
        if isinstance(field, File):
            raise ValueError(f"{name} is a file, which needs a body of type {MULTIPART}")
        fields.append((name, field))
    return fields


def _fields(form: Json) -> Iterator[tuple[str, str | File]]:
    if not isinstance(form, dict) and form != []:  # PHP writes an empty object as `[]`
        raise ValueError(f"a form is made from an object, not from this {type_name(form)}")
    for name, value in dict(form).items():
        yield from _flattened(name, value)


def _flattened(name: str, value: Json) -> Iterator[tuple[str, str | File]]:
    """A list repeats its name. What nests gets brackets, as PHP, Rails and Stripe read them."""
    if is_file(value):
        yield name, File.of(value)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _flattened(f"{name}[{key}]", member)
    elif isinstance(value, list):
        # Servers that read brackets keep only the last of a repeated name, unless it ends in `[]`.
        is_nested = name.endswith("]") and not name.endswith("[]")
        for index, item in enumerate(value):
            is_indexed = is_nested or (isinstance(item, list | dict) and not is_file(item))
            yield from _flattened(f"{name}[{index}]" if is_indexed else name, item)
    elif value is not None:
        yield name, value if isinstance(value, str) else dumps(value).decode()
