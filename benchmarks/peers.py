"""The same chain on DBOS and on LangGraph, each with SQLite and a checkpoint for every step."""

import asyncio
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from dbos import DBOS
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.work import Contender

# Both are quickest through their synchronous interface, so they run in a thread.


@DBOS.step()
def _step(number: int) -> int:
    return number + 1


@DBOS.workflow()
def _chain(length: int) -> int:
    number = 0
    for _ in range(length):
        number = _step(number)
    return number


@contextmanager
def dbos_running(folder: Path) -> Iterator[None]:
    url = f"sqlite:///{folder / 'dbos.db'}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def dbos(length: int) -> Contender:
    return lambda: asyncio.to_thread(_chain, length)


class _State(TypedDict):
    number: int


def langgraph(folder: Path, length: int) -> Contender:
    steps = [(f"n{each}", lambda state: {"number": state["number"] + 1}) for each in range(length)]
    database = sqlite3.connect(folder / f"langgraph-{length}.db", check_same_thread=False)
    builder = StateGraph(_State).add_sequence(steps).add_edge(START, "n0")
    graph = builder.compile(checkpointer=SqliteSaver(database))

    def run() -> int:
        config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": length + 1}
        return graph.invoke({"number": 0}, config, durability="sync")["number"]

    return lambda: asyncio.to_thread(run)
