"""The client: where a program starts runs, finds them, and answers their interrupts."""

import asyncio
import dataclasses
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from flowdrop_temporal.client import carrying, rpc, webhook_triggers
from flowdrop_temporal.client.erasing.collection import Collection, collect
from flowdrop_temporal.client.erasing.erasure import Erasure
from flowdrop_temporal.client.erasing.runs import erase_run
from flowdrop_temporal.client.erasing.sessions import erase_session
from flowdrop_temporal.client.erasing.store import MIN_AGE
from flowdrop_temporal.client.executions import Executions
from flowdrop_temporal.client.finished import PAGE_RUNS, FinishedPage, Poll
from flowdrop_temporal.client.inbox import Inbox
from flowdrop_temporal.client.interrupts import Interrupts
from flowdrop_temporal.client.launches import labelled, launched_by, new_launch, packed, relaunch
from flowdrop_temporal.client.limits import LimitRecord, Limits
from flowdrop_temporal.client.lines import book, limits_queue
from flowdrop_temporal.client.migrations import Mover
from flowdrop_temporal.client.records import RunStatus, SignalReceipt
from flowdrop_temporal.client.relatives import link_rerun
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.run_filter import RunFilter
from flowdrop_temporal.client.run_ids import checked_id, identity_of, refuse_another_launch
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.client.run_list import RunList
from flowdrop_temporal.client.schedules import Overlap, ScheduleRecord, Schedules
from flowdrop_temporal.client.sessions import Sessions
from flowdrop_temporal.client.setup import ClientSetup
from flowdrop_temporal.client.sources import carried_on
from flowdrop_temporal.client.stats import RUNS, Stats, WorkflowStats
from flowdrop_temporal.client.stored_interrupts import StoredInterrupts
from flowdrop_temporal.client.successors import claim
from flowdrop_temporal.client.timers import find_timer
from flowdrop_temporal.client.votes import checked_comment, voter_of
from flowdrop_temporal.client.webhook_triggers import WebhookReply
from flowdrop_temporal.client.webhook_vendors import WebhookRequest
from flowdrop_temporal.core.errors import ConflictError, FlowDropError, NotFoundError
from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.core.labels import as_text
from flowdrop_temporal.core.timer_ids import run_of_timer
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.migration.report import Migration
from flowdrop_temporal.engine.report import published
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow
from flowdrop_temporal.jobs.keys import launch_key
from flowdrop_temporal.protocol.events import Delivery
from flowdrop_temporal.protocol.interrupts import Answer
from flowdrop_temporal.protocol.listing import first_memo, search_attributes
from flowdrop_temporal.protocol.names import (
    MEMO_KEY,
    OWN_QUEUE,
    RUN_WORKFLOW,
    summary,
)
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.settings import Principal
from flowdrop_temporal.telemetry import metrics, traces


class FlowDrop:
    """FlowDrop on a connected Temporal client.

    Nodes and settings are those of the client's `FlowDropPlugin`, or of `plugin`. `workflows`
    are the sub-workflows that a started workflow may name. `public_url` is the base of callback
    addresses, by default `FLOWDROP_PUBLIC_URL`.
    """

    def __init__(
        self,
        client: Client,
        *,
        task_queue: str | None = None,
        workflows: Iterable[Workflow] = (),
        public_url: str | None = None,
        plugin: ClientSetup | None = None,
    ) -> None:
        ours = (each for each in client.config()["plugins"] if isinstance(each, ClientSetup))
        self.client = client
        self.plugin = plugin or next(ours, None) or ClientSetup()
        self.settings = self.plugin.settings
        self.task_queue = task_queue or self.settings.task_queue
        self.public_url = (public_url or self.settings.public_url or "").rstrip("/") or None
        self.workflows = self.plugin.known_workflows | {each.id: each for each in workflows}
        self.index = RunIndex(client)
        self._stats = Stats(self.index)
        self.schedules = Schedules(client, self.index)
        self.stored_interrupts = StoredInterrupts(client)
        self.open_prompts = Inbox(client, self.stored_interrupts)
        self.sessions = Sessions(client, self._memory_queue, self.settings.session_idle)
        self._executions = Executions(client)
        self._interrupts = Interrupts(client)

    # Runs.

    def compile(self, workflow: Workflow, stubs: Mapping[str, dict[str, Json]] = {}) -> Plan:
        """Check a workflow and make its plan, or raise `InvalidWorkflowError`.

        `stubs` replaces nodes, by id, with fixed outputs.
        """
        if not isinstance(workflow, Workflow):
            raise TypeError(
                "Give a Workflow, from load_workflow(path) or parse_workflow(document)."
            )
        if not stubs:
            return self.plugin.plans.of(workflow, self.workflows)
        return compile_workflow(
            workflow, self.plugin.catalogue, workflows=self.workflows, stubs=stubs
        )

    async def start(
        self,
        workflow: Workflow | Plan,
        inputs: Mapping[str, Json] | None = None,
        *,
        id: str | None = None,
        message: str | None = None,
        session: str | None = None,
        by: Principal | str | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> Run:
        """Start a run. The same launch with the same `id` starts nothing, and returns that run.

        With another workflow or other inputs, a used `id` raises `ConflictError`.
        `message` goes to every `chat_input` node.
        `by` is the identity of whoever launches it, who then cannot vote on its approvals.
        With `session`, the run is the next turn of that session. One that another identity began
        raises `NotFoundError`. `runs` finds it by its `labels`, and by those of its workflow.
        """
        plan = workflow if isinstance(workflow, Plan) else self.compile(workflow)
        if any(each.constraints for each in plan.contract.inputs):  # matching a pattern can be slow
            launch = await asyncio.to_thread(self.launch, plan, inputs, message, labels)
        else:
            launch = self.launch(plan, inputs, message, labels)
        launch = dataclasses.replace(launch, session=session)
        return await self._start(launched_by(launch, by), id)

    async def receive_webhook(
        self, workflow: Workflow, body: bytes, headers: Mapping[str, str], *, token: str = ""
    ) -> WebhookReply:
        """Do what `POST /hooks/{id}` does, with a request that your own server has received.

        `body` is the bytes as they came, and `token` the `?token=` of the address.
        Raises `UnauthenticatedError` unless one of the workflow's `triggers` has signed it.
        """
        if not isinstance(body, bytes):
            raise TypeError("Give the body as the bytes that came, since those are what is signed.")
        lowered = {name.lower(): value for name, value in headers.items()}
        request = WebhookRequest(body, lowered, time.time(), token)
        return await webhook_triggers.receive(
            self, workflow, lambda: self.compile(workflow), request
        )

    def launch(
        self,
        plan: Plan,
        inputs: Mapping[str, Json] | None = None,
        message: str | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> Launch:
        """Check the inputs, and make the argument of a run's Temporal workflow."""
        launch = new_launch(plan, inputs or {}, message, self.settings, self.client)
        return dataclasses.replace(labelled(launch, labels), callback_base=self.public_url)

    async def rerun(
        self,
        run_id: str,
        *,
        from_failure: bool = False,
        from_node: str | None = None,
        latest: bool | Workflow | Plan = False,
        id: str | None = None,
        by: Principal | str | None = None,
    ) -> Run:
        """A new run with the plan and the inputs of an earlier one (INT-11).

        `from_failure` keeps the jobs that have finished, and so does `from_node` but for that node
        and all below it. Only one run can carry on another in these ways: a second raises
        `ConflictError`. `latest` is today's workflow, or True for the one among `workflows`.
        With an `id`, a repeat of this call starts nothing. Each run's `relatives` name the other.
        """
        id, launch = await self.check_rerun(
            run_id, from_failure=from_failure, from_node=from_node, latest=latest, id=id
        )
        source, launch = await self._executions.find(run_id), launched_by(launch, by)
        if not launch.source:
            await link_rerun(self.client, source, id, self.task_queue)
            return await self._start(launch, id)
        if launch.session is not None:  # a claim is for good, so any refusal has to come first
            await self.sessions.admit(launch)
        if (holder := await claim(self.client, source, id, self.task_queue)) != id:
            raise carried_on(run_id, holder)
        return await self._start(launch, id)

    async def check_rerun(
        self,
        run_id: str,
        *,
        from_failure: bool = False,
        from_node: str | None = None,
        latest: bool | Workflow | Plan = False,
        id: str | None = None,
    ) -> tuple[str, Launch]:
        """Raise what `rerun` would, or return the id and the launch of its run. Starts nothing."""
        source = await self._executions.find(run_id)
        launch = relaunch(run_id, await self._executions.launch(source), self.public_url)
        if latest is True and not (latest := self.workflows.get(launch.plan.workflow_id, False)):
            raise NotFoundError(f"There is no workflow {launch.plan.workflow_id!r} in `workflows`.")
        if not isinstance(latest, bool):
            plan = latest if isinstance(latest, Plan) else self.compile(latest)
            launch = await asyncio.to_thread(carrying.with_plan, launch, plan)
        if from_failure or from_node is not None:
            launch = carrying.with_source(launch, source, from_node)
        new = checked_id(id, launch.plan)
        if id is not None and await self._is_started(new, launch):
            return new, launch
        if launch.source:
            new = await carrying.successor_id(self._executions, source, new, id is not None)
            launch = await carrying.checked(self._executions, source, launch, new)
        packed(launch)
        return new, launch

    async def _is_started(self, id: str, launch: Launch) -> bool:
        """Whether this very launch has the id. Raises `ConflictError` if anything else has."""
        try:
            with rpc.translated():
                await rpc.handle(self.client, id).describe(rpc_timeout=rpc.TIMEOUT)
        except NotFoundError:
            return False
        await self._refuse_another(id, launch)
        return True

    async def _refuse_another(self, id: str, launch: Launch) -> None:
        """Raise `ConflictError` unless the workflow that has this id is a run of this launch."""
        try:
            refuse_another_launch(id, await self.run(id).launch(), launch)
        except NotFoundError:
            message = f"The id {id!r} belongs to a Temporal workflow of another kind."
            raise ConflictError(message, code="ID_TAKEN") from None

    async def migrate(
        self,
        run_id: str,
        workflow: Workflow | Plan,
        *,
        dry_run: bool = False,
        wait: float | None = None,
        reason: str | None = None,
        by: str | None = None,
    ) -> Migration:
        """Move an open run to this version of its workflow, between jobs.

        If it cannot move, this raises `ConflictError` with the code `CANNOT_MIGRATE`, and changes
        nothing. Jobs in flight are waited for `wait` seconds, by default 10, and then the status is
        `pending`. To move many runs, `compile` once.
        """
        plan = workflow if isinstance(workflow, Plan) else self.compile(workflow)
        mover = Mover(self._executions, run_id, plan)
        return await mover.migrate(
            dry_run=dry_run, wait=wait, reason=reason, by=by, public_url=self.public_url
        )

    async def _start(self, launch: Launch, id: str | None) -> Run:
        plan = launch.plan
        id = checked_id(id, plan)
        key = launch_key(self.client.namespace, id, *identity_of(launch).values())
        is_turn, home = launch.session is not None, self._memory_queue()
        memory_queue = None if home == self.task_queue else home
        lines = await limits_queue(self.client, plan, self.task_queue, home)
        launch = dataclasses.replace(
            launch, key=key, is_turn=is_turn, memory_queue=memory_queue, limits_queue=lines
        )
        is_eager = self.plugin.eager_start.is_safe(self.client, self.task_queue)

        async def start(launch: Launch) -> rpc.Handle:
            return await self.client.start_workflow(
                RUN_WORKFLOW,
                packed(launch),
                id=id,
                task_queue=self.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                memo={MEMO_KEY: pack(first_memo(launch))},
                search_attributes=search_attributes(launch),
                static_summary=summary(plan.name),
                request_eager_start=is_eager,
                rpc_timeout=rpc.TIMEOUT,
            )

        with traces.run_span(plan, id, launch.labels):
            if is_turn:
                packed(launch)  # a turn that is too large is refused before it makes a session
                await self.sessions.admit(launch)
            try:
                with rpc.translated():
                    handle = await self.index.starting(launch, start)
            except WorkflowAlreadyStartedError:
                await self._refuse_another(id, launch)
            else:
                if is_turn and (run_key := handle.first_execution_run_id):
                    await self.sessions.join(launch, RunId(id), run_key)
            # Also for a repeat, as the first caller may have died before this.
            await book(self.client, id, launch, self.task_queue)
        return Run(self._executions, id, is_known=True)

    def _memory_queue(self) -> str:
        """A command's own task queue ends with it, so it has the configured one's memory."""
        is_passing = self.task_queue.startswith(OWN_QUEUE)
        return self.settings.task_queue if is_passing else self.task_queue

    def run(self, id: str) -> Run:
        return Run(self._executions, id)

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        status: RunStatus | None = None,
        only_open: bool = False,
        held: bool = False,
        parent: str | None = None,
        labels: Mapping[str, Json] | None = None,
        version: str | None = None,
        started_after: datetime | None = None,
        started_before: datetime | None = None,
        search: str | None = None,
        max_searched: int | None = None,
    ) -> RunList:
        """List runs for `async for`, open ones first and then the newest.

        `held` keeps those with a job that waits for `retry`. `parent` keeps those that a run or a
        map has started. `search` is a part of an id or of a label, in any case. Where Temporal
        cannot do the search, the list reads up to `max_searched` runs, and then `is_cut_short`.
        Temporal's visibility is the source, and it may lag by a moment.
        """
        which = RunFilter(
            workflow_id=workflow_id,
            status=status,
            only_open=only_open,
            held=held,
            parent=parent,
            labels=[(name, as_text(value)) for name, value in (labels or {}).items()],
            version=version,
            started_after=started_after,
            started_before=started_before,
            search=search,
        )
        return RunList(self.index, which, max_searched)

    async def finished(
        self,
        cursor: str | None = None,
        *,
        workflow_id: str | None = None,
        labels: Mapping[str, Json] | None = None,
        limit: int = PAGE_RUNS,
    ) -> FinishedPage:
        """The runs that have ended since the `cursor` of the last page, or else the latest."""
        pairs = [(name, as_text(value)) for name, value in (labels or {}).items()]
        return await Poll(self.index, RunFilter(workflow_id, labels=pairs)).page(cursor, limit)

    async def count_runs(self) -> int:
        """How many `runs` would list, with no filter."""
        [query] = await RunFilter().queries(self.index)
        with rpc.translated():
            return (await self.client.count_workflows(str(query), rpc_timeout=rpc.TIMEOUT)).count

    async def limits(
        self,
        workflow_id: str | None = None,
        *,
        value: Json = None,
        only: Callable[[str], bool] = lambda _: True,
    ) -> list[LimitRecord]:
        """The 100 concurrency keys for which the most runs wait, with the holders of each.

        `value` keeps one value of the key. `only` tests the id of each workflow.
        """
        return await Limits(self.client).all(workflow_id, value, only)

    async def limit_of(self, run_id: str) -> LimitRecord | None:
        """The key whose place this run holds or waits for. None if it has none, or has ended."""
        return await Limits(self.client).of_run(run_id)

    async def schedule(
        self,
        workflow: Workflow | Plan,
        inputs: Mapping[str, Json] | None = None,
        *,
        cron: str,
        id: str | None = None,
        message: str | None = None,
        time_zone: str | None = None,
        overlap: Overlap = "skip",
        jitter: float = 0,
        by: str | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> ScheduleRecord:
        """Create a schedule, or replace the one with this `id`, by default the workflow's.

        It carries the workflow as it is now. `jitter` is the longest delay, in seconds.
        `time_zone` is by default the one that `cron` names with `CRON_TZ=`, or else UTC.
        `by` counts as the launcher of each of its runs, and each has the `labels`.
        """
        plan = workflow if isinstance(workflow, Plan) else self.compile(workflow)
        return await self.schedules.put(
            id or plan.workflow_id,
            launched_by(self.launch(plan, inputs, message, labels), by),
            self.task_queue,
            cron=cron,
            time_zone=time_zone,
            overlap=overlap,
            jitter=jitter,
        )

    async def check_health(self) -> None:
        """Raises `UnavailableError` if Temporal is down, and `SettingsError` if it refuses us."""
        request = DescribeNamespaceRequest(namespace=self.client.namespace)
        with rpc.translated():
            await self.client.workflow_service.describe_namespace(
                request, timeout=rpc.WORKER_PATIENCE
            )

    # Upkeep.

    async def erase(
        self, id: str, *, dry_run: bool = False, drop_webhooks: bool = False
    ) -> Erasure:
        """Erase a run that has ended, with all that it started and the blobs that only they use.

        Raises `ConflictError` while the run or one that it started is open and, without
        `drop_webhooks`, while its webhooks are being delivered. A broken call can be repeated.
        """
        return await erase_run(
            self._executions, self.index, id, drop_webhooks=drop_webhooks, dry_run=dry_run
        )

    async def erase_session(
        self,
        name: str,
        *,
        dry_run: bool = False,
        drop_webhooks: bool = False,
        only: Callable[[str], bool] = lambda _: True,
    ) -> Erasure:
        """Erase anybody's session, with its memory, its transcript and the runs of its turns.

        It is refused unless `only` holds for the workflow id of every turn.
        """
        return await erase_session(
            self.sessions,
            self._executions,
            self.index,
            name,
            drop_webhooks=drop_webhooks,
            dry_run=dry_run,
            only=only,
        )

    async def gc(self, *, min_age: float = MIN_AGE, dry_run: bool = False) -> Collection:
        """Delete the blobs that nothing names, and that were stored over `min_age` seconds ago."""
        return await collect(self.client, min_age=min_age, dry_run=dry_run)

    async def stats(self, workflow_id: str, *, runs: int = RUNS) -> WorkflowStats:
        """Each node's jobs, failures and seconds, over the latest `runs` that have ended."""
        return await self._stats.of(workflow_id, runs)

    # Interrupts, in the form of INT-22.

    async def inbox(
        self,
        limit: int | None = None,
        *,
        by: Principal | str | None = None,
        groups: Iterable[str] = (),
    ) -> list[dict[str, Json]]:
        """The prompts that wait for a person, oldest first: all, or the newest `limit`.

        With `by`, only those of them that this person may still answer.
        """
        found, voter = await self.open_prompts.prompts(limit), voter_of(by, groups)
        return [dict(k.published()) for k in found if not (by and k.refusal(time.time(), voter))]

    async def interrupt(self, id: str) -> dict[str, Json]:
        """Read one interrupt, which may be a prompt, a call-and-wait or a timer."""
        if run_id := run_of_timer(id):
            return await find_timer(self._executions, run_id, id)
        return dict((await self.stored_interrupts.load(id)).published())

    async def pending_interrupt(self, run_id: str) -> dict[str, Json] | None:
        """The interrupt that the run is paused for, if there is one. Needs no worker."""
        execution = await self._executions.find(run_id)
        if execution.summary.is_over or not (interrupt := execution.memo.waits_on):
            return None
        if interrupt.waiting.answered_by != "person":
            return dict(published(interrupt, RunId(run_id), execution.memo.workflow_id))
        return await self.interrupt(interrupt.id)

    async def answer(
        self,
        id: str,
        value: Json,
        *,
        by: Principal | str | None = None,
        groups: Iterable[str] = (),
        comment: str | None = None,
        via: str = "python",
    ) -> bool:
        """Answer a prompt, or vote on an approval. A wrong answer raises `InputError`.

        Returns True if the answer counts, and False if it is stored but no worker has confirmed it
        yet. Raises `ConflictError` if it is too late or a repeat, and `NotAskedError` if it is not
        this person's to give. `by` and `groups` are taken on trust, so `via` records their source.
        """
        voter, comment = voter_of(by, groups), checked_comment(comment)
        return await self._interrupts.answer(InterruptId(id), value, voter, str(via), comment)

    async def callback(self, id: str, value: Json, *, by: str | None = None) -> bool:
        """Answer a call-and-wait, as its remote (INT-19). Otherwise like `answer`."""
        try:
            return await self._interrupts.callback(InterruptId(id), value, by)
        except FlowDropError as error:
            metrics.refused_callbacks.add(1, {"code": error.code})
            raise

    async def cancel_interrupt(
        self, id: str, reason: str | None = None, *, by: str | None = None
    ) -> SignalReceipt:
        """Cancel a pending interrupt, and with it its run, which cannot go on without it."""
        if (interrupt := await self.interrupt(id))["status"] != "pending":
            message = f"The interrupt is already {interrupt['status']}."
            raise ConflictError(message, code="INTERRUPT_NOT_PENDING")
        return await self.run(interrupt["pipelineId"]).cancel(reason, by=by)

    async def extend(self, id: str, until: datetime) -> bool:
        """Postpone a pending interrupt's deadline. False if no worker has confirmed that yet."""
        return await self._interrupts.extend(InterruptId(id), until.timestamp())

    async def deliver(
        self,
        key: str,
        value: Json,
        *,
        id: str | int | None = None,
        by: str | None = None,
        workflows: Sequence[str] | None = None,
    ) -> None:
        """Give an event to the job that waits for `key`, or keep it for `FLOWDROP_EVENT_TTL`.

        With the vendor's own `id` for the event, a repeat within that time is dropped.
        With `workflows`, a list of ids or patterns, only a run of one of those takes it.
        Raises `UnavailableError` if the key has too many events already.
        """
        now, has_own_id = time.time(), id not in (None, "")
        answer = Answer(str(id if has_own_id else uuid.uuid4()), now, value, by)
        patterns = [workflows] if isinstance(workflows, str) else workflows
        delivery = Delivery(
            answer, now + self.settings.event_ttl, None if patterns is None else list(patterns)
        )
        await self._interrupts.deliver(key, delivery, self.task_queue, has_own_id=has_own_id)
