"""Makes what a node returns an outcome that is JSON, holds no secret and fits in a message."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from flowdrop_temporal.core import secret_markers
from flowdrop_temporal.core.limits import too_large
from flowdrop_temporal.core.values import MAX_DEPTH, Json, NotJsonError, PortValues, check, dumps
from flowdrop_temporal.graph.plan import PlanNode
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Failed, Iterating
from flowdrop_temporal.jobs.shared_lists import size_alone
from flowdrop_temporal.jobs.tasks import Outcome
from flowdrop_temporal.nodes.context import Context
from flowdrop_temporal.nodes.decorator import RESULT_PORT, Executor, has_fields
from flowdrop_temporal.nodes.secrets.masking import CONTROL_OUTPUTS, masked

MAX_MESSAGE = 4000
"""Characters of a failure's message that are kept."""


def by_port(executor: Executor[..., Any], returned: object) -> Mapping[str, object]:
    """What a node returned, by output port."""
    if executor.returns_one_value:
        return {RESULT_PORT: returned}
    if executor.type.outputs and has_fields(type(returned)):
        return {name: getattr(returned, name) for name in executor.type.outputs}
    return spread(returned)


def spread(returned: object) -> Mapping[str, object]:
    """Map a value to ports by its own fields or keys, for when no type hint names the ports."""
    if isinstance(returned, BaseModel):
        return dict(returned)
    if dataclasses.is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in dataclasses.fields(returned)}
    if isinstance(returned, Mapping):
        return returned
    return {} if returned is None else {RESULT_PORT: returned}


def exposed(outputs: Mapping[str, object], node: PlanNode) -> PortValues:
    """Drop hidden outputs before anything sees them (EXPO-14). Control outputs stay (EXPO-12)."""
    return {p: v for p, v in outputs.items() if p in CONTROL_OUTPUTS or p not in node.hidden}


def _jsonable(value: object) -> Json:
    """Models, dates, tuples and the like have a JSON form. Anything else is an error (ERR-6)."""
    try:
        check(value, max_depth=MAX_DEPTH + 1)
    except NotJsonError:
        check(value := _converted(value, depth=0), max_depth=MAX_DEPTH + 1)
    return value


def _converted(value: object, depth: int) -> object:
    """Convert leaf by leaf. A leaf with no JSON form stays, so that `check` can name its path."""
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


def as_json(outcome: Outcome, context: Context) -> Outcome:
    """The outcome with its values as JSON, or a failure that names a value with no JSON form."""
    try:
        match outcome:
            case Completed():
                outputs = _jsonable(outcome.outputs)
                return outcome if outputs is outcome.outputs else Completed(outputs, outcome.stop)
            case Iterating():
                return Iterating(_jsonable(outcome.items))
            case Calling():
                return outcome.with_inputs(_jsonable)
            case Failed():
                return dataclasses.replace(
                    outcome,
                    code=str(outcome.code),
                    retryable=outcome.retryable is True,  # ERR-2
                    details=_jsonable(outcome.details),
                )
    except ValueError as error:
        return not_json(error, context)
    return outcome


def made_safe(outcome: Outcome, context: Context, executor: Executor[..., Any] | None) -> Outcome:
    """Mask the outcome's secrets and check its size. It must have been through `as_json`."""
    try:
        written, key = dumps(outcome), context.run.mask_key
    except ValueError as error:
        return made_safe(not_json(error, context), context, executor)
    if context.secrets.are_known or (key and secret_markers.opening(key).encode() in written):
        written = dumps(
            outcome := masked(outcome, context, executor.type.outputs if executor else ())
        )
    if isinstance(outcome, Failed) and len(outcome.message) > MAX_MESSAGE:
        outcome = dataclasses.replace(outcome, message=outcome.message[:MAX_MESSAGE])
        written = dumps(outcome)
    count, limit = len(written), context.run.max_bytes
    if count > limit and context.run.shares_lists:
        count = min(count, size_alone(outcome, limit))
    if count > limit:
        return Failed(too_large("its output", count, limit), "value_too_large")
    return outcome


def not_json(error: ValueError, context: Context) -> Failed:
    node = context.task.node
    return Failed(f"the output of {node.id} ({node.type}) is not JSON: {error}", "output_not_json")
