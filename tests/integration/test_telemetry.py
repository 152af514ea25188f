"""Traces, metrics and logs, as they leave real processes for a real OTLP receiver."""

import signal
import textwrap
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest
from temporalio.client import Client

from flowdrop_temporal import FlowDrop, FlowDropPlugin
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.protocol.names import INTERRUPT_PREFIX
from tests.support.collector import Collector
from tests.support.runs import ends, eventually, reaches

ROOT, TEAM = Path(__file__).parents[2], "tests.support.observed"
CALLERS_TRACE, CALLERS_SPAN = "ab" * 16, "cd" * 8
REMOTES_TRACE = "ef" * 16

NODES = """
    import logging
    from flowdrop_temporal import NodeError, node

    @node
    def note(value: int) -> int:
        logging.getLogger("team").warning("noted")
        return value

    @node
    def refuse(text: str) -> None:
        raise NodeError(f"not {text}", code="declined")
"""


@pytest.fixture
async def collector():
    async with Collector() as collector:
        yield collector


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(textwrap.dedent(text))
        return name

    write("mine.py", NODES)
    return write


@pytest.fixture
async def api(cli, restless_server, collector):
    """A client of `serving`, whose server suggests continue-as-new every few steps."""
    [port] = free_ports(0)
    cli.env |= collector.over_http | {"TEMPORAL_ADDRESS": restless_server.address, "no_proxy": "*"}
    base = f"http://127.0.0.1:{port}/api/flowdrop"
    async with httpx.AsyncClient(base_url=base, trust_env=False, timeout=60) as api:
        yield api


@pytest.fixture
async def flowdrop(restless_server):
    return FlowDrop(await Client.connect(restless_server.address, plugins=[FlowDropPlugin()]))


@asynccontextmanager
async def serving(cli, api, **env):
    """`serve`, which ends in good order, and so exports all that it has."""
    words = ("serve", "--port", api.base_url.port, "--workflows", ".", "--nodes", "mine")
    async with cli.start(*words, **env) as server:
        await server.says("Serving")
        yield server
        server.process.send_signal(signal.SIGTERM)
        assert (await server.done()).status == 0


async def launch(api, workflow_id, **body):
    headers = {"traceparent": f"00-{CALLERS_TRACE}-{CALLERS_SPAN}-01"}
    reply = await api.post(f"/workflows/{workflow_id}/execute", json=body, headers=headers)
    assert reply.status_code == 202, reply.text
    return reply.json()["data"]["execution_id"]


async def rejected_tasks(client, run_id):
    """Temporal rejects a workflow task that would close an execution while news waits for it.

    The pure work of that task is then done again, with a span of its own.
    """
    endings = ("workflow_task_failed_event_attributes", "workflow_task_timed_out_event_attributes")
    count, execution = 0, None
    while execution != "":
        events = (await client.get_workflow_handle(run_id, run_id=execution).fetch_history()).events
        count += sum(each.WhichOneof("attributes") in endings for each in events)
        execution = events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return count


def ours(collector):
    return [span for span in collector.spans if "flowdrop.run_id" in span.attributes]


async def test_a_run_is_one_trace_through_children_rollovers_and_a_restart(
    cli, write, api, flowdrop, remote, collector
):
    write("child.yml", "nodes: {inner: {type: note, value: 0}}")
    write(
        "order.yml",
        f"""
        inputs: {{card: check.payload}}
        nodes:
          items: {{type: range, end: 8}}
          each: foreach
          body: note
          sub: 'workflow:child'
          check:
            type: call_and_wait
            url: "{remote.url}/check?who=private-query"
            headers: {{authorization: "${{{{ secrets.KEY }}}}"}}
          after: {{type: http_request, url: "{remote.url}/after"}}
        edges: [items.items -> each.items, each.current_item -> body.value,
                body.result -> each.loop_back, each.collected_results -> sub,
                sub -> check, check -> after]
        """,
    )
    cli.env |= {"FLOWDROP_SECRET_KEY": "private-key", "FLOWDROP_CALLBACK_SECRET": "x" * 32}
    body = {"inputs": {"card": "private-input"}, "labels": {"order": "42"}}
    async with serving(cli, api) as first:
        run = flowdrop.run(await launch(api, "order", **body))
        call = await remote.call("/check")
        await reaches(run, "run.interrupted", interrupt_id=call.json["interrupt_id"])
    async with serving(cli, api, **collector.over_grpc):
        headers = {"traceparent": f"00-{REMOTES_TRACE}-{CALLERS_SPAN}-01"}
        answer = {"value": "private-answer"}
        (await api.post(call.json["callback_url"], json=answer, headers=headers)).raise_for_status()
        await ends(run)
    assert (await flowdrop.client.count_workflows(f"WorkflowId = '{run.id}'")).count > 1

    by_id, named = {span.id: span for span in collector.spans}, collector.named

    assert len(by_id) == len(collector.spans)
    assert {span.parent for span in ours(collector)} <= {*by_id, CALLERS_SPAN}  # so no orphan
    assert {span.trace for span in ours(collector) if span.name != "answer"} == {CALLERS_TRACE}
    unlabelled = (k for k in ours(collector) if k.attributes.get("flowdrop.label.order") != "42")
    assert [span.name for span in unlabelled] == ["answer"]
    below = (span for span in ours(collector) if span.name not in ("run order", "answer"))
    parents = Counter((span.name, by_id[span.parent].name) for span in below)
    del parents["each", "run order"]
    assert parents == {
        **{(job, "run order"): 1 for job in ("items", "sub", "check", "after")},
        ("body", "run order"): 8,
        **{(part, "sub"): 1 for part in ("inner", "wait sub", "resume sub")},
        **{(f"{part} check", "check"): 1 for part in ("call", "wait", "resume")},
    }
    assert by_id[named("run order").parent].parent == CALLERS_SPAN  # by way of the request's span

    wait, answer = named("wait check"), named("answer")
    assert (wait.links, answer.links) == ([answer.id], [named("check").id])
    assert answer.trace == REMOTES_TRACE
    assert wait.start < named("call check").end < wait.end

    for path, span in (("/check", named("call check")), ("/after", named("after"))):
        assert remote.calls_to(path)[0].headers["traceparent"][3:52] == f"{span.trace}-{span.id}"
    assert named("after").attributes.items() >= {
        ("flowdrop.run_id", run.id),
        ("flowdrop.node_id", "after"),
        ("flowdrop.node_type_id", "http_request"),
    }
    token = call.json["callback_url"].partition("token=")[2]
    assert b"private-" not in collector.received and token.encode() not in collector.received
    assert f"team run_id='{run.id}' node_id='body' trace_id='{CALLERS_TRACE}': noted" in first.err


async def test_each_wait_and_job_has_one_span_wherever_a_rollover_falls(
    cli, write, api, flowdrop, collector
):
    write(
        "rounds.yml",
        """
        nodes:
          items: {type: range, end: 6}
          each: foreach
          wait: {type: wait_for_event, key: never, timeout: 0.01}
        edges: [items.items -> each.items, each.current_item -> wait,
                wait.timed_out -> each.loop_back]
        """,
    )
    chains = [f"{chain}{n}" for chain in "abc" for n in range(6)]
    edges = [f"{chain}{n}.text -> {chain}{n + 1}.data" for chain in "abc" for n in range(5)]
    write("wide.yml", f"nodes: {dict.fromkeys(chains, 'text_input')}\nedges: {edges}")
    async with serving(cli, api):
        await ends(rounds := flowdrop.run(await launch(api, "rounds")))
        await ends(flowdrop.run(await launch(api, "wide")))

    names = Counter(span.name for span in collector.spans)
    rejected = await rejected_tasks(flowdrop.client, rounds.id)
    assert names["wait wait"] == 6
    for name in ("wait", "resume wait"):
        jobs = {each.attributes["flowdrop.job_id"] for each in collector.spans if each.name == name}
        assert len(jobs) == 6 and names[name] <= 6 + rejected
    assert collector.total("flowdrop.waits.expired", workflow_id="rounds") == 6
    assert {name: names[name] for name in chains} == dict.fromkeys(chains, 1)


async def test_metrics_count_outcomes_jobs_waits_expiries_and_refusals(
    cli, write, api, flowdrop, remote, collector
):
    write("good.yml", "nodes: {it: {type: note, value: 1}}")
    write("bad.yml", "nodes: {bad: {type: refuse, text: private-reason}}")
    write("late.yml", "nodes: {late: {type: confirmation, expires_in: 0.05}}")
    write("open.yml", f"nodes: {{it: {{type: call_and_wait, url: '{remote.url}/'}}}}")
    outcomes = {"good": "completed", "bad": "failed", "late": "cancelled"}

    async def is_listed():
        query = f"WorkflowId = '{INTERRUPT_PREFIX}{id}'"
        return (await flowdrop.client.count_workflows(query)).count

    async with serving(cli, api, **collector.over_grpc):
        await launch(api, "open")
        for name, outcome in outcomes.items():
            await ends(flowdrop.run(await launch(api, name)), outcome)
        id = (await remote.call("/")).json["interrupt_id"]
        await api.post(f"/interrupts/{uuid.uuid4()}/callback", json={"value": 1})
        await api.post(f"/interrupts/{id}/callback", content="{")
        await eventually(is_listed)
    async with serving(cli, api, OTEL_METRIC_EXPORT_INTERVAL=100):  # which counts anew
        await eventually(lambda: collector.total("flowdrop.waits.open", kind="callback") == 1)

    total = collector.total
    for name, outcome in outcomes.items():
        assert total("flowdrop.runs", workflow_id=name, outcome=outcome) == 1
    assert total("flowdrop.runs") == 3
    assert total("flowdrop.job.duration", node_type_id="note") == 1
    assert total("flowdrop.waits.expired") == 1
    assert total("flowdrop.callbacks.refused", code="NOT_FOUND") == 1
    assert total("flowdrop.callbacks.refused") == 2

    failed = {
        span.name: span.attributes["error.type"] for span in ours(collector) if span.has_failed
    }
    assert failed == {"bad": "declined", "wait late": "expired"}
    assert b"private-" not in collector.received


async def test_the_teams_providers_are_used_and_no_other_is_added(cli, write, collector):
    cli.env |= collector.over_http | {"PYTHONPATH": ROOT, "no_proxy": "*"}
    words = ("run", write("flow.yml", "nodes: {work: work}"), "--nodes", TEAM)
    done = await cli(*words, FLOWDROP_CLIENT=f"{TEAM}:connect")

    assert "Overriding" not in done.err
    query, work, run = map(collector.named, ("query", "work", "run flow"))
    assert (query.parent, work.parent, run.parent) == (work.id, run.id, "")
    assert {span.service for span in collector.spans} == {"theirs"}
    assert collector.total("flowdrop.runs") == 1


async def test_a_workflow_task_that_is_done_again_is_not_measured_again(cli, write, collector):
    cli.env |= collector.over_http | {"PYTHONPATH": ROOT, "no_proxy": "*"}
    file = write("flow.yml", "nodes: {ask: {type: confirmation, expires_in: 0.05}}")
    losing = f"{TEAM}:connect_and_lose_a_last_task"
    done = await cli("run", file, "--json", FLOWDROP_CLIENT=losing, status=3)
    await cli("status", done.json["execution_id"])  # which replays the run in another process

    assert "lost on purpose" in done.err
    assert [span.name for span in collector.spans].count("wait ask") == 1
    assert (collector.total("flowdrop.runs"), collector.total("flowdrop.waits.expired")) == (1, 1)


async def test_the_items_of_a_batch_count_as_runs(cli, write, collector, tmp_path):
    cli.env |= collector.over_http | {"no_proxy": "*"}
    write("child.yml", "{inputs: {text: it.json}, nodes: {it: json_to_data}}")
    fan = "{type: map, workflow_id: child, items: ['[]', '{', '[]', '[]'], tolerated_failures: 1}"
    await cli("run", write("flow.yml", f"nodes: {{fan: {fan}}}"), "--workflows", tmp_path)

    for outcome, count in ("completed", 3), ("failed", 1):
        assert collector.total("flowdrop.runs", workflow_id="child", outcome=outcome) == count


async def test_a_collector_that_refuses_changes_no_outcome(cli, write, remote):
    async def refuse(call):
        call.reply(401)

    remote.on("/v1/traces", refuse)
    file = write("flow.yml", "nodes: {it: {type: chat_output, message: done}}")
    done = await cli(
        "run", file, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{remote.url}/v1/traces", no_proxy="*"
    )
    assert done.out == "done\n"
    assert {call.path for call in remote.calls} == {"/v1/traces"}
