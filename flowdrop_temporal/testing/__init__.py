"""A pytest plugin for testing your workflows on a real Temporal dev server.

pytest_plugins = ["flowdrop_temporal.testing"]          # in conftest.py

async def test_a_silent_vendor_is_escalated(flowdrop_test):
    async with flowdrop_test(stubs={"order": {"id": 7}}) as test:
        run = await test.start("check.yml")
        await test.expire(run, "verdict")                # three days pass
        await test.answer(run, "escalate", True)
        assert (await run.result()).status == "completed"
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import pytest

from flowdrop_temporal.testing.driving import Harness, harness
from flowdrop_temporal.testing.scripted_model import (
    HttpError,
    Reply,
    ScriptedModel,
    ToolCall,
    scripted_model,
)
from flowdrop_temporal.testing.server import DevServer
from flowdrop_temporal.testing.stubs import Stub

__all__ = [
    "DevServer",
    "Harness",
    "HttpError",
    "Reply",
    "ScriptedModel",
    "Stub",
    "ToolCall",
    "flowdrop_test",
    "harness",
    "scripted_model",
    "temporal_server",
]


@pytest.fixture(scope="session")
def temporal_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[DevServer]:
    with DevServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def flowdrop_test(
    temporal_server: DevServer, request: pytest.FixtureRequest
) -> Callable[..., AbstractAsyncContextManager[Harness]]:
    """`harness` in a new namespace, so that one test's open waits cannot take another's events."""

    @asynccontextmanager
    async def isolated(**options: Any) -> AsyncIterator[Harness]:
        if "scripted_model" in request.fixturenames:
            options.setdefault("models", request.getfixturevalue("scripted_model").routes())
        theirs = options.pop("client_options", {})
        ours = {"namespace": await temporal_server.new_namespace()}
        async with harness(temporal_server.address, client_options=ours | theirs, **options) as it:
            yield it

    return isolated
