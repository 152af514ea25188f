"""How commands reach a team's Temporal: over TLS, with an API key, or by the team's own client."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import grpc
import pytest
import trustme
from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.testing import DevServer
from tests.support.forked import ForkedCli
from tests.support.runs import eventually

ROOT = Path(__file__).parents[2]
HELLO = ("run", ROOT / "examples" / "hello.yml", "-i", "name=grace")
KEY, NAME = "s3cret-key", "temporal.test"
CA = trustme.CA()

TEAM = """
from flowdrop_temporal import FlowDropPlugin, Settings, node
from temporalio.client import Client
from tests.support import encryption

@node
def shout(text: str) -> str:
    return text.upper()

async def connect():
    plugin = FlowDropPlugin([shout], settings=Settings(task_queue="theirs"))
    return await Client.connect(
        "{address}", namespace="team", data_converter=encryption.CONVERTER, plugins=[plugin]
    )

async def with_another_key():
    encryption.CIPHER = encryption.AESGCM(b"some other key!!")
    return await connect()

def forgetful():
    pass

def locked():
    raise PermissionError("the vault is sealed")
"""
ASKING = """
inputs: {text: shout.text}
outputs: {text: shout.result}
nodes: {shout: shout, ask: {type: confirmation, expires_in: 600}}
edges: [shout.result -> ask.message]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with DevServer(tmp_path_factory.mktemp("team"), options=("--namespace", "team")) as server:
        yield server


@pytest.fixture
def cli(server, tmp_path):
    (tmp_path / "team.py").write_text(TEAM.format(address=server.address))
    (tmp_path / "asking.yml").write_text(ASKING)
    CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    return ForkedCli(tmp_path, FLOWDROP_HOME=tmp_path / "home", PYTHONPATH=ROOT)


@asynccontextmanager
async def gateway(server, *, key=None):
    """TLS in front of the server, as Temporal Cloud has: it wants `key`, or else a certificate."""

    class Relay(grpc.GenericRpcHandler):
        def service(self, details):
            async def relay(request, context):
                given = dict(details.invocation_metadata).get("authorization")
                if key and given != f"Bearer {key}":
                    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "Request unauthorized.")
                try:
                    call = channel.unary_unary(details.method)
                    return await call(request, timeout=context.time_remaining())
                except grpc.aio.AioRpcError as error:
                    await context.abort(
                        error.code(), error.details(), tuple(error.trailing_metadata())
                    )

            return grpc.unary_unary_rpc_method_handler(relay)

    own, front = CA.issue_cert(NAME), grpc.aio.server(handlers=[Relay()])
    pair = (own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())
    tls = grpc.ssl_server_credentials([pair], CA.cert_pem.bytes(), require_client_auth=not key)
    port = front.add_secure_port("127.0.0.1:0", tls)
    direct = [("grpc.enable_http_proxy", 0)]
    async with grpc.aio.insecure_channel(server.address, options=direct) as channel:
        await front.start()
        yield {
            "TEMPORAL_ADDRESS": f"127.0.0.1:{port}",
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": "ca.pem",
            "TEMPORAL_TLS_SERVER_NAME": NAME,
        }
        await front.stop(None)


async def test_an_api_key_goes_over_verified_tls_and_is_never_shown(cli, server):
    async with gateway(server, key=KEY) as settings:
        cli.env |= settings | {"TEMPORAL_API_KEY": KEY}
        done, wrong_key, wrong_name, unknown_ca = await asyncio.gather(
            cli(*HELLO),
            cli.refuses("runs", TEMPORAL_API_KEY=f"not-{KEY}"),
            cli.refuses("runs", TEMPORAL_TLS_SERVER_NAME="other.test"),
            cli.refuses("runs", TEMPORAL_TLS_SERVER_CA_CERT_PATH=None),
        )
    assert done.out == "greeting: Hello, Grace!\n"
    assert "Check TEMPORAL_API_KEY" in wrong_key
    assert "Check TEMPORAL_TLS_SERVER_NAME" in wrong_name
    assert "TEMPORAL_TLS_SERVER_CA_CERT_PATH" in unknown_ca
    assert KEY not in done.err + wrong_key + wrong_name + unknown_ca


async def test_a_profile_can_hold_a_client_certificate(cli, server, tmp_path):
    ours = CA.issue_cert("worker.test")
    ours.private_key_pem.write_to_path(tmp_path / "client.key")
    ours.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    async with gateway(server) as settings:
        (tmp_path / "temporal.toml").write_text(f"""
            [profile.cloud]
            address = "{settings["TEMPORAL_ADDRESS"]}"
            [profile.cloud.tls]
            server_name = "{NAME}"
            server_ca_cert_path = "ca.pem"
            client_cert_path = "client.pem"
            client_key_path = "client.key"
        """)
        done, without, unreadable = await asyncio.gather(
            cli(*HELLO, TEMPORAL_CONFIG_FILE="temporal.toml", TEMPORAL_PROFILE="cloud"),
            cli.refuses("runs", **settings),
            cli.refuses("runs", **settings | {"TEMPORAL_TLS_SERVER_CA_CERT_PATH": "missing.pem"}),
        )
    assert done.out == "greeting: Hello, Grace!\n"
    assert "TEMPORAL_TLS_CLIENT_CERT_PATH" in without
    assert "missing.pem" in unreadable


async def test_tls_on_one_side_only_is_named(cli, server):
    async with gateway(server, key=KEY) as settings:
        theirs, ours = await asyncio.gather(
            cli.refuses("runs", TEMPORAL_ADDRESS=settings["TEMPORAL_ADDRESS"]),
            cli.refuses("runs", TEMPORAL_ADDRESS=server.address, TEMPORAL_API_KEY=KEY),
        )
    assert "TEMPORAL_TLS=true" in theirs and "TEMPORAL_TLS=false" in ours


async def test_a_namespace_that_does_not_exist_is_named(cli, server):
    message = await cli.refuses("runs", TEMPORAL_ADDRESS=server.address, TEMPORAL_NAMESPACE="nope")
    assert "Namespace nope is not found" in message


async def test_commands_use_the_teams_client_with_its_codec_nodes_and_settings(cli, server):
    cli.env["FLOWDROP_CLIENT"] = "team:connect"
    given = ("asking.yml", "-i", "text=confidential")
    async with cli.start("worker") as worker:
        await cli("run", *given, "--id", "one", "--detach")
        await worker.says("Working on the task queue theirs of team")

        async def inbox():
            return (await cli("inbox", "--json")).json

        [prompt] = await eventually(inbox)
        assert prompt["message"] == "CONFIDENTIAL"
        await asyncio.gather(
            cli("extend", prompt["id"], "1h"),
            cli("schedule", "create", *given, "--cron", "0 0 29 2 *"),
            cli("deliver", "key", "confidential"),
            cli("doctor"),
            cli("validate", "asking.yml", "--stub", "shout={}"),
        )
        await cli("replay")  # with a kept event, which has had no workflow task
        await cli("answer", prompt["id"], "yes")
        await cli("rerun", "one", "--id", "two")
        await cli("cancel", "two")
        client = await Client.connect(server.address, namespace="team")
        await client.get_workflow_handle("one", result_type=RawValue).result()
    assert "text: CONFIDENTIAL" in (await cli("status", "one")).out

    async for history in client.list_workflows().map_histories():
        stored = b"".join(event.SerializeToString() for event in history.events)
        assert b"confidential" not in stored.lower()
    assert not (cli.env["FLOWDROP_HOME"] / "server").exists()

    cli.env = {"TEMPORAL_ADDRESS": server.address, "TEMPORAL_NAMESPACE": "team"}
    for env in ({}, {"FLOWDROP_CLIENT": "team:with_another_key"}):
        cli.env |= env
        refusal, *lists = await asyncio.gather(
            cli.refuses("rerun", "one"), cli("runs"), cli("schedule", "list")
        )
        assert all("FLOWDROP_CLIENT" in text for text in (refusal, *(each.err for each in lists)))
    assert "InvalidTag" in refusal


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("team", "must be module:function"),
        ("nobody:connect", "No module named 'nobody'"),
        ("team:forgetful", "must return a connected Temporal client"),
        ("team:locked", "the vault is sealed"),
    ],
)
async def test_a_faulty_client_setting_is_named(cli, setting, cause):
    message = await cli.refuses("runs", FLOWDROP_CLIENT=setting)
    assert "FLOWDROP_CLIENT" in message and cause in message
