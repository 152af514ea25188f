"""Where a chat's message goes in a workflow."""

from collections.abc import Mapping

from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.graph.plan import Contract


def message_input(contract: Contract, given: Mapping[str, Json]) -> str | None:
    """The declared input that takes a chat's message, if it is clear which.

    That is the one on a `chat_input`'s message. A workflow with no `chat_input` takes it on the
    one that is named `message` or bound to such a port, or else on the only one that takes text.
    """
    texts = [
        each
        for each in contract.inputs
        if each.name not in given and "string" in (each.schema.get("type") or "string")
    ]
    bound = [each for each in texts if each.port == "message"]
    if contract.chat_nodes:
        choices = [[each for each in bound if each.node in contract.chat_nodes]]
    else:
        named = [each for each in texts if each.name == "message"]
        choices = [named, bound, [each for each in texts if each.required], texts]
    return next((found[0].name for found in choices if len(found) == 1), None)


def chat_inputs(contract: Contract, message: str, given: Mapping[str, Json]) -> LaunchInputs:
    """The inputs of a turn that begins with this message."""
    name = message_input(contract, given)
    return {**given, name: message} if name else dict(given)
