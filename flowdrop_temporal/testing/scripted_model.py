"""The fixture `scripted_model`. The server is in `devserver`, where it needs no pytest."""

from collections.abc import Iterator

import pytest

from flowdrop_temporal.devserver.scripted_model import (
    HttpError,
    ModelRequest,
    Reply,
    ScriptedModel,
    ToolCall,
)

__all__ = ["HttpError", "ModelRequest", "Reply", "ScriptedModel", "ToolCall", "scripted_model"]


@pytest.fixture
def scripted_model() -> Iterator[ScriptedModel]:
    """In a test that asks for this, it answers for every model in `flowdrop_test`."""
    with ScriptedModel() as model:
        yield model
