import pytest

from tests.support.remote import Remote


@pytest.fixture
async def remote():
    async with Remote() as remote:
        yield remote
