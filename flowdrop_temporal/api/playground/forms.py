"""Forms as the playground draws them, and the answers that it sends."""

from flowdrop_temporal.api.editor.fields import entered
from flowdrop_temporal.api.editor.forms import flattened
from flowdrop_temporal.core.schemas import violations
from flowdrop_temporal.core.values import Json, JsonObject, JsonSchema
from flowdrop_temporal.graph.node_type import ABSENT


def first_values(schema: JsonSchema, defaults: JsonObject | None) -> JsonObject:
    """What a form begins with. A switch that nobody touches would otherwise not be sent."""
    fields = _fields(flattened(schema))
    required = (name for name in schema.get("required", ()) if name in fields)
    switches = [name for name in required if fields[name].get("type") == "boolean"]
    return {name: fields[name].get("default", False) for name in switches} | (defaults or {})


def meant(schema: JsonSchema, answer: JsonObject) -> Json:
    """The editor sends an empty field as `""`, and a choice among numbers as text."""
    return _meant(flattened(schema), answer)


def _meant(field: JsonSchema, value: Json) -> Json:
    if isinstance(value, dict):
        fields = _fields(field)
        members = {name: _meant(fields.get(name, {}), each) for name, each in value.items()}
        return {name: each for name, each in members.items() if each is not ABSENT}
    if isinstance(value, list):
        item = field["items"] if isinstance(field.get("items"), dict) else {}
        return [each for given in value if (each := _meant(item, given)) is not ABSENT]
    if value == "" and violations(field, value):
        return ABSENT
    choices = [k["const"] for k in field.get("oneOf", ()) if isinstance(k, dict) and "const" in k]
    return entered(field | {"enum": choices} if choices else field, value)


def _fields(schema: JsonSchema) -> dict[str, JsonSchema]:
    return {name: k for name, k in schema.get("properties", {}).items() if isinstance(k, dict)}
