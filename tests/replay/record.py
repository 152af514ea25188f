"""`python -m tests.replay.record` records the scenarios that this engine version has no file for.

A recorded file is never changed or removed: it stands for runs that users may still have.
"""

import asyncio
import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from temporalio.client import Client
from temporalio.contrib.opentelemetry import TracingInterceptor
from temporalio.worker import Worker

from flowdrop_temporal.engine.state import ENGINE_VERSION
from flowdrop_temporal.testing import DevServer, harness
from tests.replay.scenarios import CHILDREN, SCENARIOS, double, rollover
from tests.support import estate
from tests.support.remote import Remote
from tests.support.runs import histories
from tests.support.steps import Steps

FOLDER = Path(__file__).with_name("histories") / f"engine-{ENGINE_VERSION}"
WEBHOOK_SECRET = "whsec_" + "A" * 32


async def record(address, scenario, interceptors):
    steps, theirs = Steps(), await Client.connect(address, identity="theirs")
    async with (
        Remote() as remote,
        Worker(theirs, task_queue="theirs", activities=[estate.score], workflows=[estate.Onboard]),
        harness(
            address,
            nodes=[steps.node, double],
            workflows=CHILDREN,
            client_options={"identity": "recorder", "interceptors": interceptors},
            trusted_hosts=[remote.host],
            allowed_activities=["score@theirs"],
            allowed_workflows=["Onboard@theirs"],
            webhook_url=remote.url if scenario is rollover else None,
            webhook_secret=WEBHOOK_SECRET,
        ) as test,
    ):
        await scenario(test, steps, remote)
        return await histories(test.flowdrop)


def without_paths(member):
    member.pop("stackTrace", None)
    return member


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    for suffix in ("", "-traced"):
        if suffix:
            trace.set_tracer_provider(TracerProvider())
        for scenario in SCENARIOS:
            if (path := FOLDER / f"{scenario.__name__}{suffix}.json.gz").exists():
                continue
            config = ["limit.historyCount.suggestContinueAsNew=30"] * (scenario is rollover)
            with TemporaryDirectory() as folder, DevServer(Path(folder), *config) as server:
                interceptors = [TracingInterceptor()] if suffix else []
                found = asyncio.run(record(server.address, scenario, interceptors))
            pairs = [
                (each.workflow_id, json.loads(each.to_json(), object_hook=without_paths))
                for each in found
            ]
            path.write_bytes(gzip.compress(json.dumps(pairs).encode(), mtime=0))
            print(f"{path.name}: {len(found)} histories")


if __name__ == "__main__":
    main()
