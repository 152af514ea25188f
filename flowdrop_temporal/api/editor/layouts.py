"""Lays a form out in groups, so that settings that few need are folded away (SCH-23, SCH-31)."""

from collections.abc import Mapping

from flowdrop_temporal.core.values import JsonObject, JsonSchema, NodeConfig, equal, type_name

GROUP, ORDER = "x-group", "x-config-order"
NOTICES = "notices"

_GROUPS = {NOTICES: "Notices and escalation", "advanced": "Advanced"}


def ui_schema(fields: Mapping[str, JsonSchema], config: NodeConfig) -> JsonObject | None:
    """`None` leaves the form flat. A group is open if the node sets one of its fields."""
    keys = sorted(fields, key=lambda key: _order(fields[key]))
    groups = {name: [key for key in keys if fields[key].get(GROUP) == name] for name in _GROUPS}
    grouped = {key for members in groups.values() for key in members}
    if not grouped or any("/" in key for key in keys):  # the editor would leave that field out
        return None
    elements = _controls([key for key in keys if key not in grouped])
    for name, members in groups.items():
        if members:
            is_set = any(_is_set(fields[key], config, key) for key in members)
            group = {"type": "Group", "label": _GROUPS[name], "defaultOpen": is_set}
            elements.append(group | {"collapsible": True, "elements": _controls(members)})
    return {"type": "VerticalLayout", "elements": elements}


def _controls(keys: list[str]) -> list[JsonObject]:
    return [{"type": "Control", "scope": f"#/properties/{key}"} for key in keys]


def _order(field: JsonSchema) -> float:
    return field[ORDER] if type_name(field.get(ORDER)) == "number" else 0


def _is_set(field: JsonSchema, config: NodeConfig, key: str) -> bool:
    return key in config and not equal(config[key], field.get("default"))
