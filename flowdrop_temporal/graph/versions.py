"""A workflow's version: a digest of its plan, and of the plans of all that it starts.

A plan holds only what a run needs, so moving a node on the canvas makes no new version.
"""

import dataclasses
import hashlib
from collections.abc import Mapping
from typing import Any

from flowdrop_temporal.core.stored import set_fields
from flowdrop_temporal.core.values import Json, dumps
from flowdrop_temporal.graph.plan import Plan, PlanNode

VERSION_LENGTH = 12


def with_version(plan: Plan, children: Mapping[str, Plan]) -> Plan:
    """The plan with its `version`. `children` has the plans of its sub-workflows, by id."""
    return dataclasses.replace(plan, version=_digest(plan, children))


def version_of(plan: Plan) -> str:
    """The version of a run's plan. One that the first release compiled has none stored."""
    return plan.version or _digest(plan, plan.children)


def _digest(plan: Plan, children: Mapping[str, Plan]) -> str:
    below = [children[id] for id in plan.started_workflows()]
    content = [_alone(plan), [each.version or _alone(each) for each in below]]
    return hashlib.sha256(dumps(content, fields=_what_is_set)).hexdigest()[:VERSION_LENGTH]


def _alone(plan: Plan) -> Plan:
    return dataclasses.replace(plan, children={}, version="")


def _what_is_set(part: Any) -> dict[str, Json]:
    """Defaults are left out, so that a release which adds a field changes no version."""
    members = set_fields(part)
    if isinstance(part, PlanNode):  # the editor may save a node's settings in any order
        members["settings"] = sorted(part.settings.items())
    return dict(sorted(members.items()))
