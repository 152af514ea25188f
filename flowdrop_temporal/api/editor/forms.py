"""Simplifies schemas for the editor, which follows neither the `$ref` nor `anyOf` of type hints."""

from collections.abc import Mapping

from flowdrop_temporal.core.values import Json, JsonSchema

_MAX_NESTED_CLASSES = 4


def flattened(schema: Mapping[str, Json]) -> JsonSchema:
    """Replace each `$ref` of a valid schema by its definition, and `X | None` by `X`."""
    found: JsonSchema = _flat(dict(schema), schema.get("$defs", {}), ())
    return found


def _flat(part: Json, classes: JsonSchema, within: tuple[str, ...]) -> Json:
    if not isinstance(part, dict):
        return part
    made = {key: part[key] for key in part if key not in ("$defs", "$ref")}
    for key in part.keys() & {"items", "additionalProperties"}:
        made[key] = _flat(part[key], classes, within)
    for key in part.keys() & {"anyOf", "oneOf", "allOf", "prefixItems"}:
        made[key] = [_flat(each, classes, within) for each in part[key]]
    if "properties" in part:
        members = part["properties"].items()
        made["properties"] = {name: _flat(each, classes, within) for name, each in members}

    others = [each for each in made.get("anyOf", ()) if each != {"type": "null"}]
    if len(others) == 1 and isinstance(others[0], dict):
        del made["anyOf"]
        made = others[0] | made
    name = part.get("$ref", "").removeprefix("#/$defs/")
    if isinstance(classes.get(name), dict):
        is_deep = name in within or len(within) == _MAX_NESTED_CLASSES
        whole = {key: each for key, each in classes[name].items() if key != "title"}
        bare = {key: whole[key] for key in whole.keys() & {"type", "enum"}}
        made = (bare if is_deep else _flat(whole, classes, (*within, name))) | made
    return made
