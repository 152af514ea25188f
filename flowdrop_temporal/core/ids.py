"""Each kind of id has a type of its own, so that mypy refuses a node's id where a job's is meant.

All of them are plain strings at run time and in histories. A string gets its type once, where the
id is made or comes in: in the compiler, the client, the engine or a node. The public API takes
and returns `str`.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NewType

RunId = NewType("RunId", str)
"""Temporal's workflow id of a run or of a `map`. Temporal's own "run id" names an execution."""

JobId = NewType("JobId", str)
"""The number of a job within its run."""

NodeId = NewType("NodeId", str)
"""The id that a workflow's file gives a node."""

InterruptId = NewType("InterruptId", str)
"""The id by which an interrupt is read and answered."""


def is_among(workflow_id: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(workflow_id, each) for each in patterns)
