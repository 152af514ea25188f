"""Turns what a model asks for into calls of nodes, and their results into messages (RT-TOOL).

The wiring is the list of what is allowed. A model names a tool and fills its open parameters, and
all else that it sends is dropped. Its mistakes go back to it as errors, so that it can try again.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import unescape
from html.entities import html5

from flowdrop_temporal.core.schemas import schema_fault, violations
from flowdrop_temporal.core.values import (
    Json,
    JsonObject,
    JsonSchema,
    NotJsonError,
    dumps,
    loads,
    type_name,
)
from flowdrop_temporal.graph.plan import Tool
from flowdrop_temporal.jobs.artifacts import ARTIFACTS, artifacts_in
from flowdrop_temporal.jobs.outcomes import Call, CallResult
from flowdrop_temporal.nodes.conversations import as_tool_calls
from flowdrop_temporal.nodes.decorator import RESULT_PORT

MAX_UNESCAPES = 5

_REFERENCE = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([A-Za-z][A-Za-z0-9]{1,31}));")
_NOT_FOR_MODELS = (ARTIFACTS, "state_update")
_RENUMBERED = re.compile(r"__[0-9]+$")


@dataclass(frozen=True)
class ToolAnswer:
    """What one tool call came to."""

    name: str
    tool_call_id: str  # empty if the call had none
    content: str
    is_ok: bool
    is_repeat: bool
    artifacts: list[JsonObject]

    @property
    def message(self) -> JsonObject:
        return {"role": "tool", "tool_call_id": self.tool_call_id, "content": self.content}


@dataclass(frozen=True)
class _Request:
    name: str
    tool_call_id: str
    call: Call | None = None
    fault: str = ""  # why there is no call
    is_repeat: bool = False  # of an earlier call in the same batch


class Batch:
    """The tool calls of one model reply. `scope` says among which calls a repeat is looked for."""

    def __init__(self, tool_calls: Iterable[Json], tools: Sequence[Tool], scope: str = "") -> None:
        self._tools, self._scope = {tool.name: tool for tool in tools}, scope
        self._calls: dict[str, Call] = {}  # by their key, or by their id if they have none
        self._ids: set[str] = set()
        self._requests = [self._request(*found) for found in map(_parts, tool_calls) if found]

    @property
    def calls(self) -> list[Call]:
        return list(self._calls.values())

    def answers(self, results: Iterable[CallResult]) -> list[ToolAnswer]:
        """An answer for each tool call, in the order of the calls."""
        by_id = {result.id: result for result in results}
        return [
            _answer(each, by_id.get(each.call.id) if each.call else None) for each in self._requests
        ]

    def _request(self, name: str, tool_call_id: str, given: Json) -> _Request:
        if not (tool := self._tools.get(name)):
            there = f" There are: {', '.join(self._tools)}." if self._tools else ""
            return _Request(name, tool_call_id, fault=f'"{name}" is not an available tool.{there}')
        try:
            arguments = _arguments(given, tool)
        except ValueError as error:
            return _Request(name, tool_call_id, fault=f"{name} was not called: {error}")
        inputs = arguments
        if tool.supplied_as is not None:
            inputs = {"name": tool.supplied_as, "arguments": arguments}

        # A model may use an id again for another call, so the id alone does not make a repeat.
        facts = [self._scope, _RENUMBERED.sub("", tool_call_id), tool.node, inputs]
        key = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]
        if tool_call_id and key in self._calls:
            return _Request(name, tool_call_id, self._calls[key], is_repeat=True)
        id = call_id_for(tool_call_id)
        while id in self._ids:
            id = f"{id}-{len(self._ids)}"
        self._ids.add(id)
        call = Call(id, tool.node, inputs, key if tool_call_id else None, tool=name)
        self._calls[call.key or id] = call
        return _Request(name, tool_call_id, call)


def call_id_for(tool_call_id: str) -> str:
    """The id of the call that is made for a model's. A number is added if the batch has it."""
    return tool_call_id[:200].lstrip("#") or "call"


def _parts(call: Json) -> tuple[str, str, Json] | None:
    """A call's name, id and arguments, or nothing if it is malformed (RT-TOOL-10)."""
    if not (call and isinstance(call, dict)) or isinstance(call.get("name"), list | dict):
        return None
    [flat] = as_tool_calls(call)
    return (name, flat["tool_call_id"], flat["args"]) if (name := flat["name"].strip()) else None


def _arguments(given: Json, tool: Tool) -> JsonObject:
    """The arguments that the tool gets. Raises `ValueError` with what the model got wrong."""
    if isinstance(given, str) and given.strip():
        try:
            given = loads(given)
        except NotJsonError as error:
            raise ValueError(f"its arguments are not JSON: {error}") from None
    if not isinstance(given := given or {}, dict):
        raise ValueError("its arguments must be a JSON object")
    schemas, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    takes_any = tool.supplied_as is not None  # nothing of a server's tool is pinned
    arguments = {
        name: _decoded(value, schemas.get(name))
        for name, value in given.items()
        # Many models write `null` for a parameter that they mean to leave out.
        if (name in schemas or takes_any)
        and not (value is None and name not in required and not _is_nullable(schemas.get(name)))
    }
    if not takes_any:  # a server's tool may write HTML or code, in which `&lt;` is meant
        arguments = _unescaped(arguments)
    elif schema_fault(tool.parameters):  # it is of an older dialect, so the server alone judges
        return arguments
    if faults := violations(tool.parameters, arguments):
        raise ValueError("its arguments do not fit: " + "; ".join(k.message for k in faults[:5]))
    return arguments


def _is_nullable(schema: Json) -> bool:
    return "null" in _types(schema)


def _types(schema: Json) -> set[str]:
    """The types that a parameter's schema names. A `$ref` is to a class, and so an object."""
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type", "object" if "$ref" in schema else [])
    choices = (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    return {*([named] if isinstance(named, str) else named)}.union(*map(_types, choices))


def _decoded(value: Json, schema: JsonSchema | None) -> Json:
    """RT-TOOL-8: models send lists and objects as text."""
    if isinstance(value, str) and "string" not in (types := _types(schema)):
        with suppress(NotJsonError):
            decoded = loads(value)
            if isinstance(decoded, list | dict) and type_name(decoded) in types:
                value = decoded
    return value


def _unescaped(value: Json) -> Json:
    """RT-TOOL-8: models escape text as HTML."""
    if isinstance(value, list):
        return [_unescaped(each) for each in value]
    if isinstance(value, dict):
        return {key: _unescaped(member) for key, member in value.items()}
    for _ in range(MAX_UNESCAPES if isinstance(value, str) else 0):
        if (plain := _REFERENCE.sub(_character, value)) == value:
            break
        value = plain
    return value


def _character(reference: re.Match[str]) -> str:
    """Only a whole reference counts. `unescape` alone would break `?a=1&copy=2`."""
    return html5.get(f"{reference[1]};", reference[0]) if reference[1] else unescape(reference[0])


def _answer(request: _Request, result: CallResult | None) -> ToolAnswer:
    outputs = result.outputs if result else None
    if outputs is not None:
        content = result_text(outputs)
    elif result:
        why = result.error.message if result.error else "it was skipped, as it lacks a value"
        content = f"Error: {why}"
    else:  # with no fault, a migration has added the tool since the calls were made
        content = f"Error: {request.fault or f'{request.name} was not available yet.'}"
    is_repeat = request.is_repeat or bool(result and result.first_id == request.tool_call_id)
    is_first = not (request.is_repeat or (result and result.first_id))
    artifacts = artifacts_in(outputs, request.tool_call_id) if is_first else []
    return ToolAnswer(
        request.name, request.tool_call_id, content, outputs is not None, is_repeat, artifacts
    )


def result_text(outputs: JsonObject) -> str:
    """What a model is told of a tool's outputs."""
    shown = {port: value for port, value in outputs.items() if port not in _NOT_FOR_MODELS}
    value = shown.get(RESULT_PORT, shown)
    return value if isinstance(value, str) else dumps(value).decode()
