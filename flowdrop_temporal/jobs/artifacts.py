"""What a tool hands to people rather than to the model, such as a chart (RT-TOOL-2, RT-TOOL-3)."""

from flowdrop_temporal.core.values import JsonObject, PortValues

ARTIFACTS = "artifacts"
"""The output on which a tool gives them, whether or not that port is exposed."""


def artifacts_in(outputs: PortValues | None, tool_call_id: str | None) -> list[JsonObject]:
    """The well-formed entries. Each is built anew, so a tool cannot name another call."""
    entries = (outputs or {}).get(ARTIFACTS)
    return [
        {"type": each["type"], "payload": each["payload"], "tool_call_id": tool_call_id}
        for each in (entries if isinstance(entries, list) else ())
        if isinstance(each, dict)
        and isinstance(each.get("type"), str)
        and each["type"]
        and isinstance(each.get("payload"), dict)
    ]
