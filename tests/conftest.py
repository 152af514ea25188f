from datetime import timedelta

import pytest

from flowdrop_temporal.client import rpc
from tests.support.remote import Remote
from tests.support.runs import PATIENCE


@pytest.fixture
async def remote():
    async with Remote() as remote:
        yield remote


@pytest.fixture
def patient(monkeypatch):
    """The client does not take a worker that is slow, on a loaded machine, for one that is away."""
    monkeypatch.setattr(rpc, "WORKER_PATIENCE", timedelta(seconds=PATIENCE / 2))
