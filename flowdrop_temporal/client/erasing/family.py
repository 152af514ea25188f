"""Finds the workflows that hold a run's data, or a session's."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile

from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.erasing import histories
from flowdrop_temporal.client.erasing.histories import Contact, Reading
from flowdrop_temporal.client.erasing.mentions import digests_in
from flowdrop_temporal.client.erasing.store import is_missing
from flowdrop_temporal.client.executions import Execution, Executions
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.jobs.waits.team_workflow import BRIDGE_WORKFLOW
from flowdrop_temporal.protocol import names
from flowdrop_temporal.protocol.events import Delivery, parcel_name

RUNS = (names.RUN_WORKFLOW, names.MAP_WORKFLOW)

_SHARED = (
    names.MAILBOX_WORKFLOW,
    names.INLINE_MAILBOX_WORKFLOW,
    names.LINE_WORKFLOW,
    names.GUARD_WORKFLOW,
)
"""A run may start one of these, but it serves other runs too. A guard frees a place for them."""


@dataclass(frozen=True)
class Kept:
    """Something that is not erased, although it may hold some of the same data."""

    id: str
    why: str


@dataclass
class Member:
    """A workflow to erase. One that is gone already has no readings, but may have left blobs."""

    id: str
    type: str
    depth: int = 0
    readings: list[Reading] = field(default_factory=list)
    is_whole: bool = True  # no execution with this id is to stay, so all its blobs go too
    is_named_in_data: bool = False  # it cannot be found again once the blobs are gone

    @property
    def is_open(self) -> bool:
        return any(not each.closing for each in self.readings)

    @property
    def references(self) -> list[Payload]:
        return [reference for each in self.readings for reference in each.references]

    @property
    def named(self) -> set[str]:
        """The digests of the blobs that its histories name."""
        return digests_in(*(each.data for each in self.references))


class _RunUpTo(Run):
    """A run as it stood at the end of one of its executions."""

    def __init__(self, client: Client, id: str, execution: str) -> None:
        super().__init__(Executions(client), id)
        self._execution = execution

    async def _current(self) -> Execution:
        return await self._executions.find(self.id, self._execution)


class Family:
    """The workflows that are erased together."""

    def __init__(self, client: Client) -> None:
        self.members: dict[str, Member] = {}
        self.kept: dict[Kept, None] = {}
        self._client = client

    async def add_run(self, run: WorkflowExecutionDescription) -> Member:
        """Add a run and all that it has started, a generation at a time."""
        readings = await histories.executions_of(self._client, run, also_unlinked=True)
        root = self.members[run.id] = Member(run.id, run.workflow_type, 0, readings)
        generation = [root]
        while generation:
            below = await histories.for_each(generation, self._below)
            fresh = {k.id: (k, up) for each in below for k, up in each if k.id not in self.members}
            found = await histories.for_each(fresh.values(), lambda each: self._add(*each))
            generation = [each for each in found if each and each.readings]
        return root

    async def add_ledgers(
        self, session_id: str, key_ids: list[str], *, only_closed: bool = False
    ) -> None:
        """Add the workflows of a session and of its keys.

        A later session of the same name has the same id. `only_closed` leaves such a one alone.
        """

        async def add(id: str) -> None:
            is_key = id != session_id
            type = names.MEMORY_WORKFLOW if is_key else names.SESSION_WORKFLOW
            member = self.members[id] = Member(id, type, 1 + is_key, [], is_key, is_key)
            if found := await histories.described(self._client, id):
                every = await histories.executions_of(self._client, found, also_unlinked=True)
                member.readings = [k for k in every if k.closing or is_key or not only_closed]

        await histories.for_each([session_id, *key_ids], add)

    async def has_its_blobs(self, member: Member) -> bool:
        """False if an interrupted erase, or a rule of the store, has removed one."""
        try:
            for reference in {each.data: each for each in member.references}.values():
                await self._decoded(member.id, reference)
        except Exception as error:
            if not is_missing(error):
                raise
            return False
        return True

    async def _add(self, member: Member, parent: Member) -> Member | None:
        if found := await histories.described(self._client, member.id):
            # A run's id may have been used again since. The ids of the others cannot.
            is_anothers = found.workflow_type in RUNS and found.parent_id != parent.id
            if is_anothers or found.workflow_type not in (member.type, histories.COVER):
                return None
            if found.workflow_type == names.GUARD_WORKFLOW and not found.close_time:
                return None  # it holds no data, and has yet to tell a line that a place is free
            member.readings = await histories.executions_of(self._client, found)
        self.members[member.id] = member
        return member

    async def _below(self, member: Member) -> list[tuple[Member, Member]]:
        children = {id: type for each in member.readings for id, type in each.children.items()}
        if member.type == BRIDGE_WORKFLOW:
            self.kept |= {Kept(id, "It is a workflow of your own."): None for id in children}
            return []
        if member.type in RUNS and not _has_every_execution(member):
            listed = await histories.listed_by(self._client, "ParentWorkflowId", member.id)
            children |= {k.id: k.workflow_type for k in listed if k.parent_id == member.id}
        in_data: dict[str, str] = {}
        if member.type == names.RUN_WORKFLOW and member.readings:
            prefix = f"{names.RERUN_LINK_PREFIX}{member.readings[-1].first}-"
            links = await histories.listed(self._client, f"WorkflowId STARTS_WITH '{prefix}'")
            children |= {each.id: each.workflow_type for each in links}
            in_data = await self._interrupts(member)
        for contact in (each for k in member.readings for each in k.from_mailboxes):
            await self._add_event(member, contact)
        return [
            (Member(id, type, member.depth + 1, is_named_in_data=id not in children), member)
            for id, type in (in_data | children).items()
            if type not in _SHARED
        ]

    async def _interrupts(self, run: Member) -> dict[str, str]:
        """A run's interrupts, from its records, as a history may be past retention."""
        is_plain = all(k.closing == "completed" and not k.has_activities for k in run.readings)
        if is_plain or run.is_open or not await self.has_its_blobs(run):
            return {}
        ids = set()
        # A reset leaves more than one last execution, each with records of its own.
        for last in (each for each in run.readings if each.closing != "continued"):
            with suppress(NotFoundError):  # an earlier erase has just taken effect
                found = await _RunUpTo(self._client, run.id, last.execution).interrupts()
                ids |= {names.INTERRUPT_PREFIX + each["id"] for each in found}
        there = await histories.for_each(ids, lambda id: histories.described(self._client, id))
        types = (*names.INTERRUPT_WORKFLOWS, histories.COVER)
        # A record may be one that the run has kept from a run that it carries on.
        ours = (each for each in there if each and each.parent_id in (None, run.id))
        return {each.id: each.workflow_type for each in ours if each.workflow_type in types}

    async def _add_event(self, waiter: Member, contact: Contact) -> None:
        """Add the mailbox's execution that served a waiter, and the parcel of the waiter's event.

        Nothing reads a mailbox's execution once it has closed, so others lose nothing by it.
        """
        mailbox = await histories.read(self._client, contact.workflow_id, contact.execution)
        depth, parcel = waiter.depth + 1, None
        if mailbox and mailbox.closing:
            member = Member(contact.workflow_id, mailbox.type, depth, is_whole=False)
            member = self.members.setdefault(member.id, member)
            if all(each.execution != mailbox.execution for each in member.readings):
                member.readings.append(mailbox)
        if contact.name != "receive" or not contact.payload:
            return
        if mailbox:
            after = dropwhile(lambda each: each != Contact("receive", waiter.id), mailbox.sent)
            ids = (each.workflow_id for each in after)
            parcel = next((id for id in ids if id.startswith(names.PARCEL_PREFIX)), None)
            if not mailbox.closing:
                why = "This mailbox passed an event on to the run, and still serves others."
                self.kept[Kept(contact.workflow_id, why)] = None
        if not parcel and await self.has_its_blobs(waiter):
            event = rpc.decoded(await self._decoded(waiter.id, contact.payload), Delivery)
            parcel = names.PARCEL_PREFIX + parcel_name(contact.workflow_id, event.answer.id)
        if parcel and (found := await histories.described(self._client, parcel)):
            every = await histories.executions_of(self._client, found, also_unlinked=True)
            # A later event with the same id is somebody else's.
            ours = [each for each in every if each.started <= contact.at]
            self.members[parcel] = Member(
                parcel, names.PARCEL_WORKFLOW, depth + 1, ours, ours == every, True
            )

    async def _decoded(self, workflow_id: str, payload: Payload) -> RawValue:
        [raw] = await rpc.through_codec(self._client, workflow_id, [payload], RawValue)
        return raw


def _has_every_execution(member: Member) -> bool:
    """Whether none is past the namespace's retention, so that the histories name every child."""
    there = {each.execution for each in member.readings}
    return all(each.neighbours - {""} <= there for each in member.readings)
