"""Collecting blobs, from a folder and from S3."""

import hashlib
import uuid

import pytest
from temporalio.client import Client

from flowdrop_temporal import ConflictError, FlowDrop, FlowDropPlugin, Settings
from flowdrop_temporal.client.erasing import histories
from flowdrop_temporal.client.erasing.mentions import Mentions
from flowdrop_temporal.client.erasing.store import store_of
from flowdrop_temporal.testing import DevServer
from flowdrop_temporal.worker.blob_folder import FolderDriver
from tests.integration.test_big_values import make, measure, passes_big_values
from tests.support.encryption import CONVERTER
from tests.support.flows import flow
from tests.support.leftovers import leaves_only
from tests.support.runs import ends, eventually

BIG = "x" * 300_000
ECHO = flow("{inputs: {v: it.value}, outputs: {v: it.result}, nodes: {it: step}}", "echo")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A blob with no owner makes `gc` read every namespace, and the shared server has many."""
    with DevServer(tmp_path_factory.mktemp("gc")) as server:
        yield server


async def connect(server, store, **options):
    plugin = FlowDropPlugin(settings=Settings(blob_store=store))
    namespace = await server.new_namespace()
    return await Client.connect(server.address, namespace=namespace, plugins=[plugin], **options)


async def start(client, id, *arguments, type="FlowDropRun"):
    """A workflow that no worker takes, so that it has just the blobs of its arguments."""
    handle = await client.start_workflow(type, args=arguments, id=id, task_queue="nobody")

    async def is_listed():
        return (await client.count_workflows(f"WorkflowId = '{id}'")).count

    await eventually(is_listed)
    return handle


async def expire(client, id):
    """What the namespace's retention does."""
    await histories.delete(client, id, (await histories.described(client, id)).run_id)

    async def is_gone():
        return not (await client.count_workflows(f"WorkflowId = '{id}'")).count

    await eventually(is_gone)


def digests(client):
    return {each.digest for each in store_of(client).blobs(client.namespace)}


@pytest.mark.parametrize("kind", ["folder", "s3"])
async def test_only_what_is_ours_and_old_and_unnamed_goes(server, kind, tmp_path, bucket):
    store = str(tmp_path) if kind == "folder" else f"s3://blobs/{uuid.uuid4()}"
    client, other = (
        await connect(server, store, data_converter=CONVERTER),
        await connect(server, store),
    )

    async def stored(work):
        before = digests(client)
        await work
        [digest] = digests(client) - before
        return digest

    await (flowdrop := FlowDrop(client)).schedule(
        flow("{inputs: {v: say.message}, nodes: {say: chat_output}}"), {"v": BIG}, cron="0 0 1 1 *"
    )
    await eventually(lambda: listed(client))
    await flowdrop.gc(min_age=0)  # a first try, with a search attribute that is not here
    unused = await stored(start(client, "expired", BIG))
    await start(client, "open", BIG)
    under_the_codec = await stored(start(client, "a", BIG))
    in_a_blob = await stored(start(client, "b", BIG))
    await start(client, "names-a", under_the_codec, type="Theirs")
    await start(client, "names-b", f"{BIG} {in_a_blob}")
    await start(client, "theirs", BIG * 7, type="Theirs")
    await start(other, "elsewhere", BIG)
    for id in ("expired", "a", "b", "theirs"):
        await expire(client, id)

    everything = digests(client)
    assert (await flowdrop.gc()).deleted == 0
    assert (await flowdrop.gc(min_age=0, dry_run=True)).digests == [unused]
    assert digests(client) == everything
    done = await flowdrop.gc(min_age=0)
    assert (done.digests, done.in_use, done.of_others) == ([unused], 5, 2)
    assert digests(client) == everything - {unused}

    store_of(client).register(client.namespace, "the-uuid-on-another-server")
    with pytest.raises(ConflictError, match="the-uuid-on-another-server"):
        await flowdrop.gc(min_age=0)


async def listed(client):
    return [each async for each in await client.list_schedules()]


async def test_8_mib_go_in_through_and_back_by_s3(working, remote, bucket):
    async with working(nodes=[make, measure], blob_store="s3://blobs/of/flowdrop") as test:
        await passes_big_values(test, remote)
    assert bucket.list_objects_v2(Bucket="blobs", Prefix="of/flowdrop/")["KeyCount"] >= 3


async def test_an_erase_takes_a_runs_blobs_from_s3_and_leaves_its_twins(server, working, bucket):
    options = {"client_options": {"namespace": await server.new_namespace()}}
    async with working(server, blob_store="s3://blobs/erased", **options) as test:
        one, two = [await test.flowdrop.start(ECHO, {"v": BIG}, id=id) for id in ("é ~(1)", "é")]
        await ends(one), await ends(two)
        assert (await test.flowdrop.erase(two.id)).blobs
        assert (await ends(one)).outputs == {"v": BIG}
        await test.flowdrop.erase(one.id)
    assert bucket.list_objects_v2(Bucket="blobs", Prefix="erased/v0/")["KeyCount"] == 0


@pytest.fixture
def as_the_first_release(monkeypatch, tmp_path):
    """Its blobs have no owner, so that the same value is the same blob for everyone."""

    def write(_, payload, _owner):
        data = payload.SerializeToString(deterministic=True)
        digest = hashlib.sha256(data).hexdigest()
        (path := tmp_path / digest[:2] / digest).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return digest

    monkeypatch.setattr(FolderDriver, "_write", write)


async def test_a_shared_blob_stays_while_any_namespace_names_it_or_is_about_to(
    server, tmp_path, as_the_first_release, monkeypatch
):
    client, other = await connect(server, str(tmp_path)), await connect(server, str(tmp_path))
    flowdrop = FlowDrop(client)
    await start(other, "elsewhere", value := f"{BIG} of two")
    assert (await flowdrop.gc(min_age=0)).in_use == 1
    await expire(other, "elsewhere")

    search = Mentions.search_the_other_namespaces

    async def search_and_then_store_it_again(mentions):
        found = await search(mentions)
        await start(client, "late", value)
        return found

    with monkeypatch.context() as patch:
        patch.setattr(Mentions, "search_the_other_namespaces", search_and_then_store_it_again)
        assert (await flowdrop.gc(min_age=0)).too_young == 1
    await expire(client, "late")
    assert (await flowdrop.gc(min_age=0)).deleted == 1
    assert digests(client) == set()


async def test_an_erase_takes_a_shared_blob_with_its_last_run(
    server, working, tmp_path, as_the_first_release
):
    options = {"client_options": {"namespace": await server.new_namespace()}}
    async with working(server, blob_store=str(tmp_path), **options) as test:
        value = f"{BIG} that no other test's history names"
        one, two = [await test.start(ECHO, {"v": value}) for _ in range(2)]
        await ends(one), await ends(two)
        await test.flowdrop.gc(min_age=0)  # a first try, with a search attribute that is not here
        key = (await histories.described(test.flowdrop.client, two.id)).run_id
        await test.flowdrop.client.data_converter.encode([f"{BIG * 7}: a local input of {key}"])
        assert len((await test.flowdrop.erase(one.id)).kept) == 1
        assert (await ends(two)).outputs == {"v": value}
        await leaves_only(test.flowdrop.client, "FlowDropRun")
        await test.flowdrop.erase(two.id)
        assert digests(test.flowdrop.client) == set()
