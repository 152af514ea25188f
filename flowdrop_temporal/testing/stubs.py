"""Stands in for the nodes that a test names."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from flowdrop_temporal.core.errors import InputError
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.graph.plan import Plan, PlanNode
from flowdrop_temporal.graph.stubs import StubTarget
from flowdrop_temporal.jobs.waits.call import CallWait
from flowdrop_temporal.nodes.builtin.calls import CallAndWaitOutputs, call_and_wait
from flowdrop_temporal.nodes.context import Called, Context, WaitFor
from flowdrop_temporal.nodes.decorator import Executor, node
from flowdrop_temporal.nodes.outcomes import spread

Stub = dict[str, Json] | Callable[[dict[str, Json]], Any]
"""A node's outputs, or a function from its inputs to them, which may be async and may raise."""

_PLACEHOLDER: dict[str, Json] = {"active_branches": []}  # compiled in place of a function


class StandIns:
    """A test's replacement nodes: its `stubs`, and the `calls` that wait but post nothing."""

    def __init__(self, stubs: Mapping[str, Stub], calls: Iterable[str]) -> None:
        self.outputs = {id: _PLACEHOLDER if callable(stub) else stub for id, stub in stubs.items()}
        self._stubbed: dict[str, StubTarget] = {}
        self.payloads: dict[str, list[Json]] = {id: [] for id in calls}
        self._functions = {
            id: _function(id, stub, self._stubbed) for id, stub in stubs.items() if callable(stub)
        }
        self._call = _silent_call(self.payloads)
        self.nodes = [*self._functions.values(), self._call]

    def put_into(self, plan: Plan, stubbed: Mapping[str, StubTarget]) -> Plan:
        """Swap the replacement nodes into a plan that was compiled with `outputs` as its stubs."""
        nodes = (node for each in (plan, *plan.children.values()) for node in each.nodes)
        calls = {node.id for node in nodes if node.executor == call_and_wait.executor}
        if strays := sorted(self.payloads.keys() - calls):
            raise InputError(f"calls: {plan.workflow_id} has no call_and_wait node {strays[0]!r}")
        self._stubbed.update(stubbed)
        return self._changed(plan)

    def _changed(self, plan: Plan) -> Plan:
        children = {id: self._changed(child) for id, child in plan.children.items()}
        return dataclasses.replace(
            plan, nodes=[*map(self._replaced, plan.nodes)], children=children
        )

    def _replaced(self, node: PlanNode) -> PlanNode:
        if function := self._functions.get(node.id):
            return dataclasses.replace(
                node, executor=function.executor, pure=False, settings={}, retry_backoff=0
            )
        if node.id in self.payloads and node.executor == call_and_wait.executor:
            # Without its address and headers, the node needs none of the secrets in them.
            kept = {name: v for name, v in node.settings.items() if name in self._call.arguments}
            return dataclasses.replace(
                node, executor=self._call.executor, settings=kept, required={}
            )
        return node


def _function(
    id: str, function: Callable[[dict[str, Json]], Any], stubbed: Mapping[str, StubTarget]
) -> Executor[..., Any]:
    async def stub(context: Context) -> dict[str, Json]:
        outputs = function(context.task.inputs)
        outputs = (await outputs if inspect.isawaitable(outputs) else outputs) or {}
        for problem in stubbed[id].problems(spread(outputs)):
            raise ValueError(problem.message)
        return cast(dict[str, Json], outputs)

    return node(id=f"stub:{id}", executor=f"stub:{id}")(stub)


def _silent_call(payloads: dict[str, list[Json]]) -> Executor[..., Any]:
    @node(id="stub.call_and_wait", executor="stub.call_and_wait")
    async def call(
        context: Context, payload: Json = {}, expires_in: float = 3600
    ) -> CallAndWaitOutputs:
        if context.answered:
            return await call_and_wait(context, url="")
        if context.task.calling:
            raise Called
        # Recorded now, so that a test which sees the wait finds it.
        payloads[context.node_id].append(payload)
        raise WaitFor(CallWait(expires_in=expires_in))

    return call
