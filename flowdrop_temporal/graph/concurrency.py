"""Reads and checks a workflow's `concurrency: {key, limit}`."""

from collections.abc import Iterator

from flowdrop_temporal.core.errors import Problem
from flowdrop_temporal.graph.plan import Concurrency
from flowdrop_temporal.graph.suggestions import did_you_mean
from flowdrop_temporal.graph.workflow import Workflow

MAX_PLACES = 1000


def concurrency_of(workflow: Workflow) -> Concurrency | None:
    """The setting of a valid workflow."""
    written = workflow.settings.get("concurrency")
    return None if written is None else Concurrency(written.get("key"), written.get("limit", 1))


def check_concurrency(workflow: Workflow) -> Iterator[Problem]:
    for member, message in _faults(workflow):
        yield Problem("R6_CONFIG_INVALID", message, f"concurrency{member}")


def _faults(workflow: Workflow) -> Iterator[tuple[str, str]]:
    if (written := workflow.settings.get("concurrency")) is None:
        return
    if not (isinstance(written, dict) and written):
        yield "", "it must be a map, such as {key: customer, limit: 1} or {limit: 5}"
        return
    for name in written:
        if name not in (known := ("key", "limit")):
            yield "", f"{name!r} is neither key nor limit{did_you_mean(name, known)}"
    limit = written.get("limit", 1)
    if type(limit) is not int or not 1 <= limit <= MAX_PLACES:
        yield ".limit", f"it must be a whole number from 1 to {MAX_PLACES:,}, with no quotes"
    inputs = [name for each in workflow.inputs if isinstance(name := each.get("name"), str)]
    if (key := written.get("key")) is not None and key not in inputs:
        yield ".key", f"{key!r} is not an input of the workflow{did_you_mean(str(key), inputs)}"
