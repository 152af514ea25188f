"""The search attribute by which Temporal finds runs. A namespace may or may not have it."""

import dataclasses
import shlex
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, TypeVar

from temporalio.client import Client, WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from flowdrop_temporal.client import rpc
from flowdrop_temporal.client.records import memo_of
from flowdrop_temporal.core.errors import SettingsError
from flowdrop_temporal.protocol.listing import LABELS_ATTRIBUTE, WORKFLOW_PREFIX
from flowdrop_temporal.protocol.names import RUN_WORKFLOW
from flowdrop_temporal.protocol.runs import Launch

T = TypeVar("T")
Coverage = Literal["none", "some", "all"]

ATTRIBUTE = LABELS_ATTRIBUTE.name
IS_RUN = f"WorkflowType = '{RUN_WORKFLOW}'"

TRUSTED_FOR = 10
"""For how many seconds what we have learnt of the namespace is not asked again."""

MAX_WORKFLOWS = 1000
"""The most workflows that one query names."""


class RunIndex:
    """Starts runs with the attribute where it exists, and tells a list how far to rely on it."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._absent_until = self._complete_until = 0.0
        self._workflows: dict[str, str] = {}  # the id of each, by its keyword
        # The executions that this client erased last, which Temporal may list for another minute.
        self.erased = deque[str](maxlen=10_000)

    async def starting(self, launch: Launch, start: Callable[[Launch], Awaitable[T]]) -> T:
        """Call `start` with the launch indexed, and again without if Temporal refuses that.

        Asking first would take rights that a client may lack, and stop launches with visibility.
        """
        if launch.labels or time.monotonic() > self._absent_until:
            try:
                return await start(dataclasses.replace(launch, is_indexed=True))
            except RPCError as error:
                if not _is_about_the_attribute(error):
                    raise
                self._absent_until = time.monotonic() + TRUSTED_FOR
        return await start(dataclasses.replace(launch, is_indexed=False))

    async def exists(self) -> bool:
        """For a run that a workflow will start, and cannot try twice. In doubt, it does not."""
        try:
            await self._first(1, f"WorkflowId = '-' AND {ATTRIBUTE} = '-'")
        except RPCError:
            return False
        return True

    async def coverage(self) -> Coverage:
        """Which runs have keywords. Those from before the attribute was registered have none."""
        if time.monotonic() < self._complete_until:
            return "all"
        try:
            if await self._first(1, f"{IS_RUN} AND {ATTRIBUTE} IS NULL"):
                return "some"
        except RPCError as error:
            if not _is_about_the_attribute(error):
                raise
            return "none"
        self._complete_until = time.monotonic() + TRUSTED_FOR
        return "all"

    async def workflow_ids(self) -> list[str] | None:
        """The workflows that have indexed runs, or None if not all can be named.

        Temporal cannot match a keyword with a pattern, nor list the distinct ones. So this asks for
        runs of other workflows than those it knows, until there are none.
        """
        known = self._workflows
        while len(known) <= MAX_WORKFLOWS:
            others = f"NOT IN {one_of(known)}" if known else "IS NOT NULL"
            query = f"{IS_RUN} AND {ATTRIBUTE} IS NOT NULL AND {ATTRIBUTE} {others}"
            if not (found := await self._first(200, query)):
                return list(known.values())
            for each in found:
                keywords = each.typed_search_attributes.get(LABELS_ATTRIBUTE) or ()
                try:
                    [keyword] = (k for k in keywords if k.startswith(WORKFLOW_PREFIX))
                    known[keyword] = known.get(keyword) or (await memo_of(each)).workflow_id
                except (ValueError, SettingsError):  # another team's keywords, or its codec
                    return None
        return None

    async def _first(self, count: int, query: str) -> list[WorkflowExecution]:
        found = self.client.list_workflows(query, limit=count, rpc_timeout=rpc.TIMEOUT)
        return [each async for each in found]


def one_of(keywords: Iterable[str]) -> str:
    """The list after `IN`. Our keywords hold nothing that needs an escape."""
    return "(" + ", ".join(f"'{each}'" for each in keywords) + ")"


def how_to_register(client: Client) -> str:
    words = ["temporal", "operator", "search-attribute", "create", "--name", ATTRIBUTE]
    words += ["--type", "KeywordList", "--namespace", client.namespace]
    return shlex.join([*words, "--address", client.service_client.config.target_host])


def _is_about_the_attribute(error: RPCError) -> bool:
    """Each of Temporal's stores has its own words for an attribute that it does not know."""
    return error.status == RPCStatusCode.INVALID_ARGUMENT and ATTRIBUTE in error.message
