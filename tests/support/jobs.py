"""Runs one node as a worker does: compiled from a workflow, then through the job runner."""

import uuid
from contextlib import aclosing

from flowdrop_temporal import Settings, parse_workflow
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES
from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.site_types import SiteType
from flowdrop_temporal.jobs.outcomes import Completed, Failed
from flowdrop_temporal.jobs.tasks import Answered, RunInfo, Task
from flowdrop_temporal.jobs.verdicts import Verdict
from flowdrop_temporal.nodes.registry import executors_of
from flowdrop_temporal.nodes.runner import JobRunner

RUN_KEY = str(uuid.UUID(int=1))


class Job:
    """The only node, `it`, of a workflow. `kind` is a built-in type's id, or a `@node`.

    `site` is the rest of a site's node type file. `opened` names the inputs that the node
    exposes, and `shown` the outputs. The other keywords are its config. An `exported` workflow is
    one that FlowDrop wrote: it may have stray keys in its config, and `ports`.
    """

    def __init__(self, kind, /, *, site=None, opened=(), shown=(), exported=False, **config):
        self.nodes = executors_of([] if isinstance(kind, str) else [kind])
        types = {node.id: node.type for node in self.nodes.values()}
        type = types[kind] if isinstance(kind, str) else kind.type
        document = {"id": type.id, "executor_plugin": type.executor, **(site or {})}
        catalogue = Catalogue(types.values(), [] if site is None else [SiteType.of(document)])
        short = {
            "id": "test",
            "nodes": {"it": {"type": type.id, "config": config}},
            "inputs": {f"in_{port}": f"it.{port}" for port in opened},
            "outputs": {f"out_{port}": f"it.{port}" for port in shown},
        }
        data = {"label": "it", "config": config, "metadata": {"node_type_id": type.id}}
        stored = {"id": "test", "label": "Test", "nodes": [{"id": "it", "data": data}]}
        workflow = parse_workflow(stored if exported else short)
        [self.node] = compile_workflow(workflow, catalogue).nodes

    async def run(self, inputs={}, *, max_bytes=MAX_INLINE_BYTES, mask_key=None, **task):
        """The outcome, whatever it is. `task` holds further fields of the `Task`."""
        run = RunInfo("run", "test", RUN_KEY, max_bytes, traceparent="", mask_key=mask_key)
        async with aclosing(JobRunner(self.nodes, Settings())) as runner:
            return await runner.run(run, Task("job", self.node, dict(inputs), **task))

    async def outputs(self, **inputs):
        outcome = await self.run(inputs)
        assert isinstance(outcome, Completed), outcome
        return outcome.outputs

    async def error(self, **inputs):
        """A failure that an error edge would take, as `code: message`."""
        outcome = await self.run(inputs)
        assert isinstance(outcome, Failed), outcome
        assert not outcome.escaped, outcome
        return f"{outcome.code}: {outcome.message}"


def answer(waiting, value=None, *, status="resolved", at=0, by=None):
    """For a task's `answered` or `consent`."""
    return Answered(waiting, 0, Verdict(waiting.id, status, at, value, by))
