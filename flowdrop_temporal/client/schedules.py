"""Cron triggers, as Temporal Schedules (TRIG, CRON)."""

import asyncio
import dataclasses
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo, available_timezones

from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.calendars import spec_of
from flowdrop_temporal.client.cron import CronError, parse, split
from flowdrop_temporal.client.launches import packed
from flowdrop_temporal.client.run_index import RunIndex
from flowdrop_temporal.core.errors import InputError, NotFoundError
from flowdrop_temporal.engine.report import iso
from flowdrop_temporal.protocol.listing import first_memo, search_attributes
from flowdrop_temporal.protocol.names import MEMO_KEY, RUN_WORKFLOW, summary
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.telemetry.traces import without_span

Overlap: TypeAlias = Literal["skip", "buffer", "cancel", "terminate", "allow"]

_POLICIES: dict[Overlap, temporal.ScheduleOverlapPolicy] = {
    "skip": temporal.ScheduleOverlapPolicy.SKIP,
    "buffer": temporal.ScheduleOverlapPolicy.BUFFER_ONE,
    "cancel": temporal.ScheduleOverlapPolicy.CANCEL_OTHER,
    "terminate": temporal.ScheduleOverlapPolicy.CANCEL_OTHER,  # no job is ever cut off (INT-5)
    "allow": temporal.ScheduleOverlapPolicy.ALLOW_ALL,
}


@dataclass(frozen=True)
class ScheduleRecord:
    """A schedule, with its times in ISO 8601.

    `recent_runs` has the ids of the last ten runs, newest first (TRIG-3).
    """

    id: str
    description: str
    paused: bool
    next_run: str | None
    run_count: int
    skipped_count: int
    recent_runs: list[str]
    next_runs: list[str] = dataclasses.field(default_factory=list)
    """The next three times, of which `next_run` is the first."""


class Schedules:
    """Manages the schedules that start FlowDrop runs, and ignores the team's other schedules."""

    def __init__(self, client: temporal.Client, index: RunIndex) -> None:
        self._client, self._index = client, index

    async def put(
        self,
        id: str,
        launch: Launch,
        task_queue: str,
        *,
        cron: str,
        time_zone: str | None,
        overlap: Overlap,
        jitter: float,
    ) -> ScheduleRecord:
        if not rpc.is_valid_id(id) or len(id) > 200:
            raise InputError("A schedule's id is up to 200 printable characters with no '/'.")
        if overlap not in _POLICIES:
            raise InputError(f"The overlap policy is one of {', '.join(_POLICIES)}.")
        try:
            zone, expression = _zone_and_expression(cron, time_zone)
            spec = await asyncio.to_thread(_spec, expression, zone)
        except CronError as error:
            raise InputError(f"{cron[:100]!r} cannot be scheduled. {error}") from None
        spec.jitter = timedelta(seconds=jitter) if jitter > 0 else None
        plan = launch.plan

        async def store(launch: Launch) -> None:
            with without_span():  # each run has a trace of its own
                argument = packed(launch)
            action = temporal.ScheduleActionStartWorkflow(
                RUN_WORKFLOW,
                argument,
                id=id,
                task_queue=task_queue,
                memo={MEMO_KEY: pack(first_memo(launch))},
                typed_search_attributes=search_attributes(launch),
                static_summary=summary(plan.name),
                static_details=f"{plan.workflow_id} at `{cron}` {zone}, overlap: {overlap}",
            )
            policy = temporal.SchedulePolicy(overlap=_POLICIES[overlap])
            await self._create_or_replace(id, temporal.Schedule(action, spec, policy))

        with rpc.translated():
            try:
                await self._index.starting(launch, store)
            except RPCError as error:
                if error.status == RPCStatusCode.INVALID_ARGUMENT:
                    raise InputError(f"{cron!r} cannot be scheduled. {error.message}") from None
                raise
        return await self.get(id)

    async def get(self, id: str) -> ScheduleRecord:
        described = await self._describe(id)
        info, action = described.info, described.raw_description.schedule.action.start_workflow
        details = [action.user_metadata.details] if action.user_metadata.HasField("details") else []
        started = (each.action for each in reversed(info.recent_actions))
        next_runs = [str(iso(each.timestamp())) for each in info.next_action_times[:3]]
        return ScheduleRecord(
            id,
            "".join(await rpc.through_codec(self._client, action.workflow_id, details, str)),
            described.schedule.state.paused,
            next_runs[0] if next_runs else None,
            info.num_actions,
            info.num_actions_skipped_overlap,
            [getattr(each, "workflow_id", "") for each in started],
            next_runs,
        )

    async def all(self) -> list[ScheduleRecord]:
        """List the schedules from Temporal's visibility, which may lag by a moment."""
        with rpc.translated():
            listed = [each async for each in await self._client.list_schedules()]
        ours = (
            each.id
            for each in listed
            if getattr(each.schedule and each.schedule.action, "workflow", "") == RUN_WORKFLOW
        )
        found = []
        for id in sorted(ours):
            with suppress(NotFoundError), rpc.unless_undecodable():  # it may have just been deleted
                found.append(await self.get(id))
        return found

    async def act(self, id: str, action: Literal["pause", "unpause", "trigger", "delete"]) -> None:
        await self._describe(id)
        with rpc.translated(_missing(id)):
            await getattr(self._client.get_schedule_handle(id), action)()

    async def _create_or_replace(self, id: str, schedule: temporal.Schedule) -> None:
        try:
            await self._client.create_schedule(id, schedule)
        except temporal.ScheduleAlreadyRunningError:
            try:
                state = (await self._describe(id)).schedule.state
            except NotFoundError:
                raise InputError(f"The id {id!r} belongs to a schedule of another kind.") from None
            update = temporal.ScheduleUpdate(dataclasses.replace(schedule, state=state))
            await self._client.get_schedule_handle(id).update(lambda _: update)

    async def _describe(self, id: str) -> temporal.ScheduleDescription:
        with rpc.translated(_missing(id)):
            described = await self._client.get_schedule_handle(id).describe()
        if getattr(described.schedule.action, "workflow", None) != RUN_WORKFLOW:
            raise NotFoundError(_missing(id))
        return described


def _zone_and_expression(cron: str, given: str | None) -> tuple[str, str]:
    named, expression = split(cron)
    if named and given and named != given:
        raise CronError(f"It names the time zone {named!r}, but the schedule's is {given!r}.")
    zone = given if given is not None else named or "UTC"
    if zone not in available_timezones():
        raise InputError(f"{zone!r} is not a time zone, such as Europe/Berlin.")
    return zone, expression


def _spec(expression: str, zone: str) -> temporal.ScheduleSpec:
    if not expression:  # CRON-1
        return temporal.ScheduleSpec(time_zone_name=zone)
    if not expression.startswith("@every "):
        return spec_of(parse(expression), ZoneInfo(zone), datetime.now(UTC).date())
    if re.search(r"[^\d]s|\.\d*s|#", expression):  # Temporal would drop the rest
        raise CronError("An interval is in whole seconds, such as `@every 1h30m` or `@every 45s`.")
    return temporal.ScheduleSpec(cron_expressions=[expression], time_zone_name=zone)


def _missing(id: str) -> str:
    return f"There is no schedule {id!r}."
