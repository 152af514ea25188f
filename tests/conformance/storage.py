"""The operations of the conformance cases that go through the HTTP API."""

import json

from flowdrop_temporal import node
from tests.api.server import served


@node
async def relay(prompt: str = "") -> dict: ...


async def update_workflow(given, server, folder):
    """The stored workflow is a file, as it may be one that the API would not have accepted."""
    (folder / "flow.json").write_text(json.dumps(given["stored"]))
    async with served(server, folder) as api:
        await api("PUT /workflows/flow", given["request"])
    # A reply also has what the editor needs to draw each node (the departure from SCH-24).
    read = json.loads((folder / "flow.json").read_text())
    return {"workflow": {key: read[key] for key in ("name", "nodes", "edges")}}


async def read_edge(given, server, folder):
    """The workflow around the edge is ours, and so is the id without which no edge is saved."""
    edge, anchor = {"id": "e", **given["edge"]}, {"metadata": {"node_type_id": "relay"}}
    nodes = [{"id": edge[end], "data": anchor} for end in ("source", "target")]
    async with served(server, folder, nodes=[relay]) as api:
        await api("POST /workflows", {"id": "a", "name": "A", "nodes": nodes, "edges": [edge]}, 201)
        [read] = (await api("GET /workflows/a"))["edges"]
    compared = ("source", "target", "sourceHandle", "targetHandle")
    return {"edge": {key: read[key] for key in compared if key in read}}


OPERATIONS = {"update-workflow": update_workflow, "read-edge": read_edge}
