"""The workflows of a session, and of a key of memory. `protocol.memory` says what a ledger is.

Nobody waits for these to run. They keep their history short, and end when they have been idle.
"""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from flowdrop_temporal.jobs.memory import Edit
from flowdrop_temporal.protocol.memory import KeptKey, Session, SessionEdit
from flowdrop_temporal.protocol.names import MEMORY_WORKFLOW, SESSION_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack, size, unpack
from flowdrop_temporal.workflows.common.signals import SignalReceiver, signal, tell, until

LEAST_HISTORY_BYTES = 50_000


@workflow.defn(name=MEMORY_WORKFLOW, sandboxed=False)
class MemoryWorkflow(SignalReceiver):
    """Keeps one key of memory."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._key = unpack(raw, KeptKey)

    @signal(Edit)
    def edit(self, edit: Edit) -> None:
        self._key.apply(edit)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await _keep(self._key, size(raw))
        return pack(None)


@workflow.defn(name=SESSION_WORKFLOW, sandboxed=False)
class SessionWorkflow(SignalReceiver):
    """Keeps a session's owner and the order of its turns."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        self._session = unpack(raw, Session)

    @signal(SessionEdit)
    def edit(self, edit: SessionEdit) -> None:
        self._session.apply(edit)

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        await _keep(self._session, size(raw))
        await asyncio.gather(*map(_end, self._session.parts))
        return pack(None)


async def _keep(ledger: KeptKey | Session, first_size: int) -> None:
    """Return once the ledger is idle. Until then, continue as new whenever its history has doubled.

    That stores the state again only after as many new bytes, so a message is not copied over and
    over.
    """

    def is_long() -> bool:
        info = workflow.info()
        has_doubled = info.get_current_history_size() > 2 * first_size + LEAST_HISTORY_BYTES
        return has_doubled or info.is_continue_as_new_suggested()

    while True:
        if is_long():
            workflow.continue_as_new(pack(ledger))
        if (end := ledger.ends_at) > workflow.time():
            await until(lambda: is_long() or ledger.ends_at < end, deadline=end, summary="Idle")
        elif any([await tell(id, "ping") for id in ledger.kept_by]):
            ledger.used = workflow.time()
        elif ledger.ends_at <= workflow.time():
            return


async def _end(workflow_id: str) -> None:
    with suppress(FailureError):  # it has ended already
        await workflow.get_external_workflow_handle(workflow_id).cancel()
