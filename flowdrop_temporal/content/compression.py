"""Undoes a `Content-Encoding`, never holding more than a limit, however well it compresses."""

import zlib

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_RAW_DEFLATE = -zlib.MAX_WBITS
_MAX_GZIP_MEMBERS = 100
_MAX_CODINGS = 5


class UnknownCompressionError(ValueError):
    """The body is in an encoding that we do not read. The message continues "the body ..."."""


class DamagedError(ValueError):
    """The body cannot be decompressed. The message continues "the body ..."."""


def decompressed(body: bytes, content_encoding: str, limit: int) -> bytes:
    """The decoded body. Decoding stops one byte past `limit`: refuse a result that is longer."""
    codings = [each.strip() for each in content_encoding.lower().split(",")] if body else []
    if len(codings) > _MAX_CODINGS:
        raise UnknownCompressionError(f"has more than {_MAX_CODINGS} content encodings")
    for coding in reversed(codings):
        if coding in ("br", "zstd", "compress"):
            raise UnknownCompressionError(f"is in {coding}, and only gzip and deflate are read")
        # Any other word is ignored, as some senders put their character set here.
        if coding in ("gzip", "x-gzip", "deflate") and len(body) <= limit:
            body = _inflated(body, coding, limit)
    return body


def _inflated(packed: bytes, coding: str, limit: int) -> bytes:
    # RFC 9110 has `deflate` mean zlib's format, and notes that some senders leave its wrapper off.
    for wrapper in (_GZIP_OR_ZLIB, _RAW_DEFLATE) if coding == "deflate" else (_GZIP_OR_ZLIB,):
        try:
            return _inflate_members(packed, wrapper, limit)
        except zlib.error:
            continue
    raise DamagedError(f"is cut off, or is not valid {coding}")


def _inflate_members(packed: bytes, wrapper: int, limit: int) -> bytes:
    body = bytearray()
    for _ in range(_MAX_GZIP_MEMBERS):
        inflater = zlib.decompressobj(wrapper)
        body += inflater.decompress(packed, limit + 1 - len(body))
        if len(body) > limit:
            return bytes(body)
        if not inflater.eof:
            break
        if not (packed := inflater.unused_data).startswith(b"\x1f\x8b"):
            return bytes(body)
    raise zlib.error("it does not end")
