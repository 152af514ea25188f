"""`python -m tests.replay.record FOLDER` records the scenarios that have no file in that folder.

Each format version gets a folder under `histories`. A released file is never changed or removed: it
stands for runs that users may still have.
"""

import asyncio
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from temporalio.client import Client
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import Worker

from flowdrop_temporal import FlowDropPlugin
from flowdrop_temporal.testing import DevServer, ScriptedModel, harness
from flowdrop_temporal.worker.plugin import WORKFLOWS
from tests.replay.recordings import HISTORIES, blobs_in, expected_path, replayed, save
from tests.replay.scenarios import CHILDREN, SCENARIOS, double, filler, large_at_first
from tests.support import estate
from tests.support.remote import Remote
from tests.support.runs import histories
from tests.support.steps import Steps

WEBHOOK_SECRET = "whsec_" + "A" * 32


async def record(address, scenario, interceptors, blob_folder, model):
    model.follow(scenario.script)
    steps = Steps()
    theirs = await Client.connect(address, identity="theirs", plugins=[FlowDropPlugin()])
    async with (
        Remote() as remote,
        Worker(
            theirs,
            task_queue="theirs",
            activities=[estate.score],
            workflows=[estate.Onboard, estate.OuterElsewhere],
        ),
        harness(
            address,
            nodes=[steps.node, double, filler, large_at_first],
            workflows=CHILDREN,
            client_options={"identity": "recorder", "interceptors": interceptors},
            trusted_hosts=[remote.host],
            allowed_activities=["score@theirs"],
            allowed_workflows=["Onboard@theirs"],
            webhook_url=remote.url if scenario.webhooks else None,
            webhook_secret=WEBHOOK_SECRET,
            blob_store=str(blob_folder) if scenario.blobs else None,
            models=model.routes(),
            **scenario.settings,
        ) as test,
    ):
        await scenario(test, steps, remote)
        return [each for each in await histories(test.flowdrop) if type_of(each) in WORKFLOWS]


def type_of(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


def without_paths(member):
    member.pop("stackTrace", None)
    return member


def write(path, scenario, interceptors):
    with TemporaryDirectory() as name:
        blobs = Path(name, "blobs")
        if not path.exists():
            with DevServer(Path(name), *scenario.server_config) as server, ScriptedModel() as model:
                found = asyncio.run(record(server.address, scenario, interceptors, blobs, model))
            as_json = [json.loads(each.to_json(), object_hook=without_paths) for each in found]
            save(
                path, [(each.workflow_id, text) for each, text in zip(found, as_json, strict=True)]
            )
        shown = asyncio.run(replayed(path, blobs))
        save(expected_path(path), {"executions": shown, "blobs": blobs_in(blobs)})
    print(f"{path.name}: {len(shown)} histories")


def main(folder):
    folder.mkdir(exist_ok=True)
    for is_traced in (False, True):
        if is_traced:
            trace.set_tracer_provider(TracerProvider())
        for scenario in SCENARIOS:
            path = folder / f"{scenario.__name__}{'-traced' * is_traced}.json.gz"
            if (scenario.traced or not is_traced) and not expected_path(path).exists():
                write(path, scenario, [TracingInterceptor()] if is_traced else [])


if __name__ == "__main__":
    main(HISTORIES / sys.argv[1])
