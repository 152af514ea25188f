"""The form in the editor's side panel: its fields, and what it does to the values in them."""

import re
from collections.abc import Mapping

from flowdrop_temporal.api.editor.forms import flattened
from flowdrop_temporal.api.editor.lanes import SINK, first_type
from flowdrop_temporal.api.editor.layouts import GROUP, NOTICES
from flowdrop_temporal.core.values import Json, JsonSchema, NodeConfig, dumps, type_name
from flowdrop_temporal.graph.asking import ASKING_CONFIG
from flowdrop_temporal.graph.instances import DYNAMIC_PORT_KEYS, NodeInstance
from flowdrop_temporal.graph.node_checks import RESERVED_CONFIG
from flowdrop_temporal.graph.node_type import ABSENT, Parameter
from flowdrop_temporal.graph.plan import GATE_PORT

CONFIG_ONLY = (*DYNAMIC_PORT_KEYS, "branches")  # SCH-5

_COMMON: dict[str, JsonSchema] = {  # SCH-21
    "instanceTitle": {"type": "string", "title": "Title"},
    "instanceDescription": {"type": "string", "title": "Description"},
}
_OF_JOBS: dict[str, JsonSchema] = {
    "maxRetries": {"title": "Retries", **RESERVED_CONFIG["maxRetries"]},
    "retryBackoff": {"title": "Seconds before a retry", **RESERVED_CONFIG["retryBackoff"]},
    "onFailure": {"title": "On failure", "type": "string", **RESERVED_CONFIG["onFailure"]},
    "ports": {"title": "Ports", "type": "object", "format": "hidden"},
}
_ROUNDS = {"title": "Most rounds of its loop", **RESERVED_CONFIG["maxIterations"]}
_GATE_CHOICES = {"": "As its type says", "require": "Ask a person first", "waive": "Never ask"}
_SHAPE = {"title": "Shape", "type": "string", "description": "default shows and names every port"}
_NOTICES = ("notify", "remind_every", "escalate_after", "escalate_to", "escalate_notify")

_TEXT = {"type": "string"}
GATE_FIELDS = {
    key: schema
    | ({"type": "array", "items": _TEXT} if "items" in schema else {})
    | ({GROUP: NOTICES} if key in _NOTICES else {})
    for key, schema in ASKING_CONFIG.items()
}
_NAME = {"name": {"title": "Name", "type": "string"}}
_PORT = _NAME | {
    "label": {"title": "Label", "type": "string"},
    "dataType": {
        "title": "Type",
        "type": "string",
        "enum": [SINK, "string", "number", "boolean", "array", "json"],
        "default": SINK,  # a port with none blanks the canvas
    },
}
_ENTRIES: dict[str, tuple[str, Mapping[str, Json]]] = {
    "branches": ("branch", _NAME | {"value": {"title": "Value", "type": "string"}}),
    "dynamicInputs": ("input", _PORT),
    "dynamicOutputs": (
        "output",
        _PORT | {"value": {"title": "Value", "type": "string", "format": "multiline"}},
    ),
}
_PROSE = re.compile(r"(?i)(template|message|prompt|instructions|content|text|html|json|body)$")
"""The names of settings that often have several lines."""
_HUMP = re.compile("(?<=[a-z])[A-Z](?=[a-z])")  # the P of systemPrompt
_KEEP_LINES = ("multiline", "template", "markdown")


def config_schema(plain: NodeInstance, shapes: list[str]) -> JsonSchema:
    """The form of a node that has no settings yet. Of its `shapes`, the first is the usual one."""
    type = plain.type
    settings = {name: each for name, each in type.parameters.items() if _is_setting(name, each)}
    fields = {name: field_of(name, each) for name, each in settings.items()}
    reserved = _COMMON | ({} if type.role == "annotation" else _OF_JOBS)
    fields |= asking_fields(plain)
    granted = ("", *type.confirmation.author_controls)  # RT-GATE-8
    choices = {key: title for key, title in _GATE_CHOICES.items() if key in granted}
    if type.role != "annotation" and len(choices) > 1:
        reserved[GATE_PORT] = _choice("Confirmation", choices)
    if len(shapes) > 1:  # SCH-20
        fields.pop("nodeType", None)
        reserved["nodeType"] = _SHAPE | {"enum": shapes, "default": shapes[0]}
    return {
        "type": "object",
        "properties": fields | {key: reserved[key] for key in reserved if key not in fields},
        "required": [name for name, each in settings.items() if each.required > each.connectable],
    }


def field_of(name: str, parameter: Parameter) -> JsonSchema:
    """A parameter's field. It gets a single `type`, by which the editor picks a control."""
    field = {"title": label_of(name), **schema_of(parameter)}
    if name in CONFIG_ONLY:
        defaults: tuple[Json, ...] = (parameter.default, parameter.schema.get("default"), [])
        default = next(each for each in defaults if isinstance(each, list))
        field |= {"type": "array", "format": "json", "default": default}
        if name in _ENTRIES:
            del field["format"]
            title, members = _ENTRIES[name]
            field["items"] = {"type": "object", "title": title, "properties": members}
        return field
    if type := first_type(field) or ("string" if isinstance(parameter.default, str) else None):
        field["type"] = type
    if type in ("array", "object", None) and not _is_list_of_names(field):
        field.setdefault("format", "json")
    elif type == "array":
        field["items"] = _TEXT
    if type == "string" and "enum" not in field and _PROSE.search(name):
        field.setdefault("format", "multiline")
    return field


def asking_fields(instance: NodeInstance) -> JsonSchema:
    """Whom a prompt or a gate asks. What was set for a gate that is now off can be cleared."""
    left = instance.config.keys() - instance.parameters.keys()
    wanted = instance.asking_schemas.keys() | left
    return {key: field for key, field in GATE_FIELDS.items() if key in wanted}


def _is_list_of_names(field: JsonSchema) -> bool:
    """Such a list gets a row for each name, and not a box for JSON."""
    forms = (each for each in (field, *field.get("anyOf", ())) if isinstance(each, dict))
    return field.get("type") == "array" and any(each.get("items") == _TEXT for each in forms)


def fitted(fields: Mapping[str, JsonSchema], config: NodeConfig, *, is_known: bool) -> JsonSchema:
    """The fields for one node's config. The form would drop a setting that has no field."""
    made = dict(fields)
    for key, value in config.items():
        if key == "maxIterations" and key not in made:
            made[key] = _ROUNDS
        elif key in made:
            made[key] = _holding(made[key], value)
        elif is_known or key in RESERVED_CONFIG:
            made[key] = {"type": type_name(value), "format": "hidden"}
        else:
            made[key] = _holding({"title": label_of(key), "format": "json"}, value)
    return made


def _holding(field: JsonSchema, value: Json) -> JsonSchema:
    """A field whose control can show this value, and gives its kind and its lines back."""
    if field.keys() & {"enum", "oneOf"} or field.get("format") == "hidden" or value is None:
        return field
    if _is_list_of_names(field) and not (isinstance(value, list) and all(map(_is_name, value))):
        return field | {"format": "json"}
    if not isinstance(value, str):
        return field | {"format": "json"} if field.get("type") == "string" else field
    needs_lines = field.get("type") == "string" and re.search("[\r\n]", value)
    if field.get("format") not in _KEEP_LINES and (needs_lines or ("type" not in field and value)):
        return field | {"type": "string", "format": "multiline"}
    return field


def _is_name(value: Json) -> bool:
    return isinstance(value, str) and value != "" and value.isprintable()


def entered(field: JsonSchema, value: Json) -> Json:
    """The value that a control's text stands for, or `ABSENT` if the control was cleared."""
    choices = field.get("enum")
    if isinstance(choices, list) and isinstance(value, str) and value not in choices:
        meant = (each for each in choices if _as_option(each) == value)
        return next(meant, value or ABSENT)
    if _is_list_of_names(field) and "format" not in field and isinstance(value, list):
        names = [each for each in value if each != ""]  # a row that was added and left empty
        return names if names or "default" in field else ABSENT
    is_cleared = value == "" and field.get("type") not in ("string", None)
    return ABSENT if is_cleared and field.get("format") != "hidden" else value


def _as_option(choice: Json) -> str:
    is_whole = isinstance(choice, float) and choice.is_integer()
    return dumps(int(choice) if is_whole else choice).decode()


def _choice(title: str, options: Mapping[str, str]) -> JsonSchema:
    listed = [{"const": value, "title": words} for value, words in options.items()]
    return {"title": title, "type": "string", "oneOf": listed}


def schema_of(parameter: Parameter) -> JsonSchema:
    default = {} if parameter.default is ABSENT else {"default": parameter.default}
    return flattened(parameter.schema) | default


def _is_setting(name: str, parameter: Parameter) -> bool:
    is_shown = name in CONFIG_ONLY or not (name == "loop_back" or is_hidden(name, parameter))
    return parameter.configurable and is_shown


def is_hidden(name: str, parameter: Parameter) -> bool:
    """Whether the editor is not shown a parameter (SCH-4). A name with `__` is the engine's own."""
    schema = parameter.schema
    return schema.get("format") == "hidden" or schema.get("hidden") is True or name[:2] == "__"


def label_of(name: str) -> str:
    words = _HUMP.sub(lambda hump: f" {hump[0].lower()}", name[1:]).replace("_", " ")
    return name[:1].upper() + words
