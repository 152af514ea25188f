"""A job's access to one key of memory. Each edit takes effect once, however often the job runs."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from typing import Literal

from temporalio import activity
from temporalio.client import WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.jobs import buffers
from flowdrop_temporal.jobs.keys import job_key
from flowdrop_temporal.jobs.memory import MAX_BYTES, Edit
from flowdrop_temporal.memory.places import Ledgers
from flowdrop_temporal.memory.scopes import own_scope_id, place_of
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.conversations import Message
from flowdrop_temporal.nodes.secrets import remembered
from flowdrop_temporal.protocol.memory import Recalled, digest

logger = logging.getLogger(__name__)

_TRANSIENT = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.FAILED_PRECONDITION,  # no worker has polled for the query yet
)


@dataclass(frozen=True)
class Buffer:
    """A conversation buffer after an append, and how many messages that added."""

    messages: list[Json]
    appended: int


class MemoryKey:
    """One key in one scope. If the scope is refused, each method gives its neutral result (MEM-7).

    `scope_id` is by default what the scope means in the job's run.
    """

    def __init__(self, context: Context, scope: str, key: str, scope_id: str | None = None) -> None:
        self._context, self._scope, self._key = context, scope, key
        self.scope_id = own_scope_id(context.run, scope) if scope_id is None else scope_id

    async def read(self) -> Recalled:
        found = await self._reach(None) or Recalled()
        value = remembered.recalled(found.value, self._context.secrets, is_for_people=False)
        return replace(found, value=value)

    async def write(self, value: Json, ttl: float = 0) -> bool:
        return bool(await self._reach(replace(self._edit("write", value), ttl=ttl)))

    async def delete(self) -> bool:
        return bool(await self._reach(self._edit("delete")))

    async def append(self, messages: list[Message], most: int = 0, *, name: str = "") -> Buffer:
        """Append to a conversation buffer, and keep its newest `most` messages, or with 0 all.

        A job that appends to one key several times gives each append another `name`.
        """
        edit = replace(self._edit("append", messages, name), most=most) if messages else None
        found = await self._reach(edit) or Recalled()
        value = remembered.recalled(found.value, self._context.secrets, is_for_people=True)
        value = value if found.is_found else []
        if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
            message = f"the key {self._key!r} holds something other than a list of messages"
            raise NodeError(message, code="validation")
        count = found.receipt if isinstance(found.receipt, int) else 0
        return Buffer(buffers.window(value, most), count)

    def _edit(
        self, action: Literal["write", "delete", "append"], value: Json = None, name: str = ""
    ) -> Edit:
        context = self._context
        value = remembered.stored(value, context.secrets, context.run.mask_key)
        if len(dumps(value)) > MAX_BYTES:
            raise self._too_large(action)
        job = job_key(context.run.key, context.task)
        id = digest(job, action, self._scope, self._key, name)[:16]
        return Edit(id, action, "", time.time(), value)

    async def _reach(self, edit: Edit | None) -> Recalled | None:
        """Read the key, after any edit. The job waits out an outage of Temporal's."""
        while True:
            try:
                found = await self._try(edit)
                break
            except (WorkflowQueryFailedError, WorkflowQueryRejectedError):
                await asyncio.sleep(0.1)
            except RPCError as error:
                if error.status not in _TRANSIENT:
                    raise
                await asyncio.sleep(1)
        if not found:
            run, self.scope_id = self._context.run, ""
            logger.warning(
                "Node %r of run %r, workflow %r, has no %s whose memory it could use",
                *(self._context.node_id, run.run_id, run.workflow_id, self._scope),
            )
        elif edit and found.receipt == "too_large":
            raise self._too_large(edit.action)
        return found

    async def _try(self, edit: Edit | None) -> Recalled | None:
        run = self._context.run
        place = await place_of(
            Ledgers(activity.client(), run.memory_queue or activity.info().task_queue),
            run,
            self._context.settings,
            self._scope,
            self.scope_id,
            self._key,
            is_for_writing=bool(edit and edit.action != "delete"),
        )
        if not place:
            return None
        return await (place.edit(replace(edit, key=place.key)) if edit else place.read())

    def _too_large(self, action: str) -> NodeError:
        advice = "set max_messages" if action == "append" else "store a reference instead"
        message = f"with this, the memory of {self._key!r} would be over {MAX_BYTES:,} bytes"
        return NodeError(f"{message}: {advice}", code="value_too_large")
