"""The FlowDrop workflows."""

from itertools import pairwise

from benchmarks.work import Contender, increment, page
from flowdrop_temporal import FlowDrop, node, parse_workflow
from flowdrop_temporal.graph.workflow import Workflow

NODES = [node(id="pure", pure=True)(increment), node(id="effect")(increment), node(page)]


def chain(type: str, length: int) -> Workflow:
    ids = [f"n{each}" for each in range(length)]
    nodes = dict.fromkeys(ids, type) | {"n0": {"type": type, "number": 0}}
    edges = [f"{a}.result -> {b}.number" for a, b in pairwise(ids)]
    return _workflow(nodes, edges, [f"{ids[-1]}.result"])


def fan_out(width: int) -> Workflow:
    nodes = {f"n{each}": {"type": "effect", "number": each} for each in range(width)}
    return _workflow(nodes, [], [f"{id}.result" for id in nodes])


def loop(rounds: int) -> Workflow:
    nodes = {"items": {"type": "range", "end": rounds}, "each": "foreach", "body": "pure"}
    edges = [
        "items.items -> each.items",
        "each.current_item -> body.number",
        "body.result -> each.loop_back",
    ]
    return _workflow(nodes, edges, ["each.collected_results"])


def mapping(count: int) -> tuple[Workflow, Workflow]:
    """A `map`, and the sub-workflow that it runs for each item."""
    fan = {"type": "map", "workflow_id": "item", "concurrency": 50}
    nodes = {"items": {"type": "range", "end": count}, "fan": fan}
    ports = {"inputs": {"number": "it.number"}, "outputs": {"result": "it.result"}}
    item = parse_workflow({"id": "item", "nodes": {"it": "pure"}, **ports})
    return _workflow(nodes, ["items.items -> fan.items"], ["fan.results"]), item


def call_and_wait(url: str, inputs: dict[str, str] = {}) -> Workflow:
    call = {"type": "call_and_wait", "url": url, "expires_in": 24 * 3600}
    return _workflow({"call": call}, [], ["call.response"], inputs=inputs)


def _workflow(nodes: dict, edges: list[str], outputs: list[str], **more: object) -> Workflow:
    named = {f"out{index}": port for index, port in enumerate(outputs)}
    return parse_workflow({"id": "bench", "nodes": nodes, "edges": edges, "outputs": named, **more})


def contender(flowdrop: FlowDrop, workflow: Workflow) -> Contender:
    async def run() -> object:
        outputs = list((await (await flowdrop.start(workflow)).result()).outputs.values())
        return outputs[0] if len(outputs) == 1 else outputs

    return run
