"""Checks what a caller sends to a workflow against its contract (MAN)."""

from collections.abc import Mapping, Sequence
from typing import Literal

from flowdrop_temporal.core.cpu_allowance import CpuAllowance
from flowdrop_temporal.core.errors import InputError, Problem
from flowdrop_temporal.core.schemas import Violation, repaired_setting, violations
from flowdrop_temporal.core.values import Json, JsonSchema, LaunchInputs, dumps, equal, type_name
from flowdrop_temporal.graph.plan import Contract, DeclaredInput
from flowdrop_temporal.graph.triggers import PAYLOAD


class RefusedInputs(InputError):
    """The inputs of a launch are refused. `stage` is the check of MAN-15 that they failed."""

    def __init__(
        self,
        stage: Literal["undeclared", "missing", "value"],
        faults: Mapping[str, str],
        contract: Contract,
        problems: Sequence[Problem] = (),
    ) -> None:
        names = ", ".join(each.name for each in contract.inputs)
        accepts = f"accepts these inputs: {names}" if names else "accepts no inputs"
        listed = "; ".join(list(faults.values())[:20])
        message = f"{listed}. The workflow {contract.workflow_id} {accepts}."
        super().__init__(message, problems=problems[:20])
        self.stage, self.inputs = stage, list(faults)


def check_inputs(contract: Contract, inputs: LaunchInputs) -> None:
    """Check for undeclared inputs, then missing ones, then wrong values (MAN-15).

    The error lists every input that fails the first check to find one.
    """
    declared = {each.name: each for each in contract.inputs}
    if contract.takes_payload:
        declared.setdefault(PAYLOAD, DeclaredInput(PAYLOAD))
    if faults := {name: f"{name!r} is not an input" for name in inputs if name not in declared}:
        raise RefusedInputs("undeclared", faults, contract)
    missing = (name for name in declared if declared[name].required and name not in inputs)
    if faults := {name: f"{name} is required" for name in missing}:
        raise RefusedInputs("missing", faults, contract)
    problems: list[Problem] = []
    allowance = CpuAllowance()  # each check has a limit of its own, but there may be many
    for name, value in inputs.items():
        schema = declared[name].constraints
        if schema and allowance.is_spent():
            faults[name] = f"{name} cannot be checked, as the inputs before it took too long"
            break
        allowance.extend(len(dumps(value)) if schema else 0)
        if fault := _fault(declared[name].schema, value):
            found = [fault]
        else:
            found = violations(schema, repaired_setting(value, schema))
        if found:
            problems += (each.problem(name) for each in found[:3])
            faults[name] = "; ".join(f"{name} {each.message}" for each in found[:3])
    if faults:
        raise RefusedInputs("value", faults, contract, problems)


def _fault(schema: JsonSchema, value: Json) -> Violation | None:
    """Check `type` and `enum` (MAN-16). The port's other constraints are checked by its job."""
    wanted, actual = schema.get("type"), type_name(value)
    if wanted in ("array", "object"):
        fits = isinstance(value, list | dict)
    elif wanted == "integer":
        fits = actual == "number" and value == int(value)
    else:
        fits = wanted == actual or wanted not in ("string", "number", "boolean", "null")
    if not fits:
        return Violation("type", f"must be of type {wanted}, not {actual}")
    allowed = schema.get("enum")
    if isinstance(allowed, list) and not any(equal(value, each) for each in allowed):
        return Violation("enum", f"must be one of {dumps(allowed).decode()}")
    return None
