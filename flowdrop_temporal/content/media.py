"""What a `Content-Type` or a `Content-Disposition` says."""

import codecs
import re
from dataclasses import dataclass
from email.message import Message
from email.utils import collapse_rfc2231_value

from w3lib.encoding import resolve_encoding

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_MAX_PARAMETERS = 32  # The standard library takes quadratic time over a header's semicolons.
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined")
_ONLY_IN_BROWSERS = ("replacement", "x-user-defined")


@dataclass(frozen=True)
class MediaType:
    """A `Content-Type` header."""

    header: str = ""

    @property
    def name(self) -> str:
        return re.split("[;,]", self.header, maxsplit=1)[0].strip().lower()

    @property
    def charset(self) -> str | None:
        return codec_of(parameter(self.header, "charset"))

    @property
    def is_json(self) -> bool:
        return self.name.endswith(("/json", "+json"))

    @property
    def is_html(self) -> bool:
        return self.name in ("text/html", "application/xhtml+xml")

    @property
    def is_xml(self) -> bool:
        return self.name.endswith(("/xml", "+xml"))

    @property
    def is_text(self) -> bool:
        is_named = self.name.startswith("text/") or self.name.endswith(("/csv", "/javascript"))
        return is_named or self.is_json or self.is_xml or self.name == FORM

    @property
    def is_binary(self) -> bool:
        """Whether the type is never text, even with the `charset` that some frameworks add."""
        families = ("image/", "audio/", "video/", "font/", "application/pdf")
        return self.name.startswith(families) and not self.is_xml


def parameter(header: str, name: str) -> str | None:
    """A header's parameter. Of two, the last counts: RFC 6266 prefers the form `name*=`, which the
    parser puts last.
    """
    message = Message()
    message["header"] = ";".join(header.split(";")[: _MAX_PARAMETERS + 1])
    try:
        found = [v for key, v in message.get_params([], "header")[1:] if key.lower() == name]
        return collapse_rfc2231_value(found[-1]) if found else None
    except (TypeError, ValueError):  # the parts of a `name*0=` do not fit together
        return None


def codec_of(charset: str | None) -> str | None:
    """Python's codec for a charset that a sender names, or `None` if there is no safe one.

    Some of Python's codecs are not character sets, and one is very slow.
    """
    if not charset or not charset.isascii():
        return None
    try:
        name = codecs.lookup(charset).name
        "".encode(name)  # raises for `hex` and the like
    except (LookupError, ValueError):  # Python lacks some of the web's names, such as windows-31j
        name = resolve_encoding(charset) or "undefined"
    return None if name in _NOT_CHARSETS + _ONLY_IN_BROWSERS else name
