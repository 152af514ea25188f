"""Lanes: the data types by which an editor colours ports, and offers connections (SCH-36)."""

from collections.abc import Mapping

from flowdrop_temporal.api.replies import PortConfiguration
from flowdrop_temporal.core.values import Json

PIN = "x-data-type"
SINK, CONTROL, TOOL = "mixed", "trigger", "tool"

_LANES = {  # the name, the colour and the description
    "string": ("Text", "#10b981", "A string"),
    "number": ("Number", "#3b82f6", "A whole number or a fraction"),
    "boolean": ("Boolean", "#a855f7", "True or false"),
    "array": ("List", "#f59e0b", "A JSON array"),
    "json": ("Object", "#f97316", "A JSON object"),
    SINK: ("Any", "#64748b", "Any JSON value"),
    CONTROL: ("Trigger", "#ef4444", "No value, only the order of execution"),
    TOOL: ("Tool", "#eab308", "No value, only a node offered as a tool"),
}
_OF_TYPE = {"integer": "number", "object": "json"} | {
    each: each for each in ("string", "number", "boolean", "array")
}


def lane_of(schema: Mapping[str, Json]) -> str:
    """The known lane that a schema pins, or else the lane of its type (SCH-9, SCH-10, SCH-35)."""
    if isinstance(declared := schema.get(PIN), str) and declared in _LANES:
        return declared
    return _OF_TYPE.get(first_type(schema) or "", SINK)


def first_type(schema: Mapping[str, Json]) -> str | None:
    """The schema's first type other than `null`, from `type` or from a type hint's `anyOf`."""
    members, types = schema.get("anyOf"), schema.get("type")
    if types is None and isinstance(members, list):
        types = [each.get("type") if isinstance(each, dict) else None for each in members]
    types = types if isinstance(types, list) else [types]
    first = next((each for each in types if each != "null"), None)
    return first if isinstance(first, str) else None


def port_configuration() -> PortConfiguration:
    """The lanes, and which of them may be connected (SCH-39).

    `mixed` connects to and from any data, any data can trigger, and `tool` matches only itself.
    """
    data = [id for id in _LANES if id not in (SINK, CONTROL, TOOL)]
    pairs = [pair for id in data for pair in ((id, SINK), (SINK, id), (id, CONTROL))]
    return {
        "version": "1.0.0",
        "defaultDataType": SINK,
        "dataTypes": [
            {
                "id": id,
                "name": name,
                "description": description,
                "color": color,
                "category": "control" if id in (CONTROL, TOOL) else "basic",
                "enabled": True,
            }
            for id, (name, color, description) in _LANES.items()
        ],
        "compatibilityRules": [{"from": a, "to": b} for a, b in [*pairs, (SINK, CONTROL)]],
    }
