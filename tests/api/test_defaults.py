"""Which defaults the catalogue publishes for a node's config."""

from typing import Annotated

import pytest

from flowdrop_temporal.graph.node_type import ABSENT
from flowdrop_temporal.nodes.decorator import Port, node


@node
def varied(
    size: int = 3,
    note: str | None = None,
    unset: str = ABSENT,
    wired: Annotated[int, Port(configurable=False)] = 5,
): ...


@pytest.mark.rule("CFG-18")
async def test_only_a_configurable_parameter_with_a_default_has_one_and_null_counts(own_api):
    async with own_api(nodes=[varied]) as api:
        assert (await api("GET /nodes/varied"))["config"] == {"size": 3, "note": None}
