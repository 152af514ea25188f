"""Gives each parameter of a job its value: from a wire, else from the node's settings (CFG)."""

from collections.abc import Mapping

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.schemas import repaired_setting, violations
from flowdrop_temporal.core.values import PortValues
from flowdrop_temporal.graph.node_type import Parameter
from flowdrop_temporal.graph.older_clients import NEWER_RELEASE
from flowdrop_temporal.graph.plan import PlanNode, wired
from flowdrop_temporal.nodes.secrets.job_secrets import Secrets


def resolve(
    node: PlanNode, inputs: PortValues, declared: Mapping[str, Parameter], secrets: Secrets
) -> PortValues | None:
    """The value of each parameter, or `None` if the job is to be skipped (CFG-21).

    Presence decides, so `null` on a wire beats a setting (CFG-7).
    """
    delivered = wired(node, inputs)
    schemas, required = dict(node.dynamic), {}
    for name, parameter in declared.items():
        schemas[name] = parameter.schema
        if parameter.required:  # A site's node type cannot make optional what has no default.
            required[name] = parameter.when_missing
    required |= node.required
    required.pop(NEWER_RELEASE, None)

    values = {}
    for name in schemas:
        if name in delivered:
            values[name] = delivered[name]
        elif name in node.settings:
            values[name] = secrets.fill(repaired_setting(node.settings[name], schemas[name]))

    # A tool can require the bundle itself.
    if missing := [k for k in required if k not in values and not (k == "input" and k in inputs)]:
        if any(required[name] == "skip" for name in missing):
            return None
        raise NodeError(
            f"nothing supplies {', '.join(missing)}: set it in the node's config, or wire it",
            code="missing-parameter",
            details={"parameters": missing},
        )

    if broken := {k: found for k in values if (found := violations(schemas[k], values[k]))}:
        raise NodeError(
            "; ".join(f"{name} {v.message}" for name, found in broken.items() for v in found[:3]),
            code="validation",
            details={"constraints": {n: sorted({v.keyword for v in broken[n]}) for n in broken}},
        )
    return values
