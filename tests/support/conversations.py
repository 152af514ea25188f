"""Nodes and a graph that pass a growing conversation round, as an agent's loop does."""

from typing import Any

from flowdrop_temporal import node
from tests.support.flows import flow


def conversation(rounds, size, each=1, word="x"):
    """`each` messages a round, of `size` characters."""
    return [
        {"role": "user", "content": f"{round}.{number} {word}".ljust(size, ".")}
        for round in range(rounds)
        for number in range(each)
    ]


@node
async def recall(round: int, size: int, each: int = 1, word: str = "x", window: int = 0) -> dict:
    """Gets the conversation afresh, as from a store."""
    return {"messages": conversation(round, size, each, word)[-window:]}


@node(pure=True)
async def preface(messages: list[Any]) -> dict:
    return {"messages": [{"role": "system", "content": str(len(messages))}, *messages]}


class Listener:
    """Its node `listen` stands for a model, and keeps what it was sent."""

    def __init__(self, **options):
        self.heard = []

        @node(**options)
        async def listen(messages: list[Any]) -> dict:
            self.heard.append(list(messages))
            messages[-1] = {"changed": "in place, which no other job may see"}
            return {"count": len(messages)}

        self.nodes = [recall, preface, listen]


def chat(rounds, then="{type: range, end: 1}", **settings):
    return flow(f"""
        outputs: {{messages: preface.messages}}
        nodes:
          rounds: {{type: range, end: {rounds}}}
          each: foreach
          recall: {{type: recall, {str(settings)[1:-1]}}}
          preface: preface
          listen: listen
          then: {then}
        edges: [rounds.items -> each.items, each.current_item -> recall.round,
                recall.messages -> preface.messages, preface.messages -> listen.messages,
                listen.count -> each.loop_back, each.collected_results -> then]
    """)


def heard_in(rounds, size, each=1, word="x", window=0):
    """What `listen` is sent in each round of `chat`."""
    lists = (conversation(round, size, each, word)[-window:] for round in range(1, rounds + 1))
    return [[{"role": "system", "content": str(len(each))}, *each] for each in lists]
