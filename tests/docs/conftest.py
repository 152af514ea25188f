import os
import sys
from pathlib import Path

import pytest

from flowdrop_temporal.devserver.programs import find_temporal
from tests.docs.sandbox import Sandbox


@pytest.fixture
async def sandbox(temporal_server, tmp_path_factory):
    """A shell with the virtual environment and `temporal` on its path, and a new namespace."""
    outside = tmp_path_factory.mktemp("reader")
    (outside / "temporal").symlink_to(await find_temporal())
    path = (Path(sys.executable).parent, outside, os.environ["PATH"])
    ours = {
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONUNBUFFERED": "1",
        "TEMPORAL_ADDRESS": temporal_server.address,
        "TEMPORAL_NAMESPACE": await temporal_server.new_namespace(),
        "FLOWDROP_HOME": str(outside / "home"),
        "COLUMNS": "300",
        "no_proxy": "*",
    }
    unwanted = ("PYTEST_", "PYTHONDONTWRITEBYTECODE", "FORCE_COLOR")
    return Sandbox({k: v for k, v in os.environ.items() if not k.startswith(unwanted)} | ours)
