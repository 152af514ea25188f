import pytest

from tests.support.jobs import Job

LAUNCH = {"inputs": {"order": {"id": 7, "note": None}}, "message": "hi"}
DATA = {"message": "hi", **LAUNCH["inputs"]}


@pytest.mark.parametrize(
    ("launch", "data"), [(LAUNCH, DATA), ({"inputs": {}, "message": None}, {})]
)
async def test_a_trigger_gives_what_the_run_was_started_with(launch, data):
    assert await Job("trigger").outputs(__launch__=launch) == {"data": data}


@pytest.mark.rule("LANG-20")
@pytest.mark.parametrize(
    ("path", "data", "exists"),
    [
        ("", DATA, True),
        ("order.id", 7, True),
        *((path, None, True) for path in ("order.note", "$.order.note")),
        *((path, "unset", False) for path in ("x", "$.x", "message.0", "order.id.a", "order[")),
    ],
)
async def test_workflow_data_is_read_by_a_path(path, data, exists):
    job = Job("get_workflow_data", path=path, default_value="unset")
    outputs = await job.outputs(__launch__=LAUNCH)
    assert (outputs["data"], outputs["exists"], outputs["initial_data"]) == (data, exists, DATA)
    assert (outputs["workflow_id"], outputs["execution_id"]) == ("test", "run")
