"""The settings that every prompt and every gated node has: whom it asks, and how they are told."""

from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.values import JsonSchema

TIMED_OUT, REJECTED = "timed_out", "rejected"

APPROVAL = "flowdrop_temporal:approval"

WHO_DECIDES = ("approvers", "required")
"""The inputs of a prompt whose defaults let anyone decide alone."""

MAX_NAMES = 200
MAX_CHANNELS = 20


def _names(title: str, most: int) -> JsonSchema:
    name = {"type": "string", "minLength": 1, "maxLength": 500}
    return {"title": title, "type": ["array", "string"], "items": name, "maxItems": most}


def _seconds(title: str) -> JsonSchema:
    return {"title": title, "type": "number", "minimum": 0, "maximum": MAX_WAIT}


ASKING_CONFIG: dict[str, JsonSchema] = {
    "approvers": _names("Approvers", MAX_NAMES),
    "notify": _names("Channels to notify", MAX_CHANNELS),
    "remind_every": _seconds("Seconds between reminders"),
    "escalate_after": _seconds("Seconds before escalating"),
    "escalate_to": _names("Escalate to", MAX_NAMES),
    "escalate_notify": _names("Channels to notify once escalated", MAX_CHANNELS),
    "expires_in": _seconds("Seconds before it expires"),
}
"""These are no parameters of an executor, so a site's node type cannot turn them off, and a model
is never offered them. A node's own parameter of the same name comes first.
"""
