"""The confirmation gate: a job that needs a person's consent asks before its node runs."""

import hashlib
import json
from datetime import UTC, datetime

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.graph.plan import GATE_PORT, wired
from flowdrop_temporal.jobs.tasks import Task
from flowdrop_temporal.jobs.waits.gate import GateWait
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.panels import asking_settings, panel_of

EXPIRES_IN = 7 * 24 * 3600


def require_consent(task: Task, values: PortValues, context: Context) -> None:
    """Return if the node may run. Otherwise ask, or fail the job if the answer was no.

    `task` has its secrets restored, where `context.task` is as it was stored.
    """
    node, consent = task.node, task.consent
    escalation = task.inputs.get(GATE_PORT)
    gated = node.gate == "ask" or (node.gate == "dynamic" and bool(escalation))  # RT-GATE-9
    if not gated or task.answered or task.calling:  # RT-GATE-1: only a first execution
        return

    arguments = {name: value for name, value in values.items() if not name.startswith("__")}
    call = json.dumps([node.id, arguments, escalation], sort_keys=True)
    digest = hashlib.sha256(call.encode()).hexdigest()
    if not consent or consent.waiting.shown().context["digest"] != digest:  # RT-GATE-3
        # Settings hold the endpoints and credentials, so only wired values are shown.
        delivered = wired(node, secret_markers.shown(context.task.inputs, context.run.mask_key))
        shown = {name: value for name, value in delivered.items() if name in arguments}
        raise WaitFor(
            GateWait(
                message=f"Allow {node.label} to run?",
                schema={"type": "boolean"},
                context={"arguments": shown, "digest": digest},
                panel=panel_of(context),
                expires_in=asking_settings(context).get("expires_in", EXPIRES_IN),
            )
        )
    if (verdict := consent.verdict).value is not True:  # RT-GATE-4
        comment = verdict.decisions[-1].comment if verdict.decisions else None
        raise NodeError(
            f"the confirmation was declined{f': {comment}' if comment else ''}",
            code="confirmation_declined",
            details={
                "interrupt_type": "gate",
                "interrupt_id": verdict.interrupt_id,
                "reason": "declined" if verdict.status == "resolved" else verdict.status,
                "declined_by": verdict.by,
                "declined_at": datetime.fromtimestamp(verdict.at, UTC).isoformat(),
            },
        )
