"""Workflows as an editor sends them."""

from tests.unit.graph.documents import edge, node


def drawn(id, type="step", **config):
    made = node(id, type, **config)
    return made | {"position": {"x": 10, "y": 20}, "data": {"label": id.upper(), **made["data"]}}


def draft(id="flow", **members):
    nodes = [drawn("a", "text_processor", text="hello"), drawn("b")]
    edges = [edge("a.text -> b.value")]
    return {"id": id, "name": "Flow", "nodes": nodes, "edges": edges, **members}


def port(id, node=None, port=None, **members):
    """An entry of `interface`."""
    return {"id": id, "bindings": [{"nodeId": node, "portId": port}] if node else [], **members}


def calling(remote):
    """In the short form: one call-and-wait, `ask`."""
    return f"nodes: {{ask: {{type: call_and_wait, url: '{remote.url}/ask'}}}}"
