"""Random workflows give the same results and events with the fast path on and off."""

import asyncio
from collections import Counter
from random import Random
from typing import Any

from flowdrop_temporal import NodeError, node, parse_workflow
from tests.support.runs import ends

SEEDS = range(25)


def mix(a: Any = None, b: Any = None, salt: int = 0) -> int:
    number = sum(repr((a, b, salt)).encode()) % 97
    if number % 11 == 0:
        raise NodeError(f"{number} is unlucky", code="unlucky", retryable=number % 2 == 0)
    return number


async def mix_async(a: Any = None, b: Any = None, salt: int = 0) -> int:
    return mix(a, b, salt)


def bulk(a: Any = None, b: Any = None, salt: int = 0) -> str:
    """Too large to go along with a burst's copy of the run."""
    return str(mix(a, b, salt)) * 15_000


NODES = [
    node(id="plain", pure=True)(mix),
    node(id="awaited", pure=True)(mix_async),
    node(id="bulk", pure=True)(bulk),
    node(id="effect")(mix_async),
]


class Draft:
    def __init__(self, seed, kinds):
        self.dice, self.kinds, self.nodes, self.edges = Random(seed), kinds, {}, []
        self.block(self.add("plain", salt=seed) + ".result", depth=0)

    def add(self, type, **config):
        self.nodes[id := f"n{len(self.nodes)}"] = {"type": type, **config}
        return id

    def block(self, value, depth):
        """Some nodes downstream of `value`. Returns the port of the last."""
        values = [value]
        for _ in range(self.dice.randint(1, 3) if depth else self.dice.randint(3, 6)):
            parts = [self.work, self.work, self.branch, self.count, *[self.loop] * (depth < 2)]
            values.append(self.dice.choice(parts)(values, depth))
        return values[-1]

    def work(self, values, depth):
        id = self.add(self.dice.choice(self.kinds), salt=len(self.nodes), maxRetries=depth % 2)
        self.edges += [f"{values[-1]} -> {id}.a", f"{self.dice.choice(values)} -> {id}.b"]
        if self.dice.random() < 0.7:
            self.edges.append(f"{id}.error -> {self.add('text_output')}.trigger")
        return f"{id}.result"

    def branch(self, values, depth):
        gateway = self.add("if_else", operator="regex", matchText="[0-4]$")
        self.edges.append(f"{values[-1]} -> {gateway}.data")
        for name in ("True", "False"):
            self.edges.append(f"{gateway}.{name} -> {self.add('chat_output', message=name)}")
        return values[-1]

    def count(self, values, depth):
        id = self.add("state_storage", key="count", operation="increment")
        self.edges.append(f"{values[-1].partition('.')[0]} -> {id}")
        return f"{id}.value"

    def loop(self, values, depth):
        id = self.add("foreach", items=list(range(self.dice.randint(0, 3))))
        self.edges.append(f"{values[-1].partition('.')[0]} -> {id}")
        last = self.work([self.block(f"{id}.current_item", depth + 1)], depth)
        self.edges.append(f"{last} -> {id}.loop_back")
        return f"{id}.collected_results"


async def observed(test, seed, kinds):
    draft = Draft(seed, kinds)
    run = await test.start(parse_workflow({"id": "w", "nodes": draft.nodes, "edges": draft.edges}))
    result = await ends(run, (await run.result()).status)
    history = await test.flowdrop.client.get_workflow_handle(run.id).fetch_history()
    seen = {
        "status": result.status,
        "results": [(key, timeless(made)) for key, made in result.results.items()],
        "replies": result.replies,
        "error": result.metadata.get("error"),
        "events": [(event.type, timeless(event.data)) async for event in run.events()],
    }
    return seen, len(history.events)


def timeless(values):
    return {k: v for k, v in values.items() if k not in ("timestamp", "execution_time")}


async def compare(working, kinds, **settings):
    statuses, saved = Counter(), 0
    async with (
        working(nodes=NODES, fast_path=True, **settings) as fast,
        working(nodes=NODES, fast_path=False, **settings) as slow,
    ):
        for seed in SEEDS:
            (on, few), (off, many) = await asyncio.gather(
                observed(fast, seed, kinds), observed(slow, seed, kinds)
            )
            assert on == off, f"seed {seed}"
            statuses[on["status"]] += 1
            saved += many - few
    assert statuses["completed"] > 5 and statuses["failed"] > 1, statuses
    assert saved > 20 * len(SEEDS)


async def test_pure_workflows(working):
    await compare(working, ["plain", "plain", "awaited", "awaited", "bulk"])


async def test_workflows_with_side_effects(working):
    """One job at a time, since jobs with side effects that run together end in any order."""
    await compare(working, ["plain", "awaited", "effect"], max_parallel_jobs=1)
