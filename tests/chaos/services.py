"""The processes of a deployment, each of which can be stopped and started again."""

import asyncio
import json
import os
import signal
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from temporalio.client import Client
from temporalio.service import RPCError

from flowdrop_temporal import FlowDrop
from flowdrop_temporal.devserver import embedded
from flowdrop_temporal.devserver.programs import find_temporal
from tests.support.forked import Fork
from tests.support.processes import COMMAND
from tests.support.runs import eventually


class Service:
    def __init__(self, name, command, port, folder, env):
        self.name, self.port, self.log = name, port, folder / f"{name}.log"
        self._command, self._env = list(map(str, command)), os.environ | env
        self.process = None

    async def start(self):
        with self.log.open("ab") as log:
            if (*self._command[: len(COMMAND)],) == COMMAND:
                self.process = await Fork.of(self._command[len(COMMAND) :], None, self._env, log)
            else:
                self.process = await asyncio.create_subprocess_exec(
                    *self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
        await eventually(lambda: self._is_listening() or self.process.returncode is not None)

    async def stop(self, how=signal.SIGKILL):
        if self.process:
            with suppress(ProcessLookupError):
                self.process.send_signal(how)
            return await self.process.wait()
        return None

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@dataclass
class Deployment:
    server: Service
    api: Service
    workers: list[Service]
    flowdrop: FlowDrop

    @property
    def url(self):
        return f"http://127.0.0.1:{self.api.port}/api/flowdrop"


@asynccontextmanager
async def deployed(folder, workflows, remote, workers, models=None):
    port, api_port, *probes = embedded.free_ports(*[0] * (2 + workers))
    env = {
        "TEMPORAL_ADDRESS": f"127.0.0.1:{port}",
        "FLOWDROP_TRUSTED_HOSTS": remote.host,
        "FLOWDROP_MODELS": json.dumps(models or {}),
        "FLOWDROP_HOME": str(folder),
    }
    temporal = embedded.server_command(
        await find_temporal(), folder / "temporal.db", port, "--headless", *embedded.tuned()
    )
    serve = [*COMMAND, "serve", "--no-worker", "--port", api_port, "--workflows", workflows]
    server = Service("server", temporal, port, folder, {})
    ours = [Service("api", serve, api_port, folder, env)]
    for number, probe in enumerate(probes):
        command = [*COMMAND, "worker", "--health-port", probe]
        ours.append(Service(f"worker-{number}", command, probe, folder, env))
    try:
        await server.start()
        client = await eventually(lambda: _ready(env["TEMPORAL_ADDRESS"]))
        await asyncio.gather(*(each.start() for each in ours))
        yield Deployment(server, ours[0], ours[1:], FlowDrop(client))
    finally:
        for each in (*ours, server):
            await each.stop()


async def _ready(address):
    with suppress(RuntimeError, OSError, RPCError):
        client = await Client.connect(address)
        await client.count_workflows()
        return client
    return None
