from ipaddress import ip_address

import pytest

from flowdrop_temporal.outbound import Outbound
from tests.support.remote import Remote


@pytest.fixture
async def other():
    async with Remote() as remote:
        yield remote


@pytest.fixture
def lookups():
    return []


@pytest.fixture
async def guarded(lookups, remote, other):
    """A client for which every name is this machine. Trusted names stand in for public ones."""
    made = []

    async def resolve(host, port):
        assert port in (remote.port, other.port), "only the test's own servers may be dialled"
        lookups.append(host)
        return [ip_address("127.0.0.1")]

    def make(*trusted, **options):
        made.append(Outbound(**{"trusted_hosts": trusted, "resolve": resolve, **options}))
        return made[-1]

    yield make
    for client in made:
        await client.aclose()
