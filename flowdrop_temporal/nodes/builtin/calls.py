"""Nodes that call out. Both go through the guarded client."""

import time
from collections.abc import Mapping
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal import telemetry
from flowdrop_temporal.callbacks import callback_token, callback_url
from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.limits import MAX_WAIT
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting
from flowdrop_temporal.nodes.context import Called, Context, Interrupt
from flowdrop_temporal.nodes.contract import node
from flowdrop_temporal.outbound import Reply, login_of
from flowdrop_temporal.values import Json, NotJsonError, dumps, loads

Headers = Setting[dict[str, str | int]]
Timeout = Setting[Annotated[float, Field(gt=0, le=300)]]
Internal = Setting[bool]


class Callback(TypedDict):
    response: Json
    interrupt_id: Hidden[str]
    response_time: Hidden[int]


@node(
    executor="flowdrop_interrupt:call_and_wait",
    category="calls",
    side_effects=True,
    pure_around_call=True,
)
async def call_and_wait(
    context: Context,
    url: str,
    payload: Json = {},
    headers: Headers = {},
    timeout: Timeout = 30,
    expires_in: Setting[Annotated[float, Field(gt=0, le=MAX_WAIT)]] = 3600,
    allow_internal_requests: Internal = False,
) -> Callback:
    """Posts to a remote system, and waits until it calls back.

    INT-20 has this run three times: to check the address, to call, and to pass on the answer.
    """
    if answered := context.answered:
        verdict = answered.verdict
        return Callback(
            response=verdict.value, interrupt_id=verdict.interrupt_id, response_time=int(verdict.at)
        )

    if not (base := context.run.callback_base):
        message = "the remote would have no address to answer at: set FLOWDROP_PUBLIC_URL"
        raise NodeError(f"{message} where runs are started", code="no_callback_address")
    if not (interrupt := context.task.calling):
        # INT-20.4: a refused address leaves nothing behind.
        await context.outbound.check(url, internal=allow_internal_requests)
        raise Interrupt("external_call", expires_in=expires_in)

    if token := callback_token(context.settings, interrupt.id):
        context.secrets.protect(token)
    context.secrets.derive(login_of(url))
    address = callback_url(base, interrupt.id, token)
    reply = await context.outbound.send(
        "POST",
        url,
        headers=_headers(headers, key=interrupt.id, is_json=True),
        body=dumps({"payload": payload, "interrupt_id": interrupt.id, "callback_url": address}),
        timeout=timeout,
        internal=allow_internal_requests,
        max_bytes=None,
    )
    if not 200 <= reply.status < 300:
        raise _status_error(reply)
    raise Called


class Response(TypedDict):
    status_code: int
    headers: dict[str, list[str]]
    body: str
    json: Json
    url: str
    method: str
    request_time: float


@node(
    label="HTTP request",
    executor="flowdrop_node_processor:http_request",
    category="calls",
    side_effects=True,
)
async def http_request(
    context: Context,
    url: str,
    method: Setting[Literal["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"]] = "GET",
    headers: Headers = {},
    body: Json = None,
    timeout: Timeout = 30,
    follow_redirects: Setting[bool] = True,
    fail_on_error_status: Setting[bool] = False,
    allow_internal_requests: Internal = False,
) -> Response:
    """Sends an HTTP request. A 4xx or 5xx reply is an output, unless the node opts to fail."""
    content, is_json = None, False
    if method in ("POST", "PUT", "PATCH") and body not in (None, ""):
        content = body.encode(errors="replace") if isinstance(body, str) else dumps(body)
        is_json = not isinstance(body, str) or _parsed(body) is not None

    context.secrets.derive(login_of(url))  # a remote may repeat what it was sent
    started = time.monotonic()
    reply = await context.outbound.send(
        method,
        url,
        headers=_headers(headers, key=context.idempotency_key, is_json=is_json),
        body=content,
        timeout=timeout,
        internal=allow_internal_requests,
        follow_redirects=follow_redirects,
        max_bytes=context.run.max_bytes,
    )
    if fail_on_error_status and reply.status >= 400:
        raise _status_error(reply)
    media_type = reply.headers.get("content-type", [""])[0].partition(";")[0].strip().lower()
    is_json = media_type.endswith(("/json", "+json"))
    return Response(
        status_code=reply.status,
        headers=reply.headers,
        body=reply.text,
        json=_parsed(reply.text.removeprefix("\ufeff")) if is_json else None,
        url=reply.url,
        method=method,
        request_time=round((time.monotonic() - started) * 1000, 1),
    )


def _headers(authors: Mapping[str, str | int], *, key: str, is_json: bool) -> dict[str, str]:
    ours = {"idempotency-key": key, **telemetry.trace_headers()}
    if is_json:
        ours["content-type"] = "application/json"
    return ours | {name.lower(): str(value) for name, value in authors.items()}


def _parsed(text: str) -> Json:
    try:
        return loads(text)
    except NotJsonError:
        return None


def _status_error(reply: Reply) -> NodeError:
    status = reply.status
    return NodeError(
        f"the remote replied with status {status}",
        code="http_status",
        retryable=status in (408, 429) or status >= 500,
        details={"status_code": status},
        retry_after=reply.retry_after,
    )
