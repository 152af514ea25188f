"""`stats`, `erase` and `gc`."""

from tests.support.flows import flow
from tests.support.runs import ends, eventually


async def test_a_selection_is_erased_but_for_its_open_run(cli, test, queue, tmp_path):
    ended = await test.start(flow("nodes: {it: step}", queue))
    open = await test.start(flow("nodes: {ask: confirmation}", queue))
    await ends(ended)

    async def is_listed():
        return (await test.flowdrop.stats(queue)).runs

    await eventually(is_listed)
    assert (await cli("stats", queue)).out.splitlines()[1].split()[:3] == ["it", "1", "0"]
    assert "give a run's ID" in await cli.refuses("erase")

    done = await cli("erase", "--workflow", queue, "--json", status=2)
    outcomes = {each["id"]: each["outcome"] for each in done.json}
    assert outcomes == {ended.id: "erased", open.id: "refused (PIPELINE_OPEN)"}
    await open.cancel()
    collected = await cli("gc", "--dry-run", FLOWDROP_BLOB_STORE=tmp_path / "blobs")
    assert collected.out.startswith("Would delete 0 blobs")
