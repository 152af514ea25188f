"""A file as a value: `{"$type": "file", "filename", "content_type"}`, with `text` or `base64`."""

import base64
import re
from dataclasses import dataclass
from typing import Self

from flowdrop_temporal.content.media import MediaType
from flowdrop_temporal.content.text import as_text, plain_text
from flowdrop_temporal.core.values import Json, JsonObject

ANY_BYTES = "application/octet-stream"


def is_file(value: Json) -> bool:
    return isinstance(value, dict) and value.get("$type") == "file"


def text_in(value: JsonObject, read_as: str) -> str | None:
    """A file value's text when read as the media type `read_as`, or `None` if it is not text.

    Only the charset of the file's own type counts, since Windows calls a CSV file
    `application/vnd.ms-excel`.
    """
    file = File.of(value)
    charset = "utf-8" if value.get("text") else MediaType(file.content_type).charset
    return as_text(file.content, MediaType(f"{read_as}; charset={charset}" if charset else read_as))


@dataclass(frozen=True)
class File:
    """The bytes of a file value, with their name and type."""

    content: bytes
    content_type: str = ""
    filename: str = ""

    @classmethod
    def of(cls, value: JsonObject) -> Self:
        """Raises `ValueError`, with the cause, for a file that an author has put together wrong."""
        members = {name: each for name, each in value.items() if each is not None}
        for name in ("text", "base64", "content_type", "filename"):
            if not isinstance(members.get(name, ""), str):
                raise ValueError(f"a file's {name} must be a string")
        if ("text" in members) == ("base64" in members):
            raise ValueError("a file has either text or base64")
        if re.search(r"[\x00-\x08\n-\x1f]", content_type := members.get("content_type", "")):
            raise ValueError("a file's content_type has a control character")
        if "text" in members:
            content = members["text"].encode()
        else:
            try:
                content = base64.b64decode("".join(members["base64"].split()), validate=True)
            except ValueError as error:
                raise ValueError(f"a file's base64 is not valid: {error}") from None
        return cls(content, content_type, members.get("filename", ""))

    def as_value(self, *, readable: bool = False) -> JsonObject:
        """The file as JSON. With `readable`, a UTF-8 file has `text` in place of `base64`."""
        value: JsonObject = {"$type": "file", "filename": self.filename}
        value |= {"content_type": self.content_type or ANY_BYTES, "size": len(self.content)}
        if readable and (text := plain_text(self.content)) is not None:
            return value | {"text": text}
        return value | {"base64": base64.b64encode(self.content).decode()}
