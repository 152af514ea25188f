"""Turns a tool's result into the text that a model reads."""

import json
from collections.abc import Iterator
from contextlib import suppress

from flowdrop_temporal.core.secret_markers import with_texts
from flowdrop_temporal.core.values import Json, JsonObject, NotJsonError, loads

MAX_CHARS = 100_000
"""The most of a result that a model reads. That is about 25,000 tokens, in each later call."""


def text_of(result: JsonObject) -> str:
    """Its blocks in order, then its structured content unless the blocks are just that again."""
    texts = [_block(each) for each in result["content"]]
    structured = result.get("structuredContent")
    if structured is not None and not _says_the_same(texts, structured):
        binary = {_data(each) for each in result["content"]} - {""}
        structured = with_texts(structured, lambda text: "[Left out]" if text in binary else text)
        within = set(_texts_in(structured))
        written = json.dumps(structured, ensure_ascii=False, separators=(",", ":"))
        texts = [*(each for each in texts if each not in within), written]
    return "\n".join(texts)


def cut(text: str) -> str:
    if len(text) <= MAX_CHARS:
        return text
    note = f"[The result is cut here, after {MAX_CHARS:,} of {len(text):,} characters.]"
    return f"{text[:MAX_CHARS]}\n{note}"


def _block(block: JsonObject) -> str:
    content = block.get("resource") or block
    if isinstance(text := content.get("text"), str):
        return text
    if block["type"] == "resource_link":
        about = f": {block['description']}" if block.get("description") else ""
        return f"[Link to {block['name']}, {block['uri']}{about}]"
    size = len(_data(block).rstrip("=")) * 3 // 4
    facts = (content.get("uri"), content.get("mimeType"), f"{size:,} bytes")
    return f"[Left out, as it is not text: {block['type']}, {', '.join(filter(None, facts))}]"


def _data(block: JsonObject) -> str:
    """The base64 of a block that is not text."""
    return str(block.get("data") or block.get("resource", {}).get("blob") or "")


def _says_the_same(texts: list[str], structured: Json) -> bool:
    """Servers put a plain value under one key, and some write a block for each item of a list."""
    values = [_value(each) for each in texts]
    forms = [values, *values[:1], texts, *texts[:1]] if texts else []
    is_wrapped = isinstance(structured, dict) and len(structured) == 1
    return structured in forms or (is_wrapped and next(iter(structured.values())) in forms)


def _value(text: str) -> Json:
    with suppress(NotJsonError):
        return loads(text)
    return text


def _texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)
