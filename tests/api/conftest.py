from functools import partial

import pytest

from tests.api.server import TOKENS, served
from tests.support.steps import Steps


@pytest.fixture(autouse=True)
def _slow_workers_are_waited_for(patient):
    """Or on a loaded machine a 200 would become a 202."""


@pytest.fixture(scope="module")
def steps():
    return Steps()


@pytest.fixture(scope="module")
def options():
    """For `served`. A module may override it."""
    return {}


@pytest.fixture(scope="module")
async def _shared(temporal_server, tmp_path_factory, steps, options):
    usual = {"tokens": TOKENS, "nodes": [steps.node], "trusted_hosts": ["127.0.0.1"]}
    folder = tmp_path_factory.mktemp("api") / "workflows"
    folder.mkdir()
    async with served(temporal_server, folder, **(usual | options)) as api:
        yield api


@pytest.fixture
def api(_shared, steps):
    """The module's server, with a token for each role and an empty folder."""
    yield _shared
    steps.release_all()
    for file in _shared.folder.iterdir():
        file.unlink()


@pytest.fixture
def own_api(temporal_server, tmp_path):
    """Starts a server for this test alone, by default with no tokens."""
    return partial(served, temporal_server, tmp_path)
