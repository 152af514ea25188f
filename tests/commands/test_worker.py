"""`worker`, and the checks around a deploy: `doctor` and `replay`."""

import asyncio
import signal

import httpx
import pytest
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import DataConverter
from temporalio.worker import Worker

from flowdrop_temporal import FlowDrop, FlowDropPlugin, node
from flowdrop_temporal.api import create_app
from flowdrop_temporal.cli import hosting
from flowdrop_temporal.devserver.embedded import free_ports
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.testing import harness
from tests.support.collector import Collector
from tests.support.encryption import Encrypting
from tests.support.flows import flow
from tests.support.runs import ends, eventually


async def test_the_probe_answers_and_sigterm_lets_the_job_finish(cli, flowdrop, remote):
    [port] = free_ports(0)
    remote.hold("/first")
    run = await flowdrop.start(
        flow(f"""
            outputs: {{reply: first.json}}
            nodes:
              first: {{type: http_request, url: "{remote.url}/first"}}
              second: {{type: http_request, url: "{remote.url}/second"}}
            edges: [first -> second]
        """)
    )
    async with cli.start("worker", "--health-port", port) as worker:
        call = await remote.call("/first")
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            assert (await http.get(f"http://127.0.0.1:{port}/")).status_code == 200
        worker.process.send_signal(signal.SIGTERM)
        await worker.says("Stopping when the jobs in flight have finished")
        call.reply(body=b'"finished"')
        assert (await worker.done()).status == 0

    remote.on("/first", lambda call: pytest.fail("the job ran again"))
    async with harness(
        cli.env["TEMPORAL_ADDRESS"], task_queue=flowdrop.task_queue, trusted_hosts=[remote.host]
    ):
        assert (await ends(run)).outputs == {"reply": "finished"}


async def test_a_job_that_ends_just_as_its_worker_stops_is_not_repeated(server, queue):
    attempts = []

    @node
    async def last_moment() -> None:
        attempts.append(activity.info().attempt)
        if attempts == [1]:
            await activity.wait_for_cancelled()  # which is how a worker tells of its shutdown

    async with harness(server.address, nodes=[last_moment], task_queue=queue) as test:
        run = await test.start(flow("nodes: {it: last_moment}"))
        await eventually(lambda: attempts)
    async with harness(server.address, nodes=[last_moment], task_queue=queue):
        await ends(run)
    assert attempts == [1]


async def test_a_job_that_is_being_decrypted_when_its_worker_stops_is_run(server, queue):
    decoding = asyncio.Event()

    class SlowKeyService(Encrypting):
        async def decode(self, payloads):
            plain = await super().decode(payloads)
            if any(b'"task":' in each.data for each in plain) and not decoding.is_set():
                decoding.set()
                await asyncio.sleep(1)
            return plain

    @node(at_most_once=True)
    async def once() -> int:
        return 7

    client = await Client.connect(
        server.address,
        namespace="coded",
        data_converter=DataConverter(payload_codec=SlowKeyService()),
        plugins=[FlowDropPlugin([once])],
    )
    flowdrop = FlowDrop(client, task_queue=queue)
    async with hosting.new_worker(flowdrop):
        run = await flowdrop.start(flow("{outputs: {n: it.result}, nodes: {it: once}}"))
        await decoding.wait()
    async with hosting.new_worker(flowdrop):
        assert (await ends(run)).outputs == {"n": 7}


async def test_a_second_ctrl_c_stops_at_once(cli, flowdrop, remote):
    remote.hold("/")
    await flowdrop.start(flow(f"nodes: {{call: {{type: http_request, url: '{remote.url}/'}}}}"))
    async with cli.start("worker") as worker:
        call = await remote.call("/")
        worker.process.send_signal(signal.SIGINT)
        await worker.says("Ctrl-C stops at once")
        worker.process.send_signal(signal.SIGINT)
        assert (await worker.done()).status == 130
    assert not call.ended.is_set()


async def test_a_busy_probe_port_is_refused(cli, busy_port):
    assert f":{busy_port}: it is in use" in await cli.refuses("worker", "--health-port", busy_port)


def findings(done):
    return {each["name"]: each["status"] for each in done.json}


async def test_doctor_passes_a_whole_set_up(cli, test, tmp_path):
    await ends(await test.start(flow("nodes: {it: step}")))  # so the worker has polled
    listener = hosting.listen("127.0.0.1", 0)
    async with Collector() as collector, hosting.serving(create_app(test.flowdrop), listener):
        done = await cli(
            *("doctor", "--json"),
            FLOWDROP_PUBLIC_URL=hosting.url_of(listener),
            FLOWDROP_BLOB_STORE=tmp_path / "blobs",
            no_proxy="*",
            **collector.over_http,
        )
    names = ("server", "workers", "search", "public URL", "blob store", "exporter")
    assert findings(done) == dict.fromkeys(names, "ok")
    assert [span.name.split()[0] for span in collector.spans] == ["doctor"]


async def test_doctor_says_what_to_do_about_each_fault(cli, write, remote, tmp_path):
    async def refuse(call):
        call.reply(401)

    remote.on("/v1/traces", refuse)
    unset, wrong = await asyncio.gather(
        cli("doctor", status=1, TEMPORAL_NAMESPACE="coded"),
        cli(
            *("doctor", "--json"),
            status=1,
            FLOWDROP_PUBLIC_URL=remote.url,
            FLOWDROP_BLOB_STORE=tmp_path / write("", "a-file"),
            OTEL_EXPORTER_OTLP_ENDPOINT=remote.url,
            no_proxy="*",
        ),
    )
    assert unset.out.count(" unset ") == 4 and "Start `flowdrop-temporal worker`" in unset.out
    assert "create --name FlowDropLabels --type KeywordList --namespace coded" in unset.out
    assert list(findings(wrong).values()) == ["ok", "failed", "ok", "failed", "failed", "failed"]
    advice = ("TASK_QUEUE", "FlowDropLabels", "PUBLIC_URL", "FLOWDROP_BLOB_STORE", "OTLP_ENDPOINT")
    assert all(name in each["detail"] for name, each in zip(advice, wrong.json[1:], strict=True))


@workflow.defn(name=RUN_WORKFLOW, sandboxed=False)
class OtherRelease:
    @workflow.run
    async def run(self, launch: RawValue) -> None:
        await workflow.sleep(3600)


async def test_replay_names_the_open_runs_that_this_release_could_not_take_over(cli, server, queue):
    cli.env["TEMPORAL_NAMESPACE"] = "replay"
    client = await Client.connect(server.address, namespace="replay")
    asking = flow("nodes: {ask: confirmation}")

    async def lists(count):
        return (await client.count_workflows("ExecutionStatus = 'Running'")).count == count

    async with harness(server.address, client_options={"namespace": "replay"}) as test:
        await test.waiting(await test.start(asking), "ask")
    flowdrop = FlowDrop(client, task_queue=queue, plugin=FlowDropPlugin())
    odd = await flowdrop.start(asking)  # which no worker has seen yet
    await eventually(lambda: lists(3))
    assert (await cli("replay", "--json")).json == {"replayed": 3, "failures": {}}

    async def has_a_timer():
        return (await client.get_workflow_handle(odd.id).describe()).history_length > 4

    async with Worker(client, task_queue=queue, workflows=[OtherRelease]):
        await eventually(has_a_timer)
    done = await cli("replay", status=1)
    assert done.out.startswith(f"{odd.id}: ") and "Nondeterminism" in done.out
    assert "2 of 3 open workflows replay" in done.err
