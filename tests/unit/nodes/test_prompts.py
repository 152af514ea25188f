"""The nodes that ask a person."""

import pytest

from flowdrop_temporal.core.schemas import violations
from tests.support.jobs import Job, answer

FORM = {"properties": {"age": {"type": "integer"}}, "required": ["age"]}


@pytest.mark.rule("INT-4")
@pytest.mark.parametrize(
    ("kind", "config", "wrong", "right", "outputs"),
    [
        ("confirmation", {}, ["no", 0], False, {"confirmed": False, "active_branches": ["False"]}),
        ("confirmation", {"branches": []}, [1], True, {"confirmed": True, "active_branches": []}),
        (
            "choice_input",
            {"options": [1, {"value": "b", "label": "Bee"}]},
            ["1", True, "Bee", ["b"]],
            "b",
            {"selected": "b", "selection_count": 1},
        ),
        (
            "choice_input",
            {"options": '["a", "b", "c"]', "multiple": True, "max_selections": 2},
            ["a", [], ["a", "a"], ["a", "b", "c"], ["z"]],
            ["c", "a"],
            {"selected": ["c", "a"], "selection_count": 2},
        ),
        (
            "text_input_interrupt",
            {"min_length": 2, "max_length": 3},
            ["a", "abcd", 12],
            "né",
            {"text": "né", "length": 2},
        ),
        ("form_input", {"schema": FORM}, [{}, {"age": "1"}, []], {"age": 1}, {"data": {"age": 1}}),
    ],
)
async def test_a_prompt_says_which_answers_fit_and_passes_one_on(
    kind, config, wrong, right, outputs
):
    job = Job(kind, message="Well?", **config)
    waiting = await job.run()
    assert (waiting.message, waiting.expires_in) == ("Well?", None)
    assert [each for each in (*wrong, right) if not violations(waiting.schema, each)] == [right]
    done = await job.run(answered=answer(waiting, right, at=12.5, by="operator"))
    assert done.outputs == {**outputs, "response_time": 12, "user_id": "operator"}


async def test_a_prompt_carries_what_a_person_is_shown():
    job = Job("choice_input", options=[1, {"value": "b", "label": "Bee"}], expires_in=60)
    waiting = await job.run({"message": 42})
    assert (waiting.type, waiting.message, waiting.expires_in) == ("choice", "42", 60)
    assert [(each["value"], each["label"]) for each in waiting.options] == [(1, "1"), ("b", "Bee")]


@pytest.mark.parametrize(
    ("kind", "config", "fault"),
    [
        ("choice_input", {"options": []}, "too few options"),
        ("choice_input", {"options": [1], "multiple": True, "min_selections": 2}, "too few"),
        ("choice_input", {"options": [{"label": "A"}]}, "an option has no value"),
        ("text_input_interrupt", {"min_length": 3, "max_length": 2}, "no answer fits"),
        ("form_input", {"schema": {"type": "string"}}, "must describe an object, not string"),
        ("form_input", {"schema": {"$ref": "#/nowhere"}}, "not a JSON Schema"),
    ],
)
async def test_a_prompt_that_nobody_could_answer_fails_its_job(kind, config, fault):
    assert fault in await Job(kind, message="Well?", **config).error()
