"""The Temporal server that tests run on."""

import asyncio
import subprocess
import time
import uuid
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Self

from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client

from flowdrop_temporal.core.errors import UnavailableError
from flowdrop_temporal.devserver import embedded, supervisor
from flowdrop_temporal.devserver.programs import find_temporal

_UNSYNCED = ("--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=off")


class DevServer:
    """A Temporal dev server on a free port, which cannot outlive this process.

    Unless it is `durable`, it does not wait for the disk: a test need not survive a power cut.
    """

    def __init__(
        self, folder: Path, *dynamic_config: str, options: Iterable[str] = (), durable: bool = False
    ) -> None:
        [self.port] = embedded.free_ports(0)
        self.address = f"127.0.0.1:{self.port}"
        self._database = folder / "temporal.db"
        pragmas = () if durable else _UNSYNCED
        self._options = (*embedded.tuned(*dynamic_config), *pragmas, *options)

    def __enter__(self) -> Self:
        temporal, options = asyncio.run(find_temporal()), ("--headless", *self._options)
        command = embedded.server_command(temporal, self._database, self.port, *options)
        with self._database.with_suffix(".log").open("ab") as log:
            self._process = supervisor.tethered(command, stdout=subprocess.DEVNULL, stderr=log)
        asyncio.run(self._until_ready())
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    async def new_namespace(self) -> str:
        request = RegisterNamespaceRequest(namespace=f"test-{uuid.uuid4()}")
        request.workflow_execution_retention_period.FromTimedelta(timedelta(days=1))
        service = (await Client.connect(self.address)).workflow_service
        await service.register_namespace(request, retry=True)  # quick tests meet its rate limit
        return request.namespace

    async def _until_ready(self) -> None:
        deadline = time.monotonic() + embedded.START_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            if await embedded.is_ready(self.port):
                return await embedded.add_search_attribute(await Client.connect(self.address))
            await asyncio.sleep(0.05)
        raise UnavailableError(f"Temporal did not start: see {self._database.with_suffix('.log')}")
