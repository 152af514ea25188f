"""The activity that makes one attempt to post a webhook, signed as Standard Webhooks."""

import base64
import hmac
import time
from datetime import timedelta
from http import HTTPStatus

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.nodes.callback_address import prompt_url
from flowdrop_temporal.outbound import Outbound
from flowdrop_temporal.protocol.names import WEBHOOK_ACTIVITY
from flowdrop_temporal.protocol.payloads import unpack
from flowdrop_temporal.protocol.webhooks import GONE, Outbox
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.telemetry import traces


class WebhookActivity:
    """Holds the listener's address, its secret and the HTTP client, which stay out of histories."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.outbound = settings, Outbound.of(settings)

    @activity.defn(name=WEBHOOK_ACTIVITY)
    async def post(self, raw: RawValue) -> None:
        url, secret = self._settings.webhook_url, self._settings.webhook_secret
        if not (url and secret):
            raise ApplicationError("this worker lacks FLOWDROP_WEBHOOK_URL")
        outbox = unpack(raw, Outbox)
        run, event = outbox.run, outbox.events[0]
        ids = {"run_id": run.run_id, "workflow_id": run.workflow_id}
        data = event.data
        if event.type.startswith("interrupt."):
            base = run.callback_base or self._settings.public_url
            data = data | {"url": prompt_url(base, data["interrupt_id"])}
        body = dumps(
            {
                "seq": event.seq,
                "type": event.type,
                "time": iso(event.time),
                "timestamp": iso(event.time),
                **ids,
                "data": data,
            }
        )
        headers = signed(secret.get_secret_value(), f"{run.key}_{event.seq}", body)
        headers |= {"content-type": "application/json", **traces.trace_headers_of(run)}
        try:
            reply = await self.outbound.send(
                "POST",
                url.get_secret_value(),
                headers=headers,
                body=body,
                timeout=15,
                follow_redirects=False,
            )
        except NodeError as error:
            raise _not_delivered(str(error)) from None
        if reply.status == HTTPStatus.GONE:
            activity.logger.warning("The listener replied 410, so this run's webhooks end")
            raise ApplicationError(
                "the listener is gone",
                type=GONE,
                non_retryable=True,
                category=ApplicationErrorCategory.BENIGN,
            )
        if not 200 <= reply.status < 300:
            cause = f"the listener replied with status {reply.status}"
            raise _not_delivered(cause, reply.retry_after)


def signed(secret: str, id: str, body: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks."""
    key, now = base64.b64decode(secret.removeprefix("whsec_")), str(int(time.time()))
    signature = base64.b64encode(hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256"))
    return {
        "webhook-id": id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{signature.decode()}",
    }


def _not_delivered(cause: str, retry_after: float | None = None) -> ApplicationError:
    activity.logger.warning("A webhook was not delivered, and will be tried again: %s", cause)
    delay = timedelta(seconds=retry_after) if retry_after else None
    return ApplicationError(cause, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN)
