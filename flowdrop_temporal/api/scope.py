"""Keeps a caller who is limited to some workflows away from all others.

Every check of a role ends in `admit`, so no route can leave the limit out. A route whose path
names something of one workflow is checked here. Any other is closed to a limited caller until one
of the two lists below has it. A run belongs to its own workflow, whichever run started it.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, Request

from flowdrop_temporal.api.envelope import ForbiddenError
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.relatives import find_map
from flowdrop_temporal.client.sessions import NO_SUCH_SESSION
from flowdrop_temporal.core.errors import NotFoundError
from flowdrop_temporal.core.ids import is_among
from flowdrop_temporal.core.timer_ids import run_of_timer
from flowdrop_temporal.settings import Principal, Settings

OF_NO_WORKFLOW = frozenset(
    {"/me", "/system/version", "/system/config", "/port-config", "/editor/build", "/editor/gate"}
)
"""The routes that tell nothing of any workflow."""

NARROWING = frozenset(
    {
        "/workflows",
        "/workflows/import",
        "/workflows/validate",
        "/workflows/{id}/schema",  # its 404 has a form of its own
        "/nodes",
        "/nodes/{id}",
        "/categories",
        "/mcp",
        "/mcp/",
        "/executions",
        "/finished",
        "/limits",
        "/interrupts",
        "/events/{key:path}",
    }
)
"""The routes that leave out the other workflows themselves, by `Folder` or by `InScope`."""


@dataclass(frozen=True)
class Scope:
    """The workflows that a caller may use: those whose id fits a pattern or, with None, all."""

    patterns: tuple[str, ...] | None = None

    @classmethod
    def of(cls, caller: Principal | None, roles: Collection[str], settings: Settings) -> Self:
        """Where the caller has one of `roles`. A person has each role through a group."""
        if not caller:
            return cls()
        if not caller.is_signed_in:
            return cls(() if caller.roles.isdisjoint(roles) else caller.workflows)
        groups = [k for k in caller.groups if settings.oidc_roles.get(k, set()) & set(roles)]
        if any(each not in settings.oidc_workflows for each in groups):
            return cls()
        return cls(tuple(sorted({k for each in groups for k in settings.oidc_workflows[each]})))

    @property
    def is_limited(self) -> bool:
        return self.patterns is not None

    @property
    def has_any(self) -> bool:
        return self.patterns != ()

    def __contains__(self, workflow_id: str) -> bool:
        return self.patterns is None or is_among(workflow_id, self.patterns)


@dataclass(frozen=True)
class Subject:
    """A kind of thing that a path names: how to find its workflow, and what is said of none."""

    workflow_of: Callable[[FlowDrop, str], Awaitable[str]]
    missing: str

    async def require(self, flowdrop: FlowDrop, scope: Scope, id: str) -> None:
        """Refuse one of another workflow in the same words as one that does not exist."""
        with suppress(NotFoundError):
            if not scope.is_limited or await self.workflow_of(flowdrop, id) in scope:
                return
        raise NotFoundError(self.missing.format(id))


async def _itself(_: FlowDrop, id: str) -> str:
    return id


async def _of_run(flowdrop: FlowDrop, id: str) -> str:
    return (await flowdrop.run(id).summary()).workflow_id


async def _of_interrupt(flowdrop: FlowDrop, id: str) -> str:
    if run_id := run_of_timer(id):  # reading the timer itself would ask the run's worker
        return await _of_run(flowdrop, run_id)
    return str((await flowdrop.interrupt(id))["workflowId"])


async def _of_map(flowdrop: FlowDrop, id: str) -> str:
    return (await find_map(flowdrop.client, id)).workflow_id


async def _of_session(flowdrop: FlowDrop, id: str) -> str:
    return (await flowdrop.sessions.get(id, of_anyone=True)).workflow_id or ""


WORKFLOW = Subject(_itself, "There is no workflow {!r}.")
RUN = Subject(_of_run, "There is no run {!r}.")
SESSION = Subject(_of_session, NO_SUCH_SESSION)

_SUBJECTS = {
    "/workflows?": WORKFLOW,
    "/(pipelines?|executions)": RUN,
    "/interrupts": Subject(_of_interrupt, "There is no interrupt {!r}."),
    "/maps": Subject(_of_map, "There is no map {!r}."),
    "/playground/sessions": SESSION,
}


def subject_of(path: str) -> Subject | None:
    """What the `{id}` of a route's path stands for."""
    before, id, _ = path.partition("/{id}")
    return next((k for start, k in _SUBJECTS.items() if id and re.fullmatch(start, before)), None)


async def admit(request: Request, flowdrop: FlowDrop, scope: Scope) -> None:
    """Refuse a request about something outside the scope, and keep the scope for the route."""
    request.state.scope, path = scope, request.scope["route"].path
    if not scope.is_limited or path in OF_NO_WORKFLOW or path in NARROWING:
        return
    if not (subject := subject_of(path)):
        raise ForbiddenError("This acts on all workflows, and you are limited to some.")
    await subject.require(flowdrop, scope, request.path_params["id"])


async def _scope(request: Request) -> Scope:
    scope: Scope = request.state.scope  # so a route that takes no role before it always fails
    return scope


InScope = Annotated[Scope, Depends(_scope)]
