import os

import pytest

pytest_plugins = ["flowdrop_temporal.testing"]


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
