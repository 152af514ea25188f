"""Metadata for a node whose type cannot be built. With no ports, its edges would not show."""

from flowdrop_temporal.api.editor.fields import label_of
from flowdrop_temporal.api.editor.lanes import CONTROL, SINK
from flowdrop_temporal.api.editor.palette import plain_port
from flowdrop_temporal.api.replies import NodeMetadata, Port
from flowdrop_temporal.core.values import Json, JsonObject
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.standard_form import text
from flowdrop_temporal.graph.workflow import GraphNode, Side


def placeholder(node: GraphNode, embedded: JsonObject, catalogue: Catalogue) -> NodeMetadata:
    """Its ports are those of its embedded metadata and of its site's node type file."""
    id, site = node.type or "", catalogue.site_type(node.type or "")
    executor, declared = site.executor if site else node.executor, site.document if site else {}
    inputs = [
        name for name, each in declared.get("parameters", {}).items() if each.get("connectable")
    ]
    outputs = [
        name for name, each in declared.get("outputs", {}).items() if each.get("exposed", True)
    ]
    lack = f"the executor {executor}" if executor else f"the node type {id}" if id else "a type"
    return NodeMetadata(
        id=id,
        node_type_id=id,
        name=text(declared.get("label")) or text(embedded.get("name")) or label_of(id),
        type="default",
        supportedTypes=["default"],
        description=f"Cannot run without {lack}",
        category=text(declared.get("category")) or text(embedded.get("category")) or "custom",
        version="1.0.0",
        icon="mdi:alert",
        color="#ef4444",
        tags=[],
        inputs=_ports("input", inputs, embedded.get("inputs")),
        outputs=_ports("output", outputs, embedded.get("outputs")),
        configSchema={"type": "object", "properties": {}, "required": []},
        uiSchema=None,
        config={},
    )


def _ports(side: Side, names: list[str], embedded: Json) -> list[Port]:
    lanes = dict.fromkeys(names, SINK)
    for port in embedded if isinstance(embedded, list) else ():
        if isinstance(port, dict) and text(port.get("id")):
            lanes[text(port["id"])] = text(port.get("dataType")) or SINK
    lanes.setdefault("trigger", CONTROL)
    return [plain_port(id, side, lane) for id, lane in lanes.items()]
