"""Writes workflow files, so that a reader sees the old one or the new one, and never a part."""

import codecs
import errno
import json
import os
import re
import shutil
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import mode

import yaml

from flowdrop_temporal.api.store.spelling import as_yaml
from flowdrop_temporal.api.store.splicing import comments_of, spliced
from flowdrop_temporal.core import plain_yaml
from flowdrop_temporal.core.errors import ConflictError, MalformedError, UnavailableError
from flowdrop_temporal.core.values import Json, dumps, equal, loads
from flowdrop_temporal.graph.files import MAX_FILE_BYTES

_AS_ESCAPES = "backslashreplace"  # JSON allows a lone surrogate, but UTF-8 does not
_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def content_of(path: Path) -> bytes:
    with _translated():
        return path.read_bytes()


def amended(path: Path, old: Json, new: Json) -> bytes | None:
    """The file's content, changed only where `new` differs, or None if that cannot be done."""
    content = content_of(path)
    is_json, encoding = path.suffix.lower() == ".json", _BYTE_ORDER_MARKS.get(content[:2], "utf-8")
    with suppress(ValueError, yaml.YAMLError):
        original = content.decode(encoding)
        mark = "\ufeff" * original.startswith("\ufeff")
        text = re.sub("\r\n?", "\n", original.removeprefix(mark))
        for _ in range(2):  # the second time mends the aliases of a value that has changed
            text = spliced(text, old, new, is_json=is_json)
            old = loads(text) if is_json else plain_yaml.loads(text, max_bytes=MAX_FILE_BYTES)
            if equal(old, new):
                content = _with_line_ends(mark + text, original).encode(encoding)
                return content if len(content) <= MAX_FILE_BYTES else None
    return None


def _with_line_ends(text: str, original: str) -> str:
    """A line of the original ends as it did there, and a new one as most do."""
    parts = re.split("(\r\n?|\n)", original)
    lines = list(zip(parts[::2], parts[1::2], strict=False))
    usual = mode([end for _, end in lines] or ["\n"])
    ends: dict[str, list[str]] = defaultdict(list)
    for line, end in reversed(lines):
        ends[line].append(end)
    *whole, last = text.split("\n")
    return "".join(line + (ends[line].pop() if ends[line] else usual) for line in whole) + last


def encoded(document: Json, path: Path) -> bytes:
    """Encode a document in the file's format, and check that it reads back unchanged."""
    is_yaml = path.suffix.lower() != ".json"
    content = as_yaml(document) if is_yaml else _as_json(document)
    if len(content) > MAX_FILE_BYTES:
        content = dumps(document)  # compact JSON, which is valid YAML too
    if len(content) > MAX_FILE_BYTES:
        raise MalformedError(f"The workflow does not fit a file of {MAX_FILE_BYTES >> 20} MiB.")
    with suppress(plain_yaml.NotYamlError):
        if not is_yaml or equal(plain_yaml.loads(content, max_bytes=MAX_FILE_BYTES), document):
            return content
    raise MalformedError(
        f"{path.name} would not read back as it was sent: YAML loses one of its values, such as a"
        " number of over 100 digits. Keep this workflow in a JSON file."
    )


def _as_json(document: Json) -> bytes:
    return f"{json.dumps(document, ensure_ascii=False, indent=2)}\n".encode(errors=_AS_ESCAPES)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock the folder against other servers. The lock is a file, so it also works over NFS."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    path = folder / ".flowdrop.lock"
    while True:
        with _translated(), path.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if _is_at(path, lock.fileno()):  # the last holder may have removed the file
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def create(path: Path, content: bytes) -> bool:
    """Write a new file. Returns False if the file already exists."""
    with _draft(path, content) as draft:
        try:
            os.link(draft, path)  # unlike a rename, it never replaces
        except OSError:
            if os.path.lexists(path):
                return False
            draft.rename(path)  # a file system with no hard links
    return True


def overwrite(path: Path, content: bytes) -> None:
    """Replace a file. A symbolic link is itself replaced, and its target is left alone."""
    with _draft(path, content) as draft:
        shutil.copymode(path, draft)
        draft.replace(path)


def remove(path: Path) -> None:
    with _translated():
        path.unlink(missing_ok=True)


def keep_original(path: Path) -> str:
    """Copies a file to a name that is never read as a workflow, and gives that name."""
    content = content_of(path)
    names = (f"{path.name}.orig{number or ''}" for number in count())
    return next(name for name in names if create(path.with_name(name), content))


def has_comments(path: Path) -> bool:
    content = content_of(path)
    text = content.decode(_BYTE_ORDER_MARKS.get(content[:2], "utf-8"), errors="replace")
    try:
        return path.suffix.lower() != ".json" and bool(comments_of(text))
    except yaml.YAMLError:
        return True


@contextmanager
def _draft(path: Path, content: bytes) -> Iterator[Path]:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with _translated():
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"The workflows folder cannot be written: {error.strerror}."
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise ConflictError(message, code="READ_ONLY") from None
        raise UnavailableError(message) from None
