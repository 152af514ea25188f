"""Lists to loop over, and the run's state."""

import pytest

from flowdrop_temporal.jobs.outcomes import Iterating
from tests.support.jobs import Job

cases, rule = pytest.mark.parametrize, pytest.mark.rule


@rule("SG-4")
@cases(
    ("items", "rounds"),
    [([1, [2]], [1, [2]]), ("a", ["a"]), (0, [0]), ({"a": 1}, [{"a": 1}]), ([], []), (None, [])],
)
async def test_foreach_wraps_what_is_not_a_list(items, rounds):
    assert await Job("foreach").run({"items": items}) == Iterating(rounds)


@rule("SG-4")
async def test_foreach_needs_items():
    assert "nothing supplies items" in await Job("foreach").error()


async def test_repeat():
    outputs = await Job("repeat", count=2).outputs(value=[1])
    assert outputs == {"items": [[1], [1]], "count": 2, "value": [1]}


@cases(
    ("bounds", "items"),
    [
        ({"end": 3}, [1, 2, 3]),
        ({"start": 0.1, "end": 0.3, "step": 0.1}, [0.1, 0.2, 0.3]),
        ({"start": 5, "end": 0, "step": -2}, [5, 3, 1]),
        ({"end": 0}, []),
    ],
)
async def test_a_range_includes_its_end(bounds, items):
    outputs = await Job("range").outputs(**bounds)
    assert (repr(outputs["items"]), outputs["count"]) == (repr(items), len(items))


@cases(
    ("kind", "inputs", "cause"),
    [
        ("range", {"end": 3, "step": 0}, "never end"),
        ("range", {"end": 1e15}, "more than 2,000,000"),
        ("repeat", {"count": -1}, "at least"),
        ("repeat", {"count": 2_000_000, "value": "x" * 100_000}, "value_too_large"),
    ],
)
async def test_a_list_that_cannot_be_made_is_refused_at_once(kind, inputs, cause):
    assert cause in await Job(kind).error(**inputs)


@cases(
    ("operation", "state", "inputs", "value"),
    [
        ("get", {"k": None}, {"default": 1}, None),
        ("get", {}, {"default": 1}, 1),
        ("set", {"k": 1}, {"value": "v"}, "v"),
        ("increment", {}, {}, 1),
        ("increment", {"k": "2"}, {"amount": "0.5"}, 2.5),
        ("decrement", {}, {"default": 10}, 9),
        ("append", {}, {"value": 1}, [1]),
        ("append", {"k": [1]}, {"value": [2]}, [1, [2]]),
    ],
)
async def test_state_is_read_or_changed(operation, state, inputs, value):
    job = Job("state_storage", key="k", operation=operation)
    assert await job.outputs(__data__=state, **inputs) == {
        "value": value,
        "exists": operation != "get" or "k" in state,
        "key": "k",
        "operation": operation,
        "state_update": {} if operation == "get" else {"data": {"k": value}},
    }


@cases("operation", ["increment", "append"])
async def test_state_of_the_wrong_type_is_not_overwritten(operation):
    job = Job("state_storage", key="k", operation=operation)
    assert "the state's k must be" in await job.error(__data__={"k": "text"})
