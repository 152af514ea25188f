"""`rerun`, where it carries runs on."""

from tests.support.flows import flow
from tests.support.runs import ends, eventually

ORDER = "{nodes: {charge: step, ship: {type: step, value: %s}}, edges: [charge -> ship]}"


async def test_many_runs_are_carried_on_with_todays_file_and_only_once(
    cli, test, steps, write, queue
):
    steps.failures["ship"] = 2
    write(
        "from flowdrop_temporal import node\n@node\ndef step(value: str = '') -> dict: ...",
        "own.py",
    )
    write(ORDER % "right", f"workflows/{queue}.yml")
    runs = [await test.start(flow(ORDER % "typo", queue)) for _ in range(2)]

    async def are_listed():
        return len([k async for k in test.flowdrop.runs(workflow_id=queue, status="failed")]) == 2

    await eventually(are_listed)

    async def rerun(*more):
        words = ("--workflow", queue, "--from-failure", "--latest", "--nodes", "own.py", "--json")
        return {row["id"]: row for row in (await cli("rerun", *words, *more)).json}

    assert [row["outcome"] for row in (await rerun("--dry-run")).values()] == ["possible"] * 2
    await ends(await test.flowdrop.rerun(runs[0].id, from_failure=True))
    rows = await rerun()
    assert rows[runs[0].id]["error_code"] == "CARRIED_ON"
    result = await ends(test.flowdrop.run(rows[runs[1].id]["rerun"]))
    assert "completed, kept" in (await cli("status", result.execution_id)).out
    assert result.results["ship"]["result"] == "right" and steps.ran.count("charge") == 2
