"""Which declared input takes a chat's message."""

import pytest

from flowdrop_temporal.graph.chat import chat_inputs
from flowdrop_temporal.graph.plan import Contract, DeclaredInput


def text(name, port="text", node="a", **more):
    return DeclaredInput(name, node, port, **{"schema": {"type": "string"}, **more})


@pytest.mark.parametrize(
    ("declared", "chat_nodes", "given", "taker"),
    [
        ([text("topic")], ["ask"], {}, None),
        ([text("topic"), text("said", "message", "ask")], ["ask"], {}, "said"),
        ([text("question", "message"), text("message")], [], {}, "message"),
        ([text("customer", required=True), text("question", "message")], [], {}, "question"),
        ([text("tone"), text("topic", required=True)], [], {}, "topic"),
        ([text("count", schema={"type": "integer"}), text("any", schema={})], [], {}, "any"),
        ([text("a"), text("b")], [], {}, None),
        ([text("a"), text("b")], [], {"a": "given"}, "b"),
    ],
)
def test_the_message_goes_to_an_input_only_if_it_is_clear_which(declared, chat_nodes, given, taker):
    inputs = chat_inputs(Contract("flow", declared, chat_nodes), "Hi", given)
    assert inputs == given | ({taker: "Hi"} if taker else {})
