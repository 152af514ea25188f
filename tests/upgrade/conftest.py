"""The first release, from git, as processes beside today's code."""

import io
import signal
import subprocess
import tarfile
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.testing import DevServer
from tests.support.processes import Cli
from tests.support.runs import eventually

RELEASE = "129f76a"
ROOT = Path(__file__).parents[2]
WORKFLOWS = Path(__file__).with_name("workflows")
QUEUE = "upgrade"


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.check_output(["git", "archive", RELEASE, "flowdrop_temporal"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def upgrade_server(tmp_path_factory):
    """It suggests continue-as-new early, so that short runs are upgraded too."""
    folder = tmp_path_factory.mktemp("upgrade")
    with DevServer(folder, "limit.historyCount.suggestContinueAsNew=100") as server:
        yield server


class Site:
    """One namespace with one task queue, which both releases serve."""

    def __init__(self, address, namespace, released_code, folder, remote):
        self.address, self.namespace = address, namespace
        self.settings = {
            "task_queue": QUEUE,
            "blob_store": str(folder / "blobs"),
            "public_url": "http://callbacks.test",
            "trusted_hosts": remote.host,
            "webhook_url": f"{remote.url}/webhooks",
            "webhook_secret": "whsec_" + "A" * 32,
        }
        variables = {f"FLOWDROP_{name.upper()}": value for name, value in self.settings.items()}
        variables |= {"TEMPORAL_ADDRESS": address, "TEMPORAL_NAMESPACE": namespace}
        self.released = Cli(released_code, **variables)  # `python -m` looks there first
        self.today = Cli(ROOT, **variables)

    async def client(self):
        plugin = FlowDropPlugin(workflows=WORKFLOWS, settings=Settings(**self.settings))
        return FlowDrop(
            await Client.connect(self.address, namespace=self.namespace, plugins=[plugin])
        )

    @asynccontextmanager
    async def worker(self, cli):
        async with cli.start("worker") as worker:
            await worker.says(QUEUE)
            yield
            worker.process.send_signal(signal.SIGTERM)
            await worker.process.wait()

    @asynccontextmanager
    async def released_api(self):
        [port] = free_ports(0)
        words = ("serve", "--no-worker", "--workflows", WORKFLOWS, "--port", port)
        options = {"base_url": f"http://127.0.0.1:{port}/api/flowdrop", "timeout": 60}
        async with (
            self.released.start(*words),
            httpx.AsyncClient(trust_env=False, **options) as http,
        ):

            async def is_up():
                try:
                    return (await http.get("/health")).is_success
                except httpx.ConnectError:
                    return False

            await eventually(is_up)
            yield http


@pytest.fixture
async def site(upgrade_server, released_code, tmp_path, remote):
    namespace = await upgrade_server.new_namespace()
    return Site(upgrade_server.address, namespace, released_code, tmp_path, remote)
