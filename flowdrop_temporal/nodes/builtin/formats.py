"""Nodes that turn text into data, and data into text."""

from typing import TypedDict

from flowdrop_temporal.nodes.builtin.ports import Hidden, pure
from flowdrop_temporal.nodes.contract import node
from flowdrop_temporal.values import Json, dumps


class Encoded(TypedDict):
    json: str
    success: Hidden[bool]


@node(**pure("data_to_json", "data"), label="Data to JSON")
def data_to_json(data: Json = None) -> Encoded:
    """Encodes its data as compact JSON."""
    return Encoded(json=dumps(data).decode(), success=True)
