"""Starts a run from a vendor's webhook.

Nothing is parsed or stored before the signature fits. The run's id is made from what the vendor
signed, so Temporal's uniqueness of workflow ids is the check for redeliveries.
"""

import asyncio
import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import quote

from flowdrop_temporal import expressions
from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.webhook_vendors import SCHEMES, Handshake, WebhookRequest
from flowdrop_temporal.content.compression import (
    DamagedError,
    UnknownCompressionError,
    decompressed,
)
from flowdrop_temporal.core.errors import (
    ConflictError,
    MalformedError,
    NotFoundError,
    TooLargeError,
    UnauthenticatedError,
)
from flowdrop_temporal.core.labels import MAX_LABEL_LENGTH, from_inputs
from flowdrop_temporal.core.values import Json, LaunchInputs, dumps
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.triggers import PAYLOAD, Trigger, Vendor, literal_in, triggers_of
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.nodes.callback_address import API_PREFIX

if TYPE_CHECKING:
    from flowdrop_temporal.client.flowdrop import FlowDrop

logger = logging.getLogger(__name__)

MAX_WEBHOOK_BYTES = 16 * 1024 * 1024
NO_SUCH_HOOK = "There is no workflow with a webhook trigger at this address."


@dataclass(frozen=True)
class WebhookReply:
    """What to send back to the vendor, and the run, which a handshake does not have."""

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    run: Run | None = None
    is_redelivery: bool = False


@dataclass(frozen=True)
class Hook:
    """A trigger as it is shown to whoever sets up its sender."""

    workflow_id: str
    webhook: Vendor
    url: str
    secrets: list[str]  # the names of their variables
    fault: str | None  # why this process could not check a delivery


def hooks_of(workflow: Workflow, base_url: str) -> list[Hook]:
    url = f"{base_url}{API_PREFIX}/hooks/{quote(workflow.id, safe='')}"
    return [
        Hook(workflow.id, each.webhook, url, each.variables, _fault(each))
        for each in triggers_of(workflow)
    ]


async def receive(
    flowdrop: "FlowDrop", workflow: Workflow, plan_of: Callable[[], Plan], request: WebhookRequest
) -> WebhookReply:
    """`plan_of` is called in a thread, and only for a delivery that starts a run."""
    opened = await asyncio.to_thread(_opened, workflow, request)
    if isinstance(opened, Handshake):
        return _answer(opened)
    trigger, payload = opened
    run = flowdrop.run(_run_id(workflow, trigger, request, payload))
    if await _has_started(run, workflow):
        return _queued(run, request, is_redelivery=True)
    context = {PAYLOAD: payload, "event": request.header("x-github-event") or None}
    mapped = {name: _value(each, context) for name, each in trigger.inputs.items()}
    # Vendors send null for what does not apply, and no typed input would take that.
    inputs = {PAYLOAD: payload} | {name: each for name, each in mapped.items() if each is not None}
    message = _value(trigger.message, context)
    text = message if isinstance(message, str | None) else dumps(message).decode()
    plan = await asyncio.to_thread(plan_of)
    try:
        run = await flowdrop.start(
            plan, inputs, id=run.id, message=text, labels=_cut_labels(plan, inputs)
        )
    except ConflictError:  # two attempts came at once, and their bodies differ
        if await _has_started(run, workflow):
            return _queued(run, request, is_redelivery=True)
        raise
    return _queued(run, request)


def _opened(workflow: Workflow, request: WebhookRequest) -> Handshake | tuple[Trigger, Json]:
    """The trigger whose sender has signed the delivery, and the payload."""
    if not (triggers := triggers_of(workflow)):
        raise NotFoundError(NO_SUCH_HOOK)
    _refuse_if_large(request.body)
    for each in triggers:
        for secret in _secrets(each)[:1]:
            if handshake := SCHEMES[each.webhook].unsigned_handshake(request, secret):
                return handshake
    trigger = _signer(workflow, triggers, request)
    scheme, body = SCHEMES[trigger.webhook], request.body
    if encoding := request.header("content-encoding"):
        try:
            _refuse_if_large(body := decompressed(body, encoding, MAX_WEBHOOK_BYTES))
        except (DamagedError, UnknownCompressionError) as error:
            raise MalformedError(f"The request body {error}.") from None
    payload = scheme.payload(body, request.header("content-type"))
    return scheme.handshake(request, payload) or (trigger, payload)


def _signer(workflow: Workflow, triggers: list[Trigger], request: WebhookRequest) -> Trigger:
    refusal = None
    for each in triggers:
        if not (scheme := SCHEMES[each.webhook]).is_meant(request):
            continue
        try:
            if not (secrets := _secrets(each)):
                logger.warning("A webhook for %r is refused: %s", workflow.id, _fault(each))
                raise UnauthenticatedError("The server lacks this webhook's secret. See its log.")
            scheme.verify(request, secrets)
            return each
        except UnauthenticatedError as error:
            refusal = refusal or error
    headers = " or ".join(dict.fromkeys(SCHEMES[each.webhook].proof[0] for each in triggers))
    raise refusal or UnauthenticatedError(f"The request lacks the header {headers}.")


def _secrets(trigger: Trigger) -> list[str]:
    """The usable secrets. One that was read from a file often ends in a line break."""
    values = (os.environ.get(each, "").strip() for each in trigger.variables)
    # Anyone could sign with an empty key, or with a public one.
    return [k for k in values if k.removeprefix("whsec_").strip("=") and not k.startswith("whpk_")]


def _fault(trigger: Trigger) -> str | None:
    if _secrets(trigger):
        return None
    if any(os.environ.get(each, "").strip() for each in trigger.variables):
        return f"{trigger.variables[0]} must hold a shared secret, and not a public key."
    return f"{trigger.variables[0]} is not set."


def _refuse_if_large(body: bytes) -> None:
    if len(body) > MAX_WEBHOOK_BYTES:
        raise TooLargeError(f"The request body is over the limit of {MAX_WEBHOOK_BYTES:,} bytes.")


def _run_id(workflow: Workflow, trigger: Trigger, request: WebhookRequest, payload: Json) -> str:
    """The same for each attempt at one delivery, or a new one if nothing tells deliveries apart."""
    named = _value(trigger.id, {PAYLOAD: payload})
    own = SCHEMES[trigger.webhook].id_of(request, payload)
    if (delivery := own if named in (None, "") else dumps(named)) is None:
        return rpc.new_id(workflow.id)
    digest = hashlib.sha256(dumps([workflow.id, trigger.webhook]) + delivery)
    return rpc.new_id(workflow.id, digest.hexdigest()[:24])


async def _has_started(run: Run, workflow: Workflow) -> bool:
    with suppress(NotFoundError):
        return (await run.summary()).workflow_id == workflow.id
    return False


def _value(mapped: Json, context: Json) -> Json:
    if not isinstance(mapped, str):
        return mapped
    literal = literal_in(mapped)
    return expressions.evaluate("property_path", mapped, context) if literal is None else literal


def _cut_labels(plan: Plan, inputs: LaunchInputs) -> dict[str, str]:
    """A launch is refused for a label that is too long, but a vendor could not shorten it."""
    texts = {k: v for k, v in from_inputs(plan.labels, inputs).items() if isinstance(v, str)}
    return {k: v[:MAX_LABEL_LENGTH] for k, v in texts.items() if len(v) > MAX_LABEL_LENGTH}


def _queued(run: Run, request: WebhookRequest, *, is_redelivery: bool = False) -> WebhookReply:
    is_form = "json" not in request.header("content-type")
    if is_form and request.header("user-agent").startswith("Slackbot"):
        # After a command or a click, Slack shows the person any body, and any status but 200.
        return WebhookReply(200, run=run, is_redelivery=is_redelivery)
    body = {
        "success": True,
        "data": {"execution_id": run.id, "pipeline_id": run.id, "status": "queued"},
    }
    if is_redelivery:
        body["message"] = "This was delivered before, and starts nothing."
    return WebhookReply(202, dumps(body), {"Content-Type": "application/json"}, run, is_redelivery)


def _answer(handshake: Handshake) -> WebhookReply:
    if handshake.body is None:
        return WebhookReply(200, headers=handshake.headers)
    return WebhookReply(200, dumps(handshake.body), {"Content-Type": "application/json"})
