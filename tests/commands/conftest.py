import socket
import textwrap
import uuid

import pytest
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.testing import DevServer, harness
from tests.support.forked import ForkedCli
from tests.support.steps import Steps


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Apart from that of the other tests, since some commands see a whole namespace."""
    options = ("--namespace", "replay", "--namespace", "coded")
    with DevServer(tmp_path_factory.mktemp("commands"), options=options) as server:
        yield server


@pytest.fixture
def queue():
    return f"commands-{uuid.uuid4()}"


@pytest.fixture
def address(server):
    return server.address


@pytest.fixture
def cli(address, remote, queue, tmp_path):
    return ForkedCli(
        tmp_path,
        TEMPORAL_ADDRESS=address,
        FLOWDROP_TASK_QUEUE=queue,
        FLOWDROP_TRUSTED_HOSTS=remote.host,
        FLOWDROP_HOME=tmp_path / "home",
        **dict.fromkeys(("FORCE_COLOR", "NO_COLOR", "COLUMNS", "LINES")),
    )


@pytest.fixture
def write(tmp_path):
    """Makes a file where the commands run, and gives its name."""

    def write(text, name="flow.yml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return name

    return write


@pytest.fixture
async def flowdrop(server, queue):
    """A client, and no worker."""
    plugin = FlowDropPlugin(settings=Settings(task_queue=queue))
    return FlowDrop(await Client.connect(server.address, plugins=[plugin]))


@pytest.fixture
def steps():
    return Steps()


@pytest.fixture
async def test(server, queue, steps):
    """A worker on the commands' task queue."""
    async with harness(server.address, nodes=[steps.node], task_queue=queue) as test:
        yield test
        steps.release_all()


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
