"""What remotes are told of a run's trace: its `tracestate`, and whether it is sampled."""

import httpx
from temporalio.client import Client

from flowdrop_temporal import FlowDrop
from flowdrop_temporal.devserver.embedded import free_ports
from tests.support.flows import flow
from tests.support.runs import ends, eventually

TRACE = "ab" * 16


async def test_tracestate_reaches_calls_from_children_after_waits_and_after_rollovers(
    cli, restless_server, remote, tmp_path
):
    (tmp_path / "child.yml").write_text(
        f"nodes: {{call: {{type: http_request, url: '{remote.url}/child'}}}}"
    )
    (tmp_path / "order.yml").write_text(f"""
        nodes:
          items: {{type: range, end: 4}}
          each: foreach
          sub: 'workflow:child'
          check: {{type: call_and_wait, url: "{remote.url}/check"}}
          after: {{type: http_request, url: "{remote.url}/after"}}
        edges: [items.items -> each.items, each.current_item -> sub, sub -> each.loop_back,
                each.collected_results -> check, check -> after]
    """)
    cli.env |= {
        "TEMPORAL_ADDRESS": restless_server.address,
        "FLOWDROP_WEBHOOK_URL": f"{remote.url}/hook",
        "FLOWDROP_WEBHOOK_SECRET": "whsec_" + "a" * 32,
    }
    [port], flowdrop = free_ports(0), FlowDrop(await Client.connect(restless_server.address))
    headers = [
        ("traceparent", f"00-{TRACE}-{'cd' * 8}-01"),
        ("tracestate", "shop=t61"),
        ("tracestate", "mesh=7"),  # as a proxy may add its own
    ]
    async with (
        cli.start("serve", "--port", port, "--workflows", ".") as server,
        httpx.AsyncClient(trust_env=False, timeout=60) as http,
    ):
        await server.says("Serving")
        url = f"http://127.0.0.1:{port}/api/flowdrop/workflows/order/execute"
        (await http.post(url, json={"id": "stateful"}, headers=headers)).raise_for_status()
        await flowdrop.callback((await remote.call("/check")).json["interrupt_id"], 1)
        await ends(flowdrop.run("stateful"))
        await eventually(lambda: any(b"run.completed" in call.body for call in remote.calls))

    assert (await flowdrop.client.count_workflows("WorkflowId = 'stateful'")).count > 1
    assert {call.path for call in remote.calls} == {"/child", "/check", "/after", "/hook"}
    sent = {(c.headers["traceparent"][3:35], c.headers.get("tracestate")) for c in remote.calls}
    assert sent == {(TRACE, "shop=t61,mesh=7")}


async def test_the_workers_sampler_keeps_or_drops_each_scheduled_run_whole(
    cli, temporal_server, remote
):
    """The ratio is below any that the fixed bits of a UUID would let through."""
    queue, ratio = cli.env["FLOWDROP_TASK_QUEUE"], 0.45
    flowdrop = FlowDrop(await Client.connect(temporal_server.address), task_queue=queue)
    call = f"{{type: http_request, url: '{remote.url}'}}"
    workflow = flow(f"{{nodes: {{a: {call}, b: {call}}}, edges: [a -> b]}}")
    sampler = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": ratio}

    def decisions():
        parents = (each.headers["traceparent"] for each in remote.calls)
        return {(int(each[19:35], 16) / 2**64, int(each[-2:], 16) & 1) for each in parents}

    async with cli.start("worker", **sampler):
        await flowdrop.schedule(workflow, cron="@every 1s", id=queue)
        try:
            await eventually(lambda: len({is_sampled for _, is_sampled in decisions()}) == 2)
        finally:
            await flowdrop.schedules.act(queue, "delete")
    assert all(is_sampled == (place < ratio) for place, is_sampled in decisions())
