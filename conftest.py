import gc
import os

import pytest

pytest_plugins = ["flowdrop_temporal.testing"]


def pytest_addoption(parser):
    parser.addoption("--small", action="store_true", help="give the long tests their small size")


def pytest_collection_finish():
    """Thousands of tests make a large heap, which every full collection would walk again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_itemcollected(item):
    """A fixture that starts Temporal is named `server` or `..._server`, so its tests are known."""
    if any(name.rpartition("_")[2] == "server" for name in item.fixturenames):
        item.add_marker("server")


@pytest.fixture(scope="session")
def size(request):
    """`size(2000, small=200)` is 200 under `--small`, which .ci/quick gives, and else 2000."""
    return lambda full, *, small: small if request.config.getoption("small") else full


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_outside():
    """No test may reach the developer's own Temporal server, collector or state folder."""
    ours = ("FLOWDROP_", "TEMPORAL_", "OTEL_", "AWS_")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(ours):
                patch.delenv(name)
        patch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
        yield
