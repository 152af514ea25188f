"""The embedded Temporal server: one for each `FLOWDROP_HOME`, up while any command uses it.

A command holds a shared lock on `users.lock`, which the system frees however the command ends.
The first one starts a keeper (see `keeper`), which stops the server when that lock is free.
"""

import asyncio
import fcntl
import json
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RPCError

from flowdrop_temporal.core.errors import UnavailableError
from flowdrop_temporal.devserver import supervisor
from flowdrop_temporal.devserver.programs import find_temporal

TUNING = ("history.transferProcessorMaxPollRPS=1000", "system.enableActivityEagerExecution=true")
"""By default the dev server throttles itself to some ten steps a second."""

RETENTION = "720h"
START_SECONDS = 60


@dataclass(frozen=True)
class Server:
    port: int
    ui_port: int

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def ui_url(self) -> str:
        return f"http://127.0.0.1:{self.ui_port}"


@asynccontextmanager
async def embedded_server(home: Path, announce: Callable[[str], None]) -> AsyncIterator[Server]:
    try:
        (folder := home.expanduser().absolute() / "server").mkdir(0o700, True, exist_ok=True)
        users = (folder / "users.lock").open("a")
    except OSError as error:
        raise UnavailableError(f"FLOWDROP_HOME: cannot use {home}: {error.strerror}") from None
    with users:
        await asyncio.to_thread(fcntl.flock, users, fcntl.LOCK_SH)  # after one that is stopping
        with (folder / "start.lock").open("a") as one_at_a_time:
            await asyncio.to_thread(fcntl.flock, one_at_a_time, fcntl.LOCK_EX)
            server = await _running(folder, announce)
        yield server


async def _running(folder: Path, announce: Callable[[str], None]) -> Server:
    record, alive = folder / "ports.json", folder / "alive.lock"
    last = Server(**json.loads(record.read_text())) if record.exists() else Server(0, 0)
    with alive.open("w") as lock:
        if is_new := supervisor.try_lock(lock):
            # The same ports as last time if possible, so that links to the UI keep working.
            last = Server(*free_ports(last.port, last.ui_port))
            (draft := record.with_suffix(".new")).write_text(json.dumps(vars(last)))
            draft.replace(record)
            _start(await find_temporal(announce), folder, last, lock.fileno())

    deadline = time.monotonic() + START_SECONDS
    while not (await is_ready(last.port) if is_new else _is_listening(last.port)):
        with alive.open("a") as lock:
            if supervisor.try_lock(lock) or time.monotonic() > deadline:
                cause = (folder / "server.log").read_text(errors="replace").strip()[-500:]
                raise UnavailableError(f"the embedded Temporal server did not start: {cause}")
        await asyncio.sleep(0.02)
    await _set_up_once(folder, last, announce)
    return last


def server_command(temporal: Path, database: Path, port: int, *options: str) -> list[str]:
    return [
        *(str(temporal), "server", "start-dev", "--ip", "127.0.0.1", "--port", str(port)),
        *("--db-filename", str(database), "--log-level", "error", *options),
    ]


def tuned(*more: str) -> list[str]:
    return [word for value in (*TUNING, *more) for word in ("--dynamic-config-value", value)]


def _start(temporal: Path, folder: Path, server: Server, lock: int) -> None:
    options = ("--ui-port", str(server.ui_port), *tuned())
    command = server_command(temporal, folder / "temporal.db", server.port, *options)
    with (folder / "server.log").open("w") as log:
        subprocess.run(
            [
                sys.executable,
                "-I",
                supervisor.__file__,
                str(folder / "users.lock"),
                str(lock),
                *command,
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            pass_fds=[lock],
            start_new_session=True,  # Ctrl-C is for the command, whose jobs have yet to finish
            check=False,
        )


async def _set_up_once(folder: Path, server: Server, announce: Callable[[str], None]) -> None:
    """The dev server would forget a run a day after its end."""
    if not (done := folder / "set-up").exists():
        update = ("operator", "namespace", "update", "-n", "default", "--retention", RETENTION)
        command = [str(await find_temporal(announce)), *update, "--address", server.address]
        if not (await asyncio.to_thread(subprocess.run, command, capture_output=True)).returncode:
            done.touch()


def free_ports(*wanted: int) -> list[int]:
    """Each of `wanted` if it is free, or else another. 0 is any."""
    listeners = []
    for port in wanted:
        try:
            listeners.append(socket.create_server(("127.0.0.1", port)))
        except OSError:
            listeners.append(socket.create_server(("127.0.0.1", 0)))
    return [_set_aside(listener) for listener in listeners]


def _set_aside(listener: socket.socket) -> int:
    """Close it so that its port stays in TIME_WAIT, which a server with SO_REUSEADDR may bind.

    Linux would else give the port to the next who asks for any, as Temporal does while it starts.
    """
    with listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()  # the end that hangs up first is the one that waits
        return int(listener.getsockname()[1])


async def is_ready(port: int) -> bool:
    """A server that is starting listens before it can answer."""
    if not _is_listening(port):
        return False
    try:
        await (await Client.connect(f"127.0.0.1:{port}")).count_workflows()
    except (RuntimeError, RPCError):
        return False
    return True


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
