"""A job starts a sub-workflow or a `map`, or collects the result of an earlier one."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.values import Json, LaunchInputs
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.children import Child, ChildReport
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.usage import without_usage
from flowdrop_temporal.jobs.waits.base import (
    ChildAction,
    Masker,
    OpenWait,
    Shown,
    Wait,
)

_OUR_CHILD_ID = re.compile(r"-[0-9a-f]{20}-[0-9]+$")


@dataclass(frozen=True, kw_only=True)
class SubWorkflowWait(Wait):
    """A wait for a sub-workflow, in one of the four modes that `Child` describes.

    The verdict's value has the fields of a `ChildReport`.
    """

    type: Literal["workflow"] = "workflow"
    child: Child

    has_child = True
    is_answered_with_markers = True

    async def open(self, wait: OpenWait) -> None:
        child = self.child
        if child.mode == "collect":
            self._collect(wait)
        else:
            if child.mode == "track":
                wait.track(child.run_id)
            report = await wait.start_child(child)
            if report.status != "running":
                wait.reported(report)
            if child.mode != "await":
                wait.decide("resolved", without_usage(report))
        await super().open(wait)

    def _collect(self, wait: OpenWait) -> None:
        run_id = self.child.run_id
        if run_id not in wait.tracked:
            wait.decide("resolved", without_usage(ChildReport(run_id, "unknown")))
        elif wait.tracked[run_id] or wait.expires_at is None:
            report = wait.tracked[run_id] or ChildReport(run_id, "running")
            wait.decide("resolved", without_usage(report))

    async def watch(self, wait: OpenWait) -> None:
        if self.child.mode == "await":
            await self._follow(wait)
            return
        await super().watch(wait)
        if self.child.mode == "track":
            await wait.stop_with_run(self.child.run_id)

    async def _follow(self, wait: OpenWait) -> None:
        """Pass cancel, pause and resume on to the child, until it reports its end."""
        deadline = wait.expires_at

        def wanted() -> ChildAction:
            if wait.is_run_ending or (deadline is not None and wait.now() >= deadline):
                return "cancel"
            return "pause" if wait.is_run_paused else "resume"

        while not wait.verdict:
            if wanted() != wait.passed_on and not await wait.pass_on(wanted(), self.child.run_id):
                self.lost(wait)
            await wait.until(
                lambda: wanted() != wait.passed_on,
                deadline=None if wait.passed_on == "cancel" else deadline,
            )

    def lost(self, wait: OpenWait) -> None:
        wait.reported(ChildReport(self.child.run_id, "failed", error="it was terminated"))

    def awaits(self, run_id: RunId) -> bool:
        return self.child.run_id == run_id and self.child.mode in ("await", "collect")

    def shown(self) -> Shown:
        return Shown(child_run_id=self.child.run_id)

    def announced(self) -> dict[str, Json]:
        started = {} if self.child.mode == "collect" else {"child_run_id": self.child.run_id}
        return started | super().announced()

    def bare(self) -> Self:
        child = Child(self.child.mode, self.child.run_id)
        return type(self)(id=self.id, expires_in=self.expires_in, child=child)

    def masked(self, secrets: Masker, node: PlanNode) -> Self | Failed:
        """Mask the child's inputs. Their declared names come from its file, so those stay."""
        child, names = self.child, {each.name for each in node.child.inputs} if node.child else ()

        def masked(inputs: LaunchInputs) -> LaunchInputs:
            return {
                k if k in names else secrets.mask(k): secrets.mask(v) for k, v in inputs.items()
            }

        items = child.fan and replace(
            child.fan, launches=[(masked(a), secrets.mask(b)) for a, b in child.fan.launches]
        )
        # A job that collects may have been given any text as the id.
        run_id = child.run_id if _OUR_CHILD_ID.search(child.run_id) else secrets.scrub(child.run_id)
        inputs, message = masked(child.inputs), secrets.mask(child.message)
        return replace(self, child=Child(child.mode, run_id, inputs, message, items))

    def made_by_node(self) -> list[Json]:
        child = self.child
        launches = child.fan.launches if child.fan else [(child.inputs, child.message)]
        return [[inputs, message] for inputs, message in launches]
