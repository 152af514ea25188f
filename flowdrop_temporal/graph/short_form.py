"""Turns the short form, which is for writing by hand, into the slim standard shape.

id: shout
inputs: {name: greet.variables}
nodes:
  greet: {type: prompt_template, template: "Hello, {{ variables }}"}
  reply: chat_output
edges:
  - greet.prompt -> reply.message
"""

from difflib import get_close_matches

from flowdrop_temporal.errors import MalformedError
from flowdrop_temporal.graph.shapes import collection, text
from flowdrop_temporal.graph.workflow import Side
from flowdrop_temporal.values import Json

_SETTINGS = ("max_iterations", "on_cancel", "on_failure")
_KEYS = ("id", "name", "description", "inputs", "outputs", "nodes", "edges", *_SETTINGS)
_ANNOTATIONS = ("required", "title", "description", "examples")


def is_short(document: dict[str, Json]) -> bool:
    return isinstance(document.get("nodes"), dict) and bool(document["nodes"])


def expand(short: dict[str, Json]) -> dict[str, Json]:
    for key in short:
        if key not in _KEYS:
            hint = "".join(f" Did you mean {k}?" for k in get_close_matches(key, _KEYS, n=1))
            raise MalformedError(f"{key!r} is none of {', '.join(_KEYS)}.{hint}")
    nodes = {id: _node(id, written) for id, written in short["nodes"].items()}

    def port(written: str, side: Side) -> tuple[str, str]:
        """Using a port exposes it."""
        node, name = _split(written.strip(), nodes)
        if node in nodes:
            overrides = nodes[node]["data"]["config"].setdefault("ports", {})
            if (entry := {"id": name, "exposed": True}) not in overrides.setdefault(f"{side}s", []):
                overrides[f"{side}s"].append(entry)
        return node, name

    def edge(position: int, written: Json) -> dict[str, Json]:
        if not isinstance(written, str) or written.count("->") != 1:
            raise MalformedError(f"edges.{position} must read `a.out -> b.in`, or `a -> b`")
        left, right = written.split("->")
        (source, out), (target, into) = port(left, "output"), port(right, "input")
        return {
            "id": f"edge-{position}",
            "source": source,
            "sourceHandle": f"{source}-output-{out}",
            "target": target,
            "targetHandle": f"{target}-input-{into}",
        }

    def entry(name: str, written: Json, side: Side) -> dict[str, Json]:
        key = "to" if side == "input" else "from"
        if isinstance(written, str):
            written = {key: written}
        details = dict(collection(written, dict, f"{side}s.{name}"))
        made: dict[str, Json] = {"name": name}
        if key in details:
            made["node_id"], made["port"] = port(text(details.pop(key)), side)
        made |= {each: details.pop(each) for each in _ANNOTATIONS if each in details}
        return made | ({"schema": details} if details else {})

    def entries(side: Side) -> list[dict[str, Json]]:
        declared = collection(short.get(f"{side}s"), dict, f"{side}s")
        return [entry(name, written, side) for name, written in declared.items()]

    return {
        **{key: short[key] for key in ("id", "name", "description") if key in short},
        "nodes": list(nodes.values()),
        "edges": [edge(*each) for each in enumerate(collection(short.get("edges"), list, "edges"))],
        "input_ports": entries("input"),
        "output_ports": entries("output"),
        "metadata": {"orchestrator_settings": {k: short[k] for k in _SETTINGS if k in short}},
    }


def _node(id: str, written: Json) -> dict[str, Json]:
    if not isinstance(written, dict):
        written = {"type": written}
    if not (isinstance(written.get("type"), str) and written["type"]):
        raise MalformedError(f"nodes.{id} needs a type, as in `{id}: {{type: http_request}}`")
    config = {
        key: value for key, value in written.items() if key not in ("type", "label", "config")
    }
    config |= collection(written.get("config"), dict, f"nodes.{id}.config")
    if "ports" in config:
        raise MalformedError(f"nodes.{id}.ports: in this form, wiring a port exposes it")

    # Lists of named things may be maps, or just the names.
    for key in config.keys() & {"branches", "dynamicOutputs", "dynamicInputs"}:
        if isinstance(config[key], dict):
            config[key] = [{"name": name, "value": value} for name, value in config[key].items()]
        elif isinstance(config[key], list):
            fields = ("name", "value") if key == "branches" else ("name",)
            config[key] = [
                dict.fromkeys(fields, each) if isinstance(each, str) else each
                for each in config[key]
            ]
    label, metadata = written.get("label", id), {"node_type_id": written["type"]}
    return {"id": id, "data": {"label": label, "config": config, "metadata": metadata}}


def _split(written: str, nodes: dict[str, Json]) -> tuple[str, str]:
    """A node's id may hold dots. With no port, it means `trigger`."""
    if written in nodes or "." not in written:
        return written, "trigger"
    node, _, port = written.rpartition(".")
    return node, port
