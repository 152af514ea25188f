"""Makes a worker safe for FlowDrop's workflows, whatever else it hosts.

Workflow tasks share one GIL, and the SDK's deadlock detector gives each 2 s by the clock. So a
worker that replays a hundred large runs at once fails them all, and the team's workflows with them.
Options that the team has set are kept, as are the defaults that their workflows rely on.
"""

import asyncio
import dataclasses
import inspect
import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, cast

from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    Worker,
    WorkerConfig,
    WorkerTuner,
    WorkflowInstance,
    WorkflowInstanceDetails,
    WorkflowRunner,
)

from flowdrop_temporal.protocol.lists import LEND_TABLE
from flowdrop_temporal.worker.list_tables import lend
from flowdrop_temporal.worker.query_guard import QueryGuard
from flowdrop_temporal.workflows.run.local_activities import HAS_NO_CACHE

TASKS_AT_ONCE = 10
CACHED_RUNS = 200
"""Kept low, as a full garbage collection walks each cached run on the deadlock detector's time."""

_SDK_SLOTS, _SDK_POLLERS = 100, 5
_SDK_CACHE = inspect.signature(Worker).parameters["max_cached_workflows"].default


def make_safe(config: WorkerConfig, our_types: Collection[str], *, is_shared: bool) -> None:
    """Set the worker's options. `is_shared` says that it also hosts the team's own workflows."""
    has_no_cache = config["max_cached_workflows"] == 0
    runner = _Runner(config["unsandboxed_workflow_runner"], our_types, has_no_cache)
    config["unsandboxed_workflow_runner"] = runner
    if not (config["tuner"] or config["max_concurrent_workflow_tasks"]):
        if is_shared:
            config["tuner"] = _tuner(config, _WorkflowSlots(our_types))
        else:
            config["max_concurrent_workflow_tasks"] = TASKS_AT_ONCE
    if not is_shared:
        config["workflow_failure_exception_types"] = []
        # `is` tells the SDK's default from an equal number that the team has set.
        if config["max_cached_workflows"] is _SDK_CACHE:
            config["max_cached_workflows"] = CACHED_RUNS


@dataclass(frozen=True)
class _Runner(WorkflowRunner):
    """Adds our safeguards to FlowDrop's workflows, and leaves the team's to `runner`."""

    runner: WorkflowRunner
    our_types: Collection[str]
    has_no_cache: bool

    def prepare_workflow(self, defn: Any) -> None:
        self.runner.prepare_workflow(defn)

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        if det.info.workflow_type not in self.our_types:
            return self.runner.create_instance(det)
        det = dataclasses.replace(
            det,
            # An exception in our workflows must fail only the task, so that a newer or a repaired
            # worker can carry the run on.
            worker_level_failure_exception_types=(),
            extern_functions={
                **det.extern_functions,
                HAS_NO_CACHE: lambda: self.has_no_cache,
                LEND_TABLE: lend,
            },
        )
        return cast(WorkflowInstance, QueryGuard(self.runner.create_instance(det)))


def _tuner(config: WorkerConfig, workflow_slots: CustomSlotSupplier) -> WorkerTuner:
    """A tuner that also holds the team's limits, since the SDK refuses limits beside a tuner."""
    limits = [
        config["max_concurrent_activities"],
        config["max_concurrent_local_activities"],
        config["max_concurrent_nexus_tasks"],
    ]
    config["max_concurrent_activities"] = config["max_concurrent_local_activities"] = None
    config["max_concurrent_nexus_tasks"] = None
    activities, local, nexus = (FixedSizeSlotSupplier(each or _SDK_SLOTS) for each in limits)
    tuner = WorkerTuner.create_composite(
        workflow_supplier=workflow_slots,
        activity_supplier=activities,
        local_activity_supplier=local,
        nexus_supplier=nexus,
    )
    # Report only the limits that the team set. Otherwise the SDK would warn that their executor is
    # too small for the default that we filled in.
    vars(tuner).update(
        _get_activities_max=lambda: limits[0], _get_nexus_tasks_max=lambda: limits[2]
    )
    return tuner


class _WorkflowSlots(CustomSlotSupplier):
    """Gives out the SDK's usual number of slots, but none while many of our tasks are running.

    A slot is taken before its task's type is known, so each poller may still bring one more.
    The SDK calls the plain methods from threads of its own.
    """

    def __init__(self, our_types: Collection[str]) -> None:
        self._our_types = our_types
        self._lock = threading.Lock()
        self._taken, self._ours = 0, 0
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        self._waiting[released := asyncio.Event()] = asyncio.get_running_loop()
        try:
            while not (permit := self.try_reserve_slot(ctx)):
                await released.wait()
                released.clear()
        finally:
            del self._waiting[released]
        return permit

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        with self._lock:
            if self._taken >= _SDK_SLOTS or self._ours > TASKS_AT_ONCE - _SDK_POLLERS:
                return None
            self._taken += 1
        return SlotPermit()

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        with self._lock:
            self._ours += self._is_ours(ctx.slot_info)

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        with self._lock:
            self._taken -= 1
            self._ours -= self._is_ours(ctx.slot_info)
        for released, loop in self._waiting.copy().items():
            loop.call_soon_threadsafe(released.set)

    def _is_ours(self, slot: object) -> bool:
        return getattr(slot, "workflow_type", None) in self._our_types
