"""Asks an open run to move to another plan. `engine.migration` decides, and says how."""

import asyncio
import time
import uuid
from contextlib import suppress

from temporalio.client import WorkflowQueryFailedError

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.launches import message_limit, secret_label
from flowdrop_temporal.client.run import MAX_REASON, paused_in_temporal
from flowdrop_temporal.core.errors import ConflictError, InputError, NotFoundError, NoWorkerError
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.engine.changes import UPGRADES
from flowdrop_temporal.engine.migration.report import Migration
from flowdrop_temporal.engine.migration.requests import MigrationRequest
from flowdrop_temporal.graph.input_checks import RefusedInputs, check_inputs
from flowdrop_temporal.graph.plan import STUB, Plan
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch

CANNOT_MIGRATE = "CANNOT_MIGRATE"

PATIENCE = 10
"""Seconds for which a request waits for the run's jobs in flight. Then it is told `pending`."""

PATIENCE_WITH_A_WORKER = 15
"""Seconds for which it waits if no job is in flight, and so the worker is only slow."""

PATIENCE_WITH_A_TASK = 2
"""Seconds for which it asks nothing of a run that has a workflow task to do."""


class Mover:
    """One request to move one run."""

    def __init__(self, executions: Executions, run_id: str, plan: Plan) -> None:
        self._executions, self._id, self._plan = executions, run_id, plan

    async def migrate(
        self,
        *,
        dry_run: bool,
        wait: float | None,
        reason: str | None,
        by: str | None,
        public_url: str | None,
    ) -> Migration:
        if reason and len(reason) > MAX_REASON:
            raise InputError(f"A reason may have {MAX_REASON:,} characters at most.")
        execution = await self._executions.find(self._id)
        if execution.summary.is_over:
            raise self._ended()
        launch = await self._executions.launch(execution)
        versions = version_of(launch.plan), version_of(self._plan)
        if versions[0] == versions[1] and _is_at_rest(execution):
            return Migration("unchanged", *versions)
        if execution.is_paused:
            raise ConflictError(paused_in_temporal(self._id), code="PAUSED_IN_TEMPORAL")
        changes = [change.value for change in UPGRADES]
        request = MigrationRequest(str(uuid.uuid4()), self._plan, changes, reason, by, public_url)
        if why := await asyncio.to_thread(self._obstacle, launch, request):
            raise self._refused(why)

        # A query comes first, so that a refusal leaves nothing in the run's history.
        is_old = launch.version < FORMAT_VERSION
        try:
            found = self._unless_refused(await self._executions.foreseen(execution, self._plan))
        except NoWorkerError as error:
            if is_old and isinstance(error.__cause__, WorkflowQueryFailedError):
                raise self._too_old() from None
            # A worker of the first release might come up, and would drop a stored request.
            if dry_run or is_old:
                raise
            await self._send(request)
            return Migration("stored", *versions)
        if dry_run or found.status == "unchanged":
            return found
        await self._send(request)
        stored, wait = Migration("stored", *versions), PATIENCE if wait is None else wait
        return await self._outcome(request, stored, execution, wait, is_old=is_old)

    def _obstacle(self, launch: Launch, request: MigrationRequest) -> str | None:
        """A reason to refuse that does not depend on how far the run has come."""
        old, new = launch.plan, self._plan
        if old.workflow_id != new.workflow_id:
            return f"it is a run of {old.workflow_id}, and not of {new.workflow_id}"
        if stubs := sorted(_stubs(old) - _stubs(new)):
            return f"it was launched with a stub for {stubs[0]}, which would now run for real"
        borrows = any(tool.stands_for == "lent" for tools in new.tools.values() for tool in tools)
        if borrows and any(node.is_only_called and "/" in node.id for node in old.nodes):
            return "it has tools that its parent has lent it"
        lost = {each.name for each in old.outputs} - {each.name for each in new.outputs}
        if lost and launch.parent:
            return f"the output {min(lost)} is gone, which its parent may read"
        limit = min(launch.max_bytes, message_limit(self._executions.client))
        if (count := size(pack(request))) > limit:
            return too_large("the workflow", count, limit)
        given, declared = (launch.state or launch).inputs, {k.name for k in new.contract.inputs}
        try:
            if new.contract != old.contract:
                check_inputs(new.contract, {k: v for k, v in given.items() if k in declared})
        except RefusedInputs as refusal:
            return f"its inputs do not fit: {str(refusal).rstrip('.')}"
        return secret_label(launch, new)

    async def _send(self, request: MigrationRequest) -> None:
        handle = rpc.handle(self._executions.client, self._id)
        try:
            with rpc.translated("ended"):
                await handle.signal("migrate", pack(request), rpc_timeout=rpc.TIMEOUT)
        except NotFoundError:
            raise self._ended() from None

    async def _outcome(
        self,
        request: MigrationRequest,
        found: Migration,
        first: Execution,
        wait: float,
        *,
        is_old: bool,
    ) -> Migration:
        """Watch the run until it has moved or refused, or until patience is at an end."""
        pause, began, patience = 0.02, time.monotonic(), float(PATIENCE_WITH_A_WORKER)
        asked_at = None
        while found.is_undecided and (waited := time.monotonic() - began) < patience:
            await asyncio.sleep(pause := min(2 * pause, 0.5))
            execution = await self._executions.find(self._id)
            described = execution.description.raw_description
            # That task may be the move. A query would then cost a replay of the closed execution.
            may_be_moving = execution.id == first.id and described.HasField("pending_workflow_task")
            if may_be_moving and waited < PATIENCE_WITH_A_TASK:
                continue
            if execution.progress != asked_at:
                with suppress(NoWorkerError):
                    found = await self._standing(request, execution, is_old=is_old) or found
                    asked_at = execution.progress
            is_at_work = found.status == "pending" and described.pending_activities
            patience = wait if is_at_work else max(wait, PATIENCE_WITH_A_WORKER)
        return self._unless_refused(found)

    async def _standing(
        self, request: MigrationRequest, execution: Execution, *, is_old: bool
    ) -> Migration | None:
        """What the run says of the request. None if it has yet to see it."""
        seen = await self._executions.migration(execution, request.id)
        if not seen and execution.summary.is_over:
            raise self._ended()
        if is_old and not (seen or execution.is_paused):
            raise self._too_old()  # a query is answered after all earlier signals
        return seen

    def _unless_refused(self, found: Migration) -> Migration:
        if found.refusal:
            raise self._refused(found.refusal)
        return found

    def _refused(self, why: str) -> ConflictError:
        return ConflictError(f"The run {self._id!r} cannot move: {why}.", code=CANNOT_MIGRATE)

    def _too_old(self) -> ConflictError:
        return self._refused("a worker of an older release serves it. Upgrade the workers first")

    def _ended(self) -> ConflictError:
        return ConflictError(f"The run {self._id!r} has ended.", code="PIPELINE_TERMINAL")


def _is_at_rest(execution: Execution) -> bool:
    """Whether no earlier request can be stored or pending, which this one would have to replace."""
    described = execution.description.raw_description
    return not (described.HasField("pending_workflow_task") or described.pending_activities)


def _stubs(plan: Plan) -> set[str]:
    nodes = (node for each in (plan, *plan.children.values()) for node in each.nodes)
    return {node.id for node in nodes if node.executor == STUB}
