"""Anthropic's Messages, as the scripted model reads and writes them."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.devserver.scripted_model.script import (
    HttpError,
    ModelRequest,
    Reply,
    ToolCall,
    text_in,
)

_STOP_REASONS = {"cut_off": "max_tokens", "refused": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(body: JsonObject) -> ModelRequest:
    system = [{"role": "system", "content": text_in(body["system"])}] if "system" in body else []
    tools = {
        each["name"]: {"description": each.get("description"), "parameters": each["input_schema"]}
        for each in body.get("tools", ())
    }
    turns = (flat for message in body["messages"] for flat in _flat(message))
    return ModelRequest([*system, *turns], tools, body)


def _flat(message: JsonObject) -> Iterator[JsonObject]:
    """A user's turn holds the results of tools, and each of its blocks is a flat message."""
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if message["role"] == "assistant":
        calls = [
            {"name": block["name"], "args": block["input"], "tool_call_id": block["id"]}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        said: JsonObject = {"role": "assistant", "content": text_in(blocks)}
        yield said | ({"tool_calls": calls} if calls else {})
        return
    for block in blocks:
        if block["type"] == "tool_result":
            result = text_in(block.get("content"))
            yield {"role": "tool", "content": result, "tool_call_id": block["tool_use_id"]}
        else:
            yield {"role": message["role"], "content": text_in([block])}


def error(failure: HttpError) -> Json:
    usual = "invalid_request_error" if failure.status < 500 else "api_error"
    type = _ERROR_TYPES.get(failure.status, usual)
    return {"type": "error", "error": {"type": type, "message": failure.message}}


def whole(reply: Reply, model: str) -> Json:
    text, calls = "".join(reply.pieces()), list(reply.calls)
    blocks: list[Json] = [{"type": "text", "text": text}] if text else []
    blocks += [_tool_use(call, call.args) for call in calls]
    return _message(reply, model) | {"content": blocks, "stop_reason": _stop_reason(reply, calls)}


def stream(reply: Reply, model: str) -> Iterator[str]:
    yield _event("message_start", message=_message(reply, model))
    pieces, calls = iter(reply.pieces()), list(reply.calls)
    if first := next(pieces, ""):
        deltas = ({"type": "text_delta", "text": piece} for piece in chain([first], pieces))
        yield from _block(0, {"type": "text", "text": ""}, deltas)
    for index, call in enumerate(calls, 1 if first else 0):
        delta = {"type": "input_json_delta", "partial_json": call.written_args}
        yield from _block(index, _tool_use(call, {}), [delta])
    if reply.ending != "broken":
        ending = {"stop_reason": _stop_reason(reply, calls), "stop_sequence": None}
        yield _event("message_delta", delta=ending, usage={"output_tokens": reply.output_tokens})
        yield _event("message_stop")


def _block(index: int, opening: Json, deltas: Iterable[Json]) -> Iterator[str]:
    yield _event("content_block_start", index=index, content_block=opening)
    for delta in deltas:
        yield _event("content_block_delta", index=index, delta=delta)
    yield _event("content_block_stop", index=index)


def _event(type: str, **members: Json) -> str:
    return f"event: {type}\ndata: {json.dumps({'type': type, **members})}\n\n"


def _message(reply: Reply, model: str) -> JsonObject:
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    head = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": model}
    return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}


def _tool_use(call: ToolCall, args: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": args}


def _stop_reason(reply: Reply, calls: list[ToolCall]) -> str:
    return _STOP_REASONS.get(reply.ending, "tool_use" if calls else "end_turn")
