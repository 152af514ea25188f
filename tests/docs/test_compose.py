"""docker-compose.yml and the Dockerfile, as far as they can be tried with no Docker engine."""

import asyncio
import re
import shutil
import signal
import subprocess

import httpx
import pytest
import yaml

from flowdrop_temporal.devserver.embedded import TUNING
from flowdrop_temporal.graph.node_type import NodeType
from tests.docs.pages import ROOT
from tests.support.processes import Cli
from tests.support.runs import eventually

TEXT = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", (ROOT / "docker-compose.yml").read_text())
SERVICES = yaml.safe_load(TEXT)["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_images_are_pinned_and_ports_are_on_loopback():
    images = [each["image"] for each in SERVICES.values() if "image" in each]
    images += re.findall(r"FROM (\S+:\S+)", DOCKERFILE)
    assert [image for image in images if not re.search(r":\d+\.\d+", image)] == []
    ports = [port for each in SERVICES.values() for port in each.get("ports", ())]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_what_stays_up_has_a_health_check():
    staying = {name for name, each in SERVICES.items() if "restart" in each}
    assert staying == {name for name, each in SERVICES.items() if "healthcheck" in each}


def test_workers_can_be_scaled_and_have_the_time_to_finish_a_job():
    assert SERVICES["worker"].keys().isdisjoint({"ports", "container_name"})
    assert 60 * int(SERVICES["worker"]["stop_grace_period"].removesuffix("m")) > NodeType.timeout


def test_temporal_is_tuned_as_the_embedded_server_is():
    tuning = yaml.safe_load(yaml.safe_load(TEXT)["configs"]["tuning"]["content"])
    assert {f"{key}={str(each['value']).lower()}" for key, [each] in tuning.items()} == {*TUNING}


def test_the_password_is_set_before_anything_logs_in_with_it():
    """The image sets it only in a new volume, so a changed one would lock Temporal out."""
    done = {"condition": "service_completed_successfully"}
    assert SERVICES["schema"]["depends_on"]["password"] == done
    assert SERVICES["temporal"]["depends_on"]["schema"] == done
    [socket] = SERVICES["password"]["volumes"]
    assert socket in SERVICES["postgres"]["volumes"]
    changed = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert {
        (name, variable)
        for name, each in changed.items()
        for variable, value in each.get("environment", {}).items()
        if "${POSTGRES_PASSWORD" in value
    } == {
        ("postgres", "POSTGRES_PASSWORD"),
        ("password", "POSTGRES_PASSWORD"),
        ("schema", "PGPASSWORD"),
        ("temporal", "PGPASSWORD"),
    }


def test_the_build_context_has_what_the_image_copies():
    lines = re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", DOCKERFILE)
    copied = {name for line in lines for name in line.split()}
    assert copied == set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))
    assert [name for name in copied if not (ROOT / name).exists()] == []


@pytest.fixture
def services(sandbox, remote, tmp_path):
    """With this test's own addresses and folders in place of the containers'."""
    (tmp_path / "workflows").mkdir()
    shutil.copy(ROOT / "examples/hello.yml", tmp_path / "workflows")
    own = {
        "temporal:7233": sandbox.env["TEMPORAL_ADDRESS"],
        "http://jaeger:4318": remote.url,
        "0.0.0.0": "127.0.0.1",
        "/data/": f"{tmp_path}/",
        **{port: sandbox.port(port) for port in ("8000", "8001")},
    }
    text = re.sub("|".join(map(re.escape, own)), lambda found: own[found[0]], TEXT)
    return yaml.safe_load(text)["services"]


async def test_the_api_and_the_worker_run_a_workflow_and_stop(services, sandbox, remote):
    def start(name):
        service = services[name]
        return Cli(**sandbox.env).start(*service["command"], **service["environment"])

    async def is_healthy(name):
        probe = services[name]["healthcheck"]["test"][1:]
        process = await asyncio.create_subprocess_exec(
            *probe, env=sandbox.env, stderr=subprocess.DEVNULL
        )
        return await process.wait() == 0

    base = f"http://127.0.0.1:{sandbox.port('8000')}/api/flowdrop"
    token = {"Authorization": "Bearer change-this-token"}
    assert not await is_healthy("api") and not await is_healthy("worker")
    async with (
        start("api") as api,
        start("worker") as worker,
        httpx.AsyncClient(base_url=base, timeout=60, trust_env=False) as http,
    ):
        await api.says("Serving 1 of 1 workflows")
        await worker.says("Working on the task queue")
        await eventually(lambda: is_healthy("api"))
        await eventually(lambda: is_healthy("worker"))

        launch = {"id": "one", "inputs": {"name": "ada"}}
        assert (await http.post("/workflows/hello/execute", json=launch)).status_code == 401
        (await http.post("/workflows/hello/execute", json=launch, headers=token)).raise_for_status()

        async def is_done():
            return "Countess" in (await http.get("/pipeline/one/result", headers=token)).text

        await eventually(is_done)
        for each in (api, worker):
            each.process.send_signal(signal.SIGTERM)
        assert [(await each.done()).status for each in (api, worker)] == [0, 0]

    assert {call.path for call in remote.calls} == {"/v1/traces"}
    spans = b"".join(call.body for call in remote.calls)
    assert b"flowdrop-api" in spans and b"flowdrop-worker" in spans
