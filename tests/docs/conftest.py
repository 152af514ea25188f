import os
import sys
from pathlib import Path

import pytest

from flowdrop_temporal.testing import DevServer


@pytest.fixture(scope="session")
def readers_server(tmp_path_factory):
    """Apart from that of the other tests, since a page may select every run that is paused."""
    with DevServer(tmp_path_factory.mktemp("docs")) as server:
        yield server


@pytest.fixture
def env(readers_server, tmp_path):
    """That of a shell in which the virtual environment is active."""
    ours = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "TEMPORAL_ADDRESS": readers_server.address,
        "FLOWDROP_HOME": str(tmp_path / "home"),
        "COLUMNS": "300",
        "no_proxy": "*",
    }
    unwanted = ("PYTEST_", "PYTHONDONTWRITEBYTECODE", "FORCE_COLOR")
    return {k: v for k, v in os.environ.items() if not k.startswith(unwanted)} | ours
