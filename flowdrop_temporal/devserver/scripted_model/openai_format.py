"""OpenAI's Chat Completions, as the scripted model reads and writes them."""

import json
import time
from collections.abc import Iterator

from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.devserver.scripted_model.script import (
    HttpError,
    ModelRequest,
    Reply,
    text_in,
)

_FINISH_REASONS = {"cut_off": "length", "refused": "content_filter"}


def read(body: JsonObject) -> ModelRequest:
    functions = (tool["function"] for tool in body.get("tools", ()))
    tools = {
        each["name"]: {"description": each.get("description"), "parameters": each.get("parameters")}
        for each in functions
    }
    return ModelRequest([_flat(message) for message in body["messages"]], tools, body)


def _flat(message: JsonObject) -> JsonObject:
    role = "system" if message["role"] == "developer" else message["role"]
    flat: JsonObject = {"role": role, "content": text_in(message.get("content"))}
    if role == "tool":
        flat["tool_call_id"] = message["tool_call_id"]
    for call in message.get("tool_calls") or ():
        name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
        made = {"name": name, "args": args, "tool_call_id": call["id"]}
        flat.setdefault("tool_calls", []).append(made)
    return flat


def error(failure: HttpError) -> Json:
    return {"error": {"message": failure.message, "type": "scripted_error", "code": None}}


def whole(reply: Reply, model: str) -> Json:
    calls = _calls(reply)
    message: JsonObject = {"role": "assistant", "content": "".join(reply.pieces()) or None}
    message |= {"tool_calls": calls} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply, calls)}
    return _head("chat.completion", model) | {"choices": [choice], "usage": _usage(reply)}


def stream(reply: Reply, model: str) -> Iterator[str]:
    head = _head("chat.completion.chunk", model)

    def chunk(delta: Json, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return f"data: {json.dumps(head | {'choices': [choice]})}\n\n"

    yield chunk({"role": "assistant"})
    for piece in reply.pieces():
        yield chunk({"content": piece})
    for index, call in enumerate(calls := _calls(reply)):
        yield chunk({"tool_calls": [{"index": index, **call}]})
    if reply.ending != "broken":
        yield chunk({}, _finish_reason(reply, calls))
        yield f"data: {json.dumps(head | {'choices': [], 'usage': _usage(reply)})}\n\n"
        yield "data: [DONE]\n\n"


def _head(kind: str, model: str) -> JsonObject:
    return {"id": "chatcmpl-scripted", "object": kind, "created": int(time.time()), "model": model}


def _calls(reply: Reply) -> list[JsonObject]:
    return [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.written_args},
        }
        for call in reply.calls
    ]


def _finish_reason(reply: Reply, calls: list[JsonObject]) -> str:
    return _FINISH_REASONS.get(reply.ending, "tool_calls" if calls else "stop")


def _usage(reply: Reply) -> Json:
    used, made = reply.input_tokens, reply.output_tokens
    return {"prompt_tokens": used, "completion_tokens": made, "total_tokens": used + made}
