from contextlib import asynccontextmanager

import pytest

from flowdrop_temporal.testing import DevServer, harness
from tests.support.forked import ForkedCli
from tests.support.s3 import s3_server
from tests.support.steps import Steps


@pytest.fixture
def steps():
    return Steps()


@pytest.fixture(scope="session")
def restless_server(tmp_path_factory):
    """It suggests continue-as-new after a few steps."""
    folder = tmp_path_factory.mktemp("restless")
    with DevServer(folder, "limit.historyCount.suggestContinueAsNew=30") as server:
        yield server


@pytest.fixture(scope="session")
def cramped_server(tmp_path_factory):
    """Its limits on one execution are low enough for a test to reach."""
    limits = (
        "history.maximumSignalsPerExecution=30",
        "limit.historyCount.suggestContinueAsNew=30",
        "limit.historySize.suggestContinueAsNew=1000000",
        "limit.historySize.error=3000000",
    )
    with DevServer(tmp_path_factory.mktemp("cramped"), *limits) as server:
        yield server


@pytest.fixture(scope="module")
async def bucket(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        async with s3_server(tmp_path_factory.mktemp("s3"), patch) as client:
            yield client


@pytest.fixture
def working(temporal_server, steps, remote):
    """A harness that has the node `step`, and may call the fake remote."""

    @asynccontextmanager
    async def start(server=temporal_server, nodes=(), **options):
        options |= {"nodes": [steps.node, *nodes], "trusted_hosts": [remote.host]}
        async with harness(server.address, **options) as test:
            try:
                yield test
            finally:
                steps.release_all()

    return start


@pytest.fixture
async def test(working):
    async with working() as harness:
        yield harness


@pytest.fixture
def cli(temporal_server, remote, tmp_path):
    return ForkedCli(
        tmp_path,
        TEMPORAL_ADDRESS=temporal_server.address,
        FLOWDROP_TASK_QUEUE=f"cli-{tmp_path.name}",
        FLOWDROP_TRUSTED_HOSTS=remote.host,
        FLOWDROP_HOME=tmp_path / "home",
    )
