"""Remembers compiled plans, since compiling a workflow takes longer than starting its run."""

import copy
import hashlib
import pickle
from collections.abc import Mapping

from flowdrop_temporal.graph.catalogue import Catalogue
from flowdrop_temporal.graph.compiler import compile_workflow
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.workflow import Workflow

PLANS_KEPT = 64


class CompiledPlans:
    """Goes by the content of workflows, so an edit to one or to a sub-workflow is never missed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        # By the workflow's digest, oldest first: its plan, and the digest of its sub-workflows.
        self._plans: dict[bytes, tuple[Plan, bytes]] = {}

    def of(self, workflow: Workflow, workflows: Mapping[str, Workflow]) -> Plan:
        def below(plan: Plan) -> bytes:
            return _digest([workflows.get(id) for id in plan.children])

        known = self._plans.pop(key := _digest(workflow), None)
        if not known or known[1] != below(known[0]):
            # The plan would otherwise share the settings that the caller can still change.
            compiled = compile_workflow(workflow, self._catalogue, workflows=workflows)
            known = copy.deepcopy(compiled), below(compiled)
        self._plans[key] = known
        for oldest in list(self._plans)[:-PLANS_KEPT]:
            self._plans.pop(oldest, None)
        return known[0]


def _digest(value: object) -> bytes:
    return hashlib.sha256(pickle.dumps(value)).digest()
