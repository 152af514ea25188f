"""Nodes that turn text into data, and data into text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal, NoReturn, TypedDict
from xml.parsers import expat

from pydantic import Field

from flowdrop_temporal.content.files import File, is_file, text_in
from flowdrop_temporal.content.media import codec_of
from flowdrop_temporal.core import plain_yaml
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import IN_A_FENCE, MAX_DEPTH, Json, NotJsonError, dumps, loads
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting, must_fit, pure, setting
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import node
from flowdrop_temporal.nodes.readers.csv_tables import read_csv

_FENCED = re.compile(r"(?s)```[\w-]*+(.*?)```")
_XML_DECLARATION = re.compile(r"\A<\?xml\s[^>]*+>")
_OPENING = re.compile(r'\{(?=\s*+["}])|\[(?=\s*+(?:[][{"\d-]|true|false|null))')
_STRING_OR_BRACKET = re.compile(r'(?s)"(?:[^"\\]|\\.)*+"?|([{[])|([]}])')


class DataToJsonOutputs(TypedDict):
    json: str
    success: Hidden[bool]


@node(**pure("data_to_json", "data"), label="Data to JSON", text_use="hands_on")
def data_to_json(data: Json = None) -> DataToJsonOutputs:
    """Encodes its data as compact JSON."""
    return DataToJsonOutputs(json=dumps(data).decode(), success=True)


class JsonToDataOutputs(TypedDict):
    data: Json
    success: Hidden[bool]
    parse_source: Hidden[Literal["direct", "fenced", "embedded", "none"]]


@node(**pure("json_to_data", "data"), label="JSON to data")
def json_to_data(
    context: Context,
    json: Json = "",
    parse_mode: Setting[Literal["strict", "tolerant"]] = "strict",
) -> JsonToDataOutputs:
    """Parses JSON. The mode `tolerant` also finds it in a code fence or amid prose.

    Bad JSON fails the job, unless the node exposes `success` and so can report it there.
    """
    if not isinstance(json, str) and not is_file(json):
        return JsonToDataOutputs(data=json, success=True, parse_source="direct")
    text = ""
    try:
        text = _text_of(json, "json")
        return JsonToDataOutputs(data=loads(text), success=True, parse_source="direct")
    except ValueError as error:
        fault = f"json is not valid JSON: {error}"
    if parse_mode == "tolerant" and (found := _find_json(text)):
        return found
    if "success" in context.task.node.hidden:
        raise NodeError(fault, code="invalid_json")
    return JsonToDataOutputs(data=None, success=False, parse_source="none")


def _find_json(text: str) -> JsonToDataOutputs | None:
    for block in _FENCED.findall(text):
        with suppress(NotJsonError):
            return JsonToDataOutputs(data=loads(block), success=True, parse_source="fenced")
    # The longest first, so that a footnote's [1] does not win.
    for span in sorted(_bracketed(text), key=len, reverse=True):
        with suppress(NotJsonError):
            return JsonToDataOutputs(data=loads(span), success=True, parse_source="embedded")
    return None


def _bracketed(text: str) -> Iterator[str]:
    """Yield the outermost bracketed spans, so that no piece of broken JSON passes for the whole."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            if (depth := depth + bool(token[1]) - bool(token[2])) == 0:
                break
        else:
            return
        end = token.end()
        yield text[opening.start() : end]


class MessageToDataOutputs(TypedDict):
    data: Json
    extracted_fields: dict[str, Json]
    format: str
    original_message: Json


@node(executor="flowdrop_node_processor:message_to_data", category="data")
def message_to_data(
    context: Context,
    message: Json = "",
    format: Setting[Literal["json", "csv", "xml", "yaml"]] = "json",
    fields: Annotated[list[str], setting("extractFields")] = [],
    delimiter: Setting[Literal["auto", ",", ";", "tab", "|"]] = "auto",
    header_line: Setting[Annotated[int, Field(ge=0)]] = 1,
    encoding: Setting[str] = "",
) -> MessageToDataOutputs:
    """Parses JSON, CSV, XML or YAML, and picks out the keys that `extractFields` names.

    `delimiter` and `header_line` are for a CSV file that could be read in two ways. `encoding`
    is for a file that is not UTF-8, and does not say what it is.
    """
    data = message
    if is_file(message) or not isinstance(message, list | dict):
        try:
            text = _text_of(message, format, encoding)
            if text.lstrip().startswith("```"):
                raise ValueError(IN_A_FENCE)
            if format == "csv":
                between = {"auto": "", "tab": "\t"}.get(delimiter, delimiter)
                data = read_csv(text, between, int(header_line), partial(must_fit, context))
            else:
                data = _parse(text, format, context)
        except (ValueError, expat.ExpatError) as error:
            fault = f"message is not valid {format.upper()}: {error}"
            raise NodeError(fault, code=f"invalid_{format}") from None
    picked = _picked(data, fields)
    return MessageToDataOutputs(
        data=data, extracted_fields=picked, format=format, original_message=message
    )


def _text_of(message: Json, format: str, encoding: str = "") -> str:
    if not is_file(message):
        return to_text(message).lstrip("\ufeff")
    if (text := text_in(message, "text/xml" if format == "xml" else "text/plain")) is not None:
        return text
    if not (codec := codec_of(encoding)):
        raise ValueError(
            "the file is not UTF-8 text. Save it as that, or set message_to_data's encoding to a"
            " character set, such as windows-1252"
        )
    return File.of(message).content.decode(codec)


def _parse(text: str, format: str, context: Context) -> Json:
    if not text.strip():
        return None
    if format == "yaml":
        return plain_yaml.loads(text, max_bytes=context.run.max_bytes)
    return _from_xml(text) if format == "xml" else loads(text)


def _picked(data: Json, fields: list[str]) -> dict[str, Json]:
    """An object's members, or the columns of a list of objects."""
    rows = [row for row in (data if isinstance(data, list) else [data]) if isinstance(row, dict)]
    columns: dict[str, list[Json]] = {name: [] for name in fields}
    for row in rows:
        for name in row.keys() & columns.keys():
            columns[name].append(row[name])
    return {
        n: cells if isinstance(data, list) else cells[0] for n, cells in columns.items() if cells
    }


def _from_xml(text: str) -> Json:
    """The root's content, much as PHP's SimpleXML gives it. A repeated element is a list."""
    document: dict[str, Json] = {}
    unclosed: list[tuple[dict[str, Json], list[str]]] = [(document, [])]

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(unclosed) > MAX_DEPTH // 2:  # an element may take a list and an object
            raise ValueError(f"it nests more than {MAX_DEPTH // 2} elements deep")
        unclosed.append(({"@attributes": attributes} if attributes else {}, []))

    def end(name: str) -> None:
        members, pieces = unclosed.pop()
        if (words := "".join(pieces).strip()) and members:
            members["#text"] = words
        parent, value = unclosed[-1][0], members or words
        if isinstance(parent.get(name), list):
            parent[name].append(value)
        else:
            parent[name] = [parent[name], value] if name in parent else value

    def refuse_entity(name: str, *_: object) -> NoReturn:
        raise ValueError(f"it declares the entity {name}, and entities are not expanded")

    def refuse_default(element: str, name: str, *_: object) -> NoReturn:
        raise ValueError(f"it declares the attribute {name}, and declarations are not applied")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda piece: unclosed[-1][1].append(piece)
    parser.EntityDeclHandler, parser.AttlistDeclHandler = refuse_entity, refuse_default
    text = text.lstrip()
    if "<!DOCTYPE" in text:
        # Unless a document stands alone, expat drops an entity that an outside DTD might declare.
        text = '<?xml version="1.0" standalone="yes"?>' + _XML_DECLARATION.sub("", text)
    parser.Parse(text, True)
    return next(iter(document.values()))
