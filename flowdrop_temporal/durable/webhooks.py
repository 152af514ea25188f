"""Posts a run's own events to `FLOWDROP_WEBHOOK_URL`: in order, at least once, and signed.

The run hands them to a workflow of their own, so a dead listener never holds the run up.
"""

import base64
import hmac
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, ApplicationErrorCategory

from flowdrop_temporal import telemetry
from flowdrop_temporal.durable.commands import Commands
from flowdrop_temporal.durable.messages import (
    WEBHOOK_ACTIVITY,
    WEBHOOKS_PREFIX,
    WEBHOOKS_WORKFLOW,
    Outbox,
)
from flowdrop_temporal.durable.signals import CHECK_EVERY, Listener, signal, tell, until
from flowdrop_temporal.durable.wire import pack, unpack
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.engine.state import Entry
from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.outbound import Outbound
from flowdrop_temporal.settings import Settings
from flowdrop_temporal.stored import without_additions
from flowdrop_temporal.values import dumps

GIVE_UP_AFTER = timedelta(days=3)


async def hand_over(entries: list[Entry], commands: Commands) -> None:
    """For the run's workflow to call."""
    if events := [each for each in entries if each.type.startswith("run.")]:
        id = WEBHOOKS_PREFIX + commands.run.key
        run = without_additions(commands.run)
        if events[0].type == "run.started":
            run = replace(run, tracestate=commands.run.tracestate)
            await commands.start(WEBHOOKS_WORKFLOW, id, pack(Outbox(run, events)), "Webhooks")
        else:
            await tell(id, "post", pack(Outbox(run, events)))


@workflow.defn(name=WEBHOOKS_WORKFLOW, sandboxed=False)
class WebhooksWorkflow(Listener):
    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._outbox = unpack(raw, Outbox)

    @signal(Outbox)
    def post(self, more: Outbox) -> None:
        self._outbox.events.extend(more.events)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        run, events = self._outbox.run, self._outbox.events
        while True:
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(pack(self._outbox))
            await until(lambda: events, deadline=workflow.time() + CHECK_EVERY)
            if not (events or await tell(run.run_id, "ping") or events):
                return pack(None)  # the run was terminated
            if not events:
                continue
            with suppress(ActivityError):  # its history shows it, and the next event is tried
                await workflow.execute_activity(
                    WEBHOOK_ACTIVITY,
                    pack(Outbox(run, events[:1])),
                    summary=events[0].type,
                    start_to_close_timeout=timedelta(seconds=30),
                    schedule_to_close_timeout=GIVE_UP_AFTER,
                    retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=10)),
                )
            if events.pop(0).type == "run.completed":
                return pack(None)


class Poster:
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
        body = dumps(
            {
                "seq": event.seq,
                "type": event.type,
                "time": iso(event.time),
                **ids,
                "data": event.data,
            }
        )
        headers = signed(secret.get_secret_value(), f"{run.key}_{event.seq}", body)
        headers |= {"content-type": "application/json", **telemetry.trace_headers_of(run)}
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
        if not 200 <= reply.status < 300:
            raise _not_delivered(f"the listener replied with status {reply.status}")


def signed(secret: str, id: str, body: bytes) -> dict[str, str]:
    """The headers of Standard Webhooks."""
    key, now = base64.b64decode(secret.removeprefix("whsec_")), str(int(time.time()))
    signature = base64.b64encode(hmac.digest(key, f"{id}.{now}.".encode() + body, "sha256"))
    return {
        "webhook-id": id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{signature.decode()}",
    }


def _not_delivered(cause: str) -> ApplicationError:
    activity.logger.warning("A webhook was not delivered, and will be tried again: %s", cause)
    return ApplicationError(cause, category=ApplicationErrorCategory.BENIGN)
