"""Nodes that change, split and log text."""

import logging
import re
from collections.abc import Callable
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.nodes.builtin.ports import Setting, must_fit, pure, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node

MAX_LOGGED = 10_000
"""The most characters of a message that are logged."""

_log = logging.getLogger("flowdrop_temporal.logger")

_TAG = re.compile(r"(?s)<!--.*?(?:-->|\Z)|<[A-Za-z/!?](?:=\s*+\"[^\"]*+\"|[^>])*+(?:>|\Z)")
_WORD_START = re.compile(r"(?<!\S)\S")
_OPERATIONS: dict[str, Callable[[str], str]] = {
    "capitalize": lambda text: _WORD_START.sub(lambda letter: letter[0].title(), text),
    "uppercase": str.upper,
    "lowercase": str.lower,
    "trim": str.strip,
    "strip_tags": lambda text: _TAG.sub("", text),
}
_BREAKS = {
    "words": re.compile(r"\s+"),
    "sentences": re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])"),
    "paragraphs": re.compile(r"\n[^\S\n]*+\n"),
}
Level = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
_NEAREST_LEVELS = {"notice": "info", "alert": "critical", "emergency": "critical"}


class TextProcessorOutputs(TypedDict):
    text: str


@node(**pure("text_processor", "processing"), text_use="hands_on")
def text_processor(
    text: Json = "",
    operation: Literal["capitalize", "uppercase", "lowercase", "trim", "strip_tags"] = "capitalize",
) -> TextProcessorOutputs:
    """Changes the case of text, trims it or strips its tags. `capitalize` acts on every word."""
    return TextProcessorOutputs(text=_OPERATIONS[operation](to_text(text)))


class SplitTextOutputs(TypedDict):
    chunks: list[str]
    total_chunks: int
    method: str
    chunk_size: int


@node(**pure("split_text", "processing"), text_use="hands_on")
def split_text(
    context: Context,
    text: Json = "",
    method: Setting[Literal["words", "characters", "sentences", "paragraphs"]] = "words",
    size: Annotated[int, Field(ge=1), setting("chunkSize")] = 100,
    separator: Setting[str] = " ",
) -> SplitTextOutputs:
    """Splits text into chunks of `chunkSize` units. `separator` joins the units of a chunk."""
    text = to_text(text)
    if method == "characters":
        chunks = [text[at : at + size] for at in range(0, len(text), size)]
    else:
        units = list(filter(None, map(str.strip, _BREAKS[method].split(text))))
        starts = range(0, len(units), size)
        must_fit(context, (len(units) - len(starts)) * len(separator))
        chunks = [separator.join(units[at : at + size]) for at in starts]
    return SplitTextOutputs(chunks=chunks, total_chunks=len(chunks), method=method, chunk_size=size)


class LoggerOutputs(TypedDict):
    logged: bool
    message: Json
    level: str
    channel: str


@node(executor="flowdrop_node_processor:logger", category="helpers", text_use="shows")
def logger(
    context: Context,
    message: Json = "",
    level: Setting[Level] = "debug",
    channel: Setting[str] = "flowdrop",
) -> LoggerOutputs:
    """Writes one line to the worker's log."""
    said, where = context.secrets.scrub([to_text(context.secrets.scrub(message)), channel])
    # %r escapes line breaks and terminal codes, so that a message cannot forge a line.
    _log.log(
        logging.getLevelNamesMapping()[_NEAREST_LEVELS.get(level, level).upper()],
        "Node %r of run %r, on channel %r: %r",
        context.node_id,
        context.run_id,
        where,
        said[:MAX_LOGGED],
    )
    return LoggerOutputs(logged=True, message=message, level=level, channel=channel)
