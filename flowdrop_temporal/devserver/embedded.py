"""The embedded Temporal server: one for each `FLOWDROP_HOME`, up while any command uses it.

Each command holds a shared lock on `users.lock`, which the system frees however the command ends.
The first command starts the server under `supervisor`, which stops it when that lock is free.
"""

import asyncio
import fcntl
import json
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError

from flowdrop_temporal.core.errors import UnavailableError
from flowdrop_temporal.devserver import supervisor
from flowdrop_temporal.devserver.programs import find_temporal
from flowdrop_temporal.protocol.listing import LABELS_ATTRIBUTE

TUNING = (
    "history.transferProcessorMaxPollRPS=1000",
    "system.enableActivityEagerExecution=true",
    "history.transferProcessorUpdateAckInterval=2",
)
"""Without the first two, the dev server throttles itself to some ten steps a second. Without the
third, it takes up to a minute to delete a workflow that has just closed.
"""

RETENTION = "720h"
START_SECONDS = 60


@dataclass(frozen=True)
class Server:
    """The loopback ports of the embedded server and of its UI."""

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
        # This waits for a server that is stopping.
        await asyncio.to_thread(fcntl.flock, users, fcntl.LOCK_SH)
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
    if is_new:  # the server's own `--search-attribute` does nothing for a data file that exists
        with suppress(RuntimeError, RPCError):  # runs start without it, and `doctor` tells
            await add_search_attribute(await Client.connect(last.address))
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
            start_new_session=True,  # Ctrl-C must not stop the server while jobs finish
            check=False,
        )


async def _set_up_once(folder: Path, server: Server, announce: Callable[[str], None]) -> None:
    """Lengthen the namespace's retention, or the dev server would forget a run after a day."""
    if not (done := folder / "set-up").exists():
        update = ("operator", "namespace", "update", "-n", "default", "--retention", RETENTION)
        command = [str(await find_temporal(announce)), *update, "--address", server.address]
        if not (await asyncio.to_thread(subprocess.run, command, capture_output=True)).returncode:
            done.touch()


async def add_search_attribute(client: Client) -> None:
    """Register the attribute by which runs are found. This does nothing if it is there."""
    kinds = {LABELS_ATTRIBUTE.name: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST}
    request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=kinds)
    await client.operator_service.add_search_attributes(request)


def free_ports(*wanted: int) -> list[int]:
    """Reserve each `wanted` port if it is free, or else another. A port of 0 asks for any."""
    listeners = []
    for port in wanted:
        try:
            listeners.append(socket.create_server(("127.0.0.1", port)))
        except OSError:
            listeners.append(socket.create_server(("127.0.0.1", 0)))
    return [_reserve_port(listener) for listener in listeners]


def _reserve_port(listener: socket.socket) -> int:
    """Close a listener so that its port stays in TIME_WAIT, where SO_REUSEADDR can still bind it.

    Otherwise Linux could give the port to the next program that asks for any free one, as Temporal
    itself does while it starts.
    """
    with listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()  # the end that closes first goes into TIME_WAIT
        return int(listener.getsockname()[1])


async def is_ready(port: int) -> bool:
    """Whether the server answers a request. While it starts, it listens but cannot answer yet."""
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
