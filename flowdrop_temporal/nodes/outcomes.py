"""Makes what a node returns an outcome that is JSON, holds no secret and fits in a message."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from flowdrop_temporal.graph.jobs import (
    Completed,
    Failed,
    Iterating,
    Outcome,
    Waiting,
)
from flowdrop_temporal.graph.plan import Step
from flowdrop_temporal.limits import too_large
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.contract import RESULT_PORT, Node, has_fields
from flowdrop_temporal.values import MAX_DEPTH, Json, NotJsonError, check, dumps

MAX_MESSAGE = 4000
"""Characters of a failure's message that are kept."""

CONTROL_OUTPUTS = ("active_branches", "state_update")


def by_port(node: Node[..., Any], returned: object) -> Mapping[str, object]:
    if node.returns_one_value:
        return {RESULT_PORT: returned}
    if node.type.outputs and has_fields(type(returned)):
        return {name: getattr(returned, name) for name in node.type.outputs}
    return spread(returned)


def spread(returned: object) -> Mapping[str, object]:
    """Over the ports that the value itself names, where no hint does."""
    if isinstance(returned, BaseModel):
        return dict(returned)
    if dataclasses.is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in dataclasses.fields(returned)}
    if isinstance(returned, Mapping):
        return returned
    return {} if returned is None else {RESULT_PORT: returned}


def exposed(outputs: Mapping[str, object], step: Step) -> dict[str, Json]:
    """EXPO-14: hidden outputs go before anything else sees them. Control outputs stay (EXPO-12)."""
    return {p: v for p, v in outputs.items() if p in CONTROL_OUTPUTS or p not in step.hidden}


def _jsonable(value: object) -> Json:
    """Models, dates, tuples and the like have a JSON form. Anything else is an error (ERR-6)."""
    try:
        check(value, max_depth=MAX_DEPTH + 1)
    except NotJsonError:
        check(value := _converted(value, depth=0), max_depth=MAX_DEPTH + 1)
    return value


def _converted(value: object, depth: int) -> object:
    """Leaf by leaf, so that one with no JSON form stays where `check` can name it."""
    if depth > MAX_DEPTH + 1:
        raise NotJsonError(f"it nests more than {MAX_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [_converted(item, depth + 1) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _converted(item, depth + 1) for key, item in value.items()}
    try:
        return to_jsonable_python(value, inf_nan_mode="constants")
    except Exception:  # a model's own serializer can raise anything
        return value


def made_safe(outcome: Outcome, context: Context) -> Outcome:
    step, limit = context.task.step, context.run.max_bytes

    def clean(value: object) -> Json:
        return context.secrets.scrub(_jsonable(value))

    try:
        match outcome:
            case Completed():
                outputs, taken = clean(outcome.outputs), outcome.outputs.get("active_branches")
                if isinstance(taken, list) and all(name in step.branches for name in taken):
                    outputs = outputs | {"active_branches": taken}  # they route the run
                outcome = dataclasses.replace(outcome, outputs=outputs)
            case Iterating():
                outcome = Iterating(clean(outcome.items))
            case Failed():
                outcome = dataclasses.replace(
                    outcome,
                    message=clean(outcome.message)[:MAX_MESSAGE],
                    code=str(outcome.code),
                    retryable=outcome.retryable is True,  # ERR-2
                    details=clean(outcome.details),
                )
            case Waiting(type="gate"):
                pass  # RT-GATE-12: it shows wired values alone, and its digest must stay whole
            case Waiting():
                shown = ("message", "schema", "options", "default", "context")
                changes = {name: clean(getattr(outcome, name)) for name in shown}
                if child := outcome.child:
                    fan = child.fan and dataclasses.replace(
                        child.fan, launches=[(clean(a), clean(b)) for a, b in child.fan.launches]
                    )
                    changes["child"] = dataclasses.replace(
                        child, inputs=clean(child.inputs), message=clean(child.message), fan=fan
                    )
                outcome = dataclasses.replace(outcome, **changes)
        size = len(dumps(outcome))
    except ValueError as error:
        message = f"the output of {step.id} ({step.type}) is not JSON: {error}"
        return Failed(context.secrets.scrub(message)[:MAX_MESSAGE], "output_not_json")
    if size > limit:
        return Failed(too_large("its output", size, limit), "value_too_large")
    return outcome
