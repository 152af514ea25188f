"""Writes a changed workflow back in the short form, as close to its author's spelling as it can."""

from flowdrop_temporal.api.editor.lanes import SINK
from flowdrop_temporal.api.editor.placing import has_position
from flowdrop_temporal.core.errors import MalformedError
from flowdrop_temporal.core.values import Json, JsonObject, dumps, equal
from flowdrop_temporal.graph import short_form
from flowdrop_temporal.graph.files import parse_workflow
from flowdrop_temporal.graph.workflow import Edge, GraphNode, Workflow

_BOOKKEEPING = (
    *("version", "schemaVersion", "versionId", "updateNumber", "createdAt", "updatedAt"),
    *("format", "orchestrator_settings"),
)
"""The members of `metadata` that the editor sets by itself, and the one that the form has."""
_NODE_KEYS = {"id", "data", "position", "measured", "type"}
_DATA_KEYS = {"label", "config", "metadata", "extensions"}
_EDGE_KEYS = {"id", "source", "sourceHandle", "target", "targetHandle"}
_NOT_SETTINGS = ("type", "label", "config")


def condensed(short: JsonObject, before: Workflow, after: Workflow) -> JsonObject | None:
    """`short`, which reads as `before`, changed to read as `after`. None if the form cannot."""
    if not _has_only_what_fits(before, after):
        return None
    old, made = {node.id: node for node in before.nodes}, dict(short)
    drawn = {node.id: after.document["nodes"][node.position] for node in after.nodes}
    made["nodes"] = {
        each.id: _node(each, drawn[each.id], old.get(each.id), short["nodes"].get(each.id))
        for each in after.nodes
    }
    written = short.get("edges") or []
    spelt = dict(zip(map(str, before.edges), written, strict=True))
    laid = (*(short.get("layout") or ()), *drawn)  # in the order in which the file has them
    layout = {id: _layout(drawn[id]) for id in laid if id in drawn}
    was_laid = {node.id: _layout(before.document["nodes"][node.position]) for node in before.nodes}
    changes = {
        "name": (before.name, after.name),
        "description": (before.description, after.description),
        "edges": (written, [spelt.get(str(each)) or _edge(each) for each in after.edges]),
        "layout": (_filled(was_laid), _filled(layout)),
        **{key: (before.settings.get(key), after.settings.get(key)) for key in short_form.SETTINGS},
    }
    for key, (was, now) in changes.items():
        if not equal(was, now):
            made[key] = now
            if not now and key != "edges":
                made.pop(key)
    # A name and a description go to the top, where people write them.
    first = [key for key in ("id", "name", "description") if key in made]
    if any(key not in short for key in first):
        at = max((index + 1 for index, key in enumerate(short) if key in first), default=0)
        made = {key: made[key] for key in (*list(short)[:at], *first, *made)}
    return made if _reads_as(made, before, after) else None


def _has_only_what_fits(before: Workflow, after: Workflow) -> bool:
    document = after.document
    return (
        document.keys() <= {*before.document, "name", "description"}
        and document["metadata"].keys() <= set(_BOOKKEEPING)
        and all(set(each or ()) <= _EDGE_KEYS for each in document["edges"])
        and all(set(each or ()) <= _NODE_KEYS for each in document["nodes"])
        and all(node.type and isinstance(node.config, dict) for node in after.nodes)
        and all(each["data"].keys() <= _DATA_KEYS for each in document["nodes"])
    )


def _reads_as(short: JsonObject, before: Workflow, after: Workflow) -> bool:
    try:
        read = parse_workflow(short)
    except MalformedError:
        return False

    def essence(workflow: Workflow) -> Json:
        nodes = [[each.id, each.type, each.label, _settings(each)] for each in workflow.nodes]
        edges = [[e.source, e.source_port, e.target, e.target_port] for e in workflow.edges]
        return [nodes, edges, workflow.inputs, workflow.outputs, workflow.settings]

    # In this form a port is exposed by its wire, and in no other way.
    known = _exposures(before) | _exposures(read)
    is_short = read.origin == "short_form"
    return is_short and equal(essence(read), essence(after)) and _exposures(after) <= known


def _exposures(workflow: Workflow) -> set[bytes]:
    found = set()
    for node in workflow.nodes:
        ports = node.config.get("ports") or {}
        for side, entries in ports.items() if isinstance(ports, dict) else [("", ports)]:
            listed = entries if isinstance(entries, list) else [entries]
            found |= {dumps([node.id, side, each]) for each in listed}
    return found


def _settings(node: GraphNode) -> JsonObject:
    """The config, without `ports`, and without what only the editor needs of a dynamic port."""
    made = {key: value for key, value in node.config.items() if key != "ports"}
    for key in ("dynamicInputs", "dynamicOutputs"):
        if isinstance(made.get(key), list):
            made[key] = [_bare(each) if isinstance(each, dict) else each for each in made[key]]
    return made


def _bare(port: JsonObject) -> JsonObject:
    implied = (("label", ""), ("label", port.get("name")), ("dataType", SINK))
    return {key: value for key, value in port.items() if (key, value) not in implied}


def _node(node: GraphNode, drawn: JsonObject, old: GraphNode | None, written: Json) -> Json:
    was = written if isinstance(written, dict) else {}
    nested = was.get("config") or {}
    before = _settings(old) if old else {}
    made: JsonObject = {"type": node.type}
    under: JsonObject = {}
    if (label := drawn["data"].get("label", node.id)) != node.id or "label" in was:
        made["label"] = label
    for key, value in _settings(node).items():
        is_nested = key in nested or key in _NOT_SETTINGS
        spelt = (nested if is_nested else was).get(key)
        is_kept = key in before and dumps(before[key]) == dumps(value)
        (under if is_nested else made)[key] = spelt if is_kept else _setting(key, value, spelt)
    made |= {"config": under} if under or ("config" in was and not nested) else {}
    if len(made) == 1 and not was:
        return node.type
    return {key: made[key] for key in (*was, *made) if key in made}


def _setting(key: str, value: Json, spelt: Json) -> Json:
    """The shortest spelling of a setting, or a map if it was one."""
    is_named = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    if key not in short_form.NAMED_LISTS or not is_named:
        return value
    names = [each.get("value" if key == "branches" else "name") for each in value]
    as_map = {str(each.get("name")): each.get("value") for each in value}
    forms = (as_map, names) if isinstance(spelt, dict) else (names, as_map)
    return next(
        (each for each in forms if equal(short_form.expand_setting(key, each), value)), value
    )


def _edge(edge: Edge) -> str:
    ends = ((edge.source, edge.source_port), (edge.target, edge.target_port))
    return " -> ".join(node if port == "trigger" else f"{node}.{port}" for node, port in ends)


def _layout(node: JsonObject) -> JsonObject:
    position = node["position"] if has_position(node) else {}
    extensions = node["data"].get("extensions")
    ui = extensions.get("ui") if isinstance(extensions, dict) else None
    shown = _filled(ui) if isinstance(ui, dict) else {}
    return {axis: round(position[axis]) for axis in "xy" if position} | shown


def _filled(members: JsonObject) -> JsonObject:
    return {key: each for key, each in members.items() if each}
