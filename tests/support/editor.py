"""Stands in for the editor in tests that have no browser: it does to a workflow what that does."""

import json

from flowdrop_temporal.api.editor.documents import served
from flowdrop_temporal.api.editor.palette import metadata_of
from flowdrop_temporal.api.store import changes
from flowdrop_temporal.api.store.folder import WorkflowStore
from flowdrop_temporal.core.errors import InvalidWorkflowError


class Program:
    """The little that a store asks of a `FlowDrop`."""

    def __init__(self, catalogue):
        self.plugin, self.catalogue, self.workflows = self, catalogue, {}


def through_javascript(value):
    def number(text):
        return (
            int(float(text))
            if float(text).is_integer() and abs(float(text)) < 1e15
            else float(text)
        )

    def members(pairs):
        return dict(sorted(pairs, key=lambda each: int(each[0]) if each[0].isdecimal() else 1e99))

    options = {"parse_float": number, "parse_int": number, "object_pairs_hook": members}
    return json.loads(json.dumps(value), **options)


class Editor:
    def __init__(self, folder, catalogue, id):
        self.store, self.id = WorkflowStore(Program(catalogue), folder), id
        library = self.store.library()
        self.file = folder / library.workflow(id).source
        self.workflow = through_javascript(served(library.workflow(id), library))

    def node(self, id):
        return next(each for each in self.workflow["nodes"] if each["id"] == id)

    def fields(self, id):
        return self.node(id)["data"]["metadata"]["configSchema"]["properties"]

    def configure(self, id, **typed):
        """Open a node's side panel, type into it, and leave it."""
        data, fields = self.node(id)["data"], self.fields(id)
        assert typed.keys() <= fields.keys()
        values = {key: each["default"] for key, each in fields.items() if "default" in each}
        values |= data["config"] | typed
        data["config"] = {key: values[key] for key in fields if key in values}
        extensions = data.get("extensions") or {}
        ui = {"hideUnconnectedHandles": False} | dict(extensions.get("ui") or {})
        known = ("hideUnconnectedHandles", "portOrder", "hiddenPorts")
        data["extensions"] = extensions | {"ui": {key: ui[key] for key in known if key in ui}}

    def touch_everything(self):
        for node in self.workflow["nodes"]:
            if "nodeId" in node["data"]:
                self.configure(node["id"])

    def add(self, type, x, y):
        metadata = through_javascript(metadata_of(self.store.library().node_type(type)))
        data = {"label": metadata["name"], "config": dict(metadata["config"]), "metadata": metadata}
        node = {"id": (id := f"{type}.1"), "type": "universalNode", "position": {"x": x, "y": y}}
        self.workflow["nodes"].append(node | {"deletable": True, "data": data | {"nodeId": id}})
        return id

    def delete(self, id):
        self.workflow["nodes"].remove(self.node(id))
        edges = self.workflow["edges"]
        edges[:] = [each for each in edges if id not in (each["source"], each["target"])]

    def connect(self, source, output, target, input):
        handles = {
            "sourceHandle": f"{source}-output-{output}",
            "targetHandle": f"{target}-input-{input}",
        }
        id = f"xy-edge__{'-'.join(handles.values())}"
        self.workflow["edges"].append({"source": source, "target": target, **handles, "id": id})

    def save(self):
        """Returns the file's text."""
        for node in self.workflow["nodes"]:
            node |= {"measured": {"width": 290, "height": 400}, "selected": False}
        for edge in self.workflow["edges"]:
            edge |= {"style": "stroke: var(--fd-edge-data);", "class": "flowdrop--edge--data"}
            edge["data"] = dict(edge.get("data") or {}) | {"metadata": {"edgeType": "data"}}
        sent = {key: self.workflow[key] for key in ("id", "name", "description", "nodes", "edges")}
        stamps = {"format": "flowdrop", **self.workflow["metadata"], "updatedAt": "2027-01-01"}
        draft = changes.Draft(**through_javascript(sent), metadata=stamps)
        changes.update(self.store, self.id, draft, None)
        return self.file.read_text()

    def plan(self):
        return self.store.library().plan(self.id)

    def undrawn_edges(self):
        def has_port(id, side, handle):
            data = self.node(id)["data"]
            config, metadata = data["config"], data["metadata"]
            ports = [each["id"] for each in metadata[f"{side}s"]]
            ports += [each["name"] for each in config.get(f"dynamic{side.title()}s", ())]
            if side == "output" and (config.get("nodeType") or metadata["type"]) == "gateway":
                ports = [each["name"] for each in config.get("branches", ())]
            return handle in (f"{data['nodeId']}-{side}-{port}" for port in ports)

        return [
            edge
            for edge in self.workflow["edges"]
            if not has_port(edge["source"], "output", edge["sourceHandle"])
            or not has_port(edge["target"], "input", edge["targetHandle"])
        ]


def check_round_trip(folder, catalogue, id):
    """Every edge is drawn, a save changes nothing, and a move changes nothing for a run.

    Returns False for a workflow that cannot run, and so is not saved.
    """
    editor = Editor(folder, catalogue, id)
    text, files = editor.file.read_text(), sorted(folder.iterdir())
    assert editor.undrawn_edges() == []
    editor.touch_everything()
    try:
        assert editor.save() == text
    except InvalidWorkflowError as refusal:
        assert set(refusal.problems) <= set(editor.store.errors_by_workflow()[id].problems)
        return False
    if editor.store.errors_by_workflow()[id]:
        return False
    plan = editor.plan()
    editor.workflow["nodes"][0]["position"]["y"] -= 1000
    assert editor.save() != text
    assert (editor.plan(), sorted(folder.iterdir())) == (plan, files)
    return True
