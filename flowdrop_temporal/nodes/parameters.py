"""Gives each parameter of a job its value: from a wire, else from the node's settings (CFG)."""

from collections.abc import Mapping

from flowdrop_temporal.errors import NodeError
from flowdrop_temporal.graph.node_type import Parameter
from flowdrop_temporal.graph.plan import Step
from flowdrop_temporal.nodes.secrets import Secrets
from flowdrop_temporal.schemas import violations
from flowdrop_temporal.values import Json


def resolve(
    step: Step, inputs: Mapping[str, Json], declared: Mapping[str, Parameter], secrets: Secrets
) -> dict[str, Json] | None:
    """The resolved set, or `None` if the job is to be skipped (CFG-21).

    Presence decides, so `null` on a wire beats a setting (CFG-7).
    """
    bundle = inputs.get("input")
    if isinstance(bundle, dict) and "input" not in step.ports:
        inputs = {**bundle, **inputs}  # CFG-16
    schemas = {**step.dynamic, **{name: parameter.schema for name, parameter in declared.items()}}

    values = {}
    for name in schemas:
        if name in inputs and name in step.ports:
            values[name] = inputs[name]
        elif name in step.settings:
            values[name] = secrets.fill(step.settings[name])

    if missing := [name for name in step.required if name not in values]:
        if any(step.required[name] == "skip" for name in missing):
            return None
        raise NodeError(
            f"nothing supplies {', '.join(missing)}: set it in the node's config, or wire it",
            code="missing-parameter",
            details={"parameters": missing},
        )

    checked = {name: violations(schemas[name], value) for name, value in values.items()}
    if broken := {name: found for name, found in checked.items() if found}:
        raise NodeError(
            "; ".join(f"{name} {v.message}" for name, found in broken.items() for v in found[:3]),
            code="validation",
            details={"constraints": {n: sorted({v.keyword for v in broken[n]}) for n in broken}},
        )
    return values
