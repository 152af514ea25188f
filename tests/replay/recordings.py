"""The recorded files, and what a replay of one shows.

`NAME.json.gz` holds histories. `NAME.expected.gz` holds the events, jobs and result of each run
in it, as the recording release read them, and the blobs that the histories name.
"""

import base64
import dataclasses
import gzip
import json
from pathlib import Path

from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Interceptor, Replayer, WorkflowInboundInterceptor

from flowdrop_temporal.worker.blobs import blob_storage
from flowdrop_temporal.worker.plugin import WORKFLOWS
from flowdrop_temporal.workflows.run.workflow import RunWorkflow

HISTORIES = Path(__file__).with_name("histories")


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def save(path, value):
    path.write_bytes(gzip.compress(json.dumps(value).encode(), mtime=0))


def expected_path(path):
    return path.with_name(path.name.replace(".json.", ".expected."))


def histories_in(path):
    return [WorkflowHistory.from_json(id, history) for id, history in load(path)]


def blobs_in(folder):
    files = sorted(folder.glob("??/*"))
    return {f"{f.parent.name}/{f.name}": base64.b64encode(f.read_bytes()).decode() for f in files}


def put_blobs(blobs, folder):
    for name, data in blobs.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(data))


async def replayed(path, blob_folder, interceptors=()):
    """What each execution in the file shows. A replay itself compares commands, not values."""
    watcher, shown = _Watcher(), []
    converter = dataclasses.replace(
        DataConverter.default, external_storage=blob_storage(str(blob_folder))
    )
    replayer = Replayer(
        workflows=list(WORKFLOWS.values()),
        data_converter=converter,
        interceptors=[watcher, *interceptors],
        debug_mode=True,
    )
    for history in histories_in(path):
        watcher.instance = watcher.returned = None
        await replayer.replay_workflow(history)
        shown.append({"id": history.workflow_id, "returned": watcher.returned})
        if isinstance(run := watcher.instance, RunWorkflow):
            journal = list(run.engine.events())
            shown[-1]["events"] = [(e.seq, e.type, e.time, e.data) for e in journal]
            jobs = (entry.job for entry in journal if entry.job)
            shown[-1]["jobs"] = [(j.node, j.status, j.attempt, j.inputs, j.outputs) for j in jobs]
            shown[-1]["result"] = vars(run.full_result())
    return json.loads(json.dumps(shown))


class _Watcher(Interceptor):
    def workflow_interceptor_class(self, input):
        watcher = self

        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input):
                watcher.instance = workflow.instance()
                result = await super().execute_workflow(input)
                watcher.returned = json.loads(result.payload.data)
                return result

        return Inbound
