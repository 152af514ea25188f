"""Who launched a run is known to every run that comes of it."""

from flowdrop_temporal import Context, node
from tests.support.flows import flow
from tests.support.runs import ends, eventually

LEAF = flow("nodes: {it: note_launchers}", "leaf")
FAMILY = flow("""
    on_failure: leaf
    nodes:
      child: {type: workflow_executor, workflow_id: leaf}
      each: {type: map, workflow_id: leaf, items: [{}]}
      fail: {type: http_request, url: nowhere}
    edges: [child -> each, each -> fail]
""")


async def test_launchers_reach_children_maps_compensations_reruns_and_schedules(working):
    seen = []

    @node
    def note_launchers(context: Context) -> None:
        seen.append(context.run.launchers)

    async with working(nodes=[note_launchers], workflows=[LEAF]) as test:
        flowdrop = test.flowdrop
        await ends(first := await test.start(FAMILY, by="ann"), "failed")
        await test.compensation(first)
        assert seen == [["ann"]] * 3

        again = await test.child(first, "child")
        for name in ("bob", "ann", None):
            await ends(again := await flowdrop.rerun(again.id, by=name))
        assert seen[3:] == [["ann", "bob"], ["bob", "ann"], ["bob", "ann"]]  # the latest is last

        await flowdrop.schedule(LEAF, cron="", id=flowdrop.task_queue, by="cy")
        await flowdrop.schedules.act(flowdrop.task_queue, "trigger")
        assert await eventually(lambda: seen[6:]) == [["cy"]]
