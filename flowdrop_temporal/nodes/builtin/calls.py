"""Nodes that make HTTP calls. Both use the client that guards against private addresses."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal, TypedDict

from pydantic import Field

from flowdrop_temporal.content.media import codec_of
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import Json, NotJsonError, loads
from flowdrop_temporal.graph.asking import TIMED_OUT
from flowdrop_temporal.jobs.keys import key_under
from flowdrop_temporal.jobs.waits.call import CallWait
from flowdrop_temporal.nodes.builtin.failed_calls import Attempt, described
from flowdrop_temporal.nodes.builtin.loose_values import as_data
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting
from flowdrop_temporal.nodes.callback_address import callback_token, callback_url
from flowdrop_temporal.nodes.context import Called, Context, WaitFor
from flowdrop_temporal.nodes.decorator import node
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.outbound import InternalAccess, Reply, basic_credentials
from flowdrop_temporal.outbound.request_encoding import encoded, with_query
from flowdrop_temporal.telemetry import traces

Headers = Setting[dict[str, str | int]]
Timeout = Setting[Annotated[float, Field(gt=0, le=300)]]


class CallAndWaitOutputs(TypedDict):
    response: Json
    interrupt_id: Hidden[str]
    response_time: Hidden[int]


@node(
    executor="flowdrop_interrupt:call_and_wait",
    category="calls",
    side_effects=True,
    pure_around_call=True,
    exits=(TIMED_OUT,),
)
async def call_and_wait(
    context: Context,
    url: str,
    payload: Json = {},
    headers: Headers = {},
    timeout: Timeout = 30,
    expires_in: Setting[Annotated[float, Field(gt=0, le=MAX_WAIT)]] = 3600,
    allow_internal_requests: Setting[bool] = False,
) -> CallAndWaitOutputs:
    """Posts to a remote system, and waits until it calls back.

    INT-20 has this run three times: to check the address, to call, and to pass on the answer.
    """
    if answered := context.answered:
        verdict = answered.verdict
        return CallAndWaitOutputs(
            response=verdict.value, interrupt_id=verdict.interrupt_id, response_time=int(verdict.at)
        )

    if not (base := context.run.callback_base):
        message = "the remote would have no address to answer at: set FLOWDROP_PUBLIC_URL"
        raise NodeError(f"{message} where runs are started", code="no_callback_address")
    internal = _internal_access(context, allow_internal_requests)
    if not (interrupt := context.task.calling):
        # INT-20.4: a refused address leaves nothing behind.
        with described(Attempt("POST", url, headers), context.secrets):
            await context.outbound.check(url, internal=internal)
        raise WaitFor(CallWait(expires_in=expires_in))

    if token := callback_token(context.settings, interrupt.id):
        context.secrets.protect(token)
    context.secrets.derive(basic_credentials(url))
    address = callback_url(base, interrupt.id, token)
    key: str = interrupt.id
    if context.run.launch_key:
        # Each attempt has a new callback address, which the remote must not drop as a repeat.
        key = key_under(context.idempotency_key, str(context.attempt))
    sent = _headers(headers, key)
    call = {"payload": payload, "interrupt_id": interrupt.id, "callback_url": address}
    made = await asyncio.to_thread(encoded, call, sent.get("content-type", ""))
    with described(Attempt("POST", url, headers), context.secrets) as attempt:
        reply = attempt.reply = await context.outbound.send(
            "POST",
            url,
            headers=sent | {"content-type": made.content_type},
            body=made.content,
            timeout=timeout,
            internal=internal,
            max_bytes=None,
            has_secret=_has_secret(context, payload),
        )
        if not 200 <= reply.status < 300:
            raise _status_error(reply)
    raise Called


class HttpRequestOutputs(TypedDict):
    status_code: int
    headers: dict[str, list[str]]
    body: Json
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
    query: Hidden[Json] = None,
    timeout: Timeout = 30,
    follow_redirects: Setting[bool] = True,
    fail_on_error_status: Setting[bool] = False,
    allow_internal_requests: Setting[bool] = False,
    encoding: Setting[str] = "",
) -> HttpRequestOutputs:
    """Sends an HTTP request. A 4xx or 5xx reply is an output, unless the node opts to fail.

    `encoding` is for a reply of text that is not UTF-8, and does not say what it is.
    """
    if not (codec := codec_of(encoding)) and encoding:
        raise NodeError("encoding must be a character set, such as windows-1252", code="validation")
    sent, content = _headers(headers, context.idempotency_key), None
    if method not in ("GET", "HEAD") and body not in (None, ""):
        made = await asyncio.to_thread(encoded, body, sent.get("content-type", ""))
        content = made.content
        sent |= {"content-type": made.content_type} if made.content_type else {}

    # Mask the credentials, as a remote may echo them.
    context.secrets.derive(basic_credentials(url))
    started = time.monotonic()
    address = with_query(url, as_data("query", query, dict))
    with described(Attempt(method, address, headers), context.secrets) as attempt:
        reply = attempt.reply = await context.outbound.send(
            method,
            address,
            headers=sent,
            body=content,
            timeout=timeout,
            internal=_internal_access(context, allow_internal_requests),
            follow_redirects=follow_redirects,
            max_bytes=context.run.max_bytes,
            has_secret=content is not None and _has_secret(context, body),
        )
        request_time = round((time.monotonic() - started) * 1000, 1)
        if fail_on_error_status and reply.status >= 400:
            raise _status_error(reply)
        text = await asyncio.to_thread(_text, reply, codec)
        return HttpRequestOutputs(
            status_code=reply.status,
            headers=reply.headers,
            body=await asyncio.to_thread(_file, reply, context.secrets) if text is None else text,
            json=await asyncio.to_thread(_json, reply, text, context.task.used_outputs),
            url=reply.url,
            method=method,
            request_time=request_time,
        )


def _headers(from_author: Mapping[str, str | int], key: str) -> dict[str, str]:
    ours = {"idempotency-key": key, **traces.trace_headers()}
    return ours | {name.lower(): str(value) for name, value in from_author.items()}


def _internal_access(context: Context, is_allowed: bool) -> InternalAccess:
    """The node's access to private addresses. It covers only the `url` in the node's settings,
    since one that comes by a wire may be chosen by whoever starts the run.
    """
    with suppress(NodeError):  # an address whose secret is not set names no host
        named = context.secrets.fill(context.task.node.settings.get("url"))
        if isinstance(named, str):
            return InternalAccess(is_allowed, named)
    return InternalAccess(is_allowed)


def _has_secret(context: Context, value: Json) -> bool:
    return bool(context.secrets.scrub(value) != value)


def _text(reply: Reply, codec: str | None) -> str | None:
    if reply.text is None and codec and not reply.media.is_binary:
        return reply.body.decode(codec, "replace")
    return reply.text


def _file(reply: Reply, secrets: Secrets) -> Json:
    file = reply.file.as_value()
    # `Secrets` finds a secret in base64 only from 8 bytes on, so shorter ones are looked for here.
    # One under 4 bytes is skipped, as any file holds it by chance.
    for secret in [each.encode(errors="replace") for each in secrets.values.values()]:
        for found in re.finditer(re.escape(secret), reply.body) if 4 <= len(secret) < 8 else ():
            secrets.derive(file["base64"][found.start() // 3 * 4 : (found.end() + 2) // 3 * 4])
    return file


def _json(reply: Reply, text: str | None, used: list[str]) -> Json:
    """The reply's `json` output.

    If the reply is not JSON and the run uses that output, the job fails: `null` would pass for the
    remote's answer.
    """
    media = reply.media
    if text is not None and not text.strip():
        return None
    looks_like_json = text is not None and text.lstrip().startswith(("{", "["))
    fault = f"its content type is {media.name or 'not given'}"
    if media.is_json or (looks_like_json and "json" in used):
        try:
            return loads(text or reply.body)
        except NotJsonError as error:
            fault = str(error)

    if media.is_json:
        is_missed = "json" in used or "output" in used
    else:  # With `body` the author is ready for other formats. A plain `OK` holds no data.
        has_data = text is None or looks_like_json or media.is_html or media.is_xml
        is_missed = has_data and "json" in used and "body" not in used
    if is_missed and 200 <= reply.status < 300:
        raise NodeError(
            f"`json` is used, but the reply is not valid JSON: {fault}. To take it as it is, use "
            "`body` instead (see invalid_json in CHANGELOG.md)",
            code="invalid_json",
            details={"status_code": reply.status, "content_type": media.header},
        )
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
