"""What a node can ask of its run, beyond its parameters."""

import uuid
from dataclasses import dataclass, field, replace

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.jobs.keys import job_key
from flowdrop_temporal.jobs.tasks import Answered, RunInfo, Task
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.nodes.mcp.servers import McpServers
from flowdrop_temporal.nodes.models.connections import Models
from flowdrop_temporal.nodes.models.question import Progress
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets
from flowdrop_temporal.outbound import Outbound
from flowdrop_temporal.settings import Settings


class Stop(Exception):
    """Raise this in a node to end the whole run, successfully (ERR-5)."""

    def __init__(self, outputs: PortValues | None = None) -> None:
        self.outputs = outputs or {}


class WaitFor(Exception):
    """Raised by a node that has to wait. It runs again, with `Context.answered`, afterwards."""

    def __init__(self, wait: Wait) -> None:
        # The id is the secret in a callback address, so it comes from the system's own source.
        self.waiting = replace(wait, id=InterruptId(str(uuid.uuid4())))


class Called(Exception):
    """Raised by a node that has told the remote of its interrupt, so the wait can begin."""


@dataclass(frozen=True)
class Context:
    """A node receives this in any parameter that is annotated `Context`."""

    run: RunInfo
    task: Task
    settings: Settings
    outbound: Outbound
    secrets: Secrets
    dynamic: PortValues = field(default_factory=dict)  # the dynamic inputs that have a value
    models: Models = field(default_factory=Models)
    mcp_servers: McpServers = field(default_factory=McpServers)
    progress: Progress = field(default_factory=Progress)

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def node_id(self) -> str:
        return self.task.node.id

    @property
    def attempt(self) -> int:
        """1, and one more for each retry of a `NodeError`."""
        return self.task.attempt

    @property
    def idempotency_key(self) -> str:
        """A key for this job alone. It stays the same in retries and in repeats of the launch."""
        return self.task.key or job_key(self.run.launch_key or self.run.key, self.task)

    @property
    def answered(self) -> Answered | None:
        """How the node's wait ended, if it is being resumed."""
        return self.task.answered

    def secret(self, name: str) -> str:
        """The worker's `FLOWDROP_SECRET_<name>`. It is masked in all that is stored or shown."""
        return self.secrets.get(name)
