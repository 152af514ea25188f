"""Nodes that ask a person. Each gives its interrupt the schema that an answer has to fit."""

from typing import Annotated, Any, TypedDict

from pydantic import Field

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.core.limits import MAX_WAIT
from flowdrop_temporal.core.schemas import repaired_schema, schema_fault
from flowdrop_temporal.core.values import Json, identity, type_name
from flowdrop_temporal.expressions import to_text
from flowdrop_temporal.graph.asking import TIMED_OUT
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.waits.choice import ChoiceWait
from flowdrop_temporal.jobs.waits.confirmation import ConfirmationWait
from flowdrop_temporal.jobs.waits.form import FormWait
from flowdrop_temporal.jobs.waits.text import TextWait
from flowdrop_temporal.nodes.builtin.gateways import TRUE_FALSE, Branches, decide
from flowdrop_temporal.nodes.builtin.loose_values import as_data
from flowdrop_temporal.nodes.builtin.ports import Hidden, Setting, pure
from flowdrop_temporal.nodes.context import Context, WaitFor
from flowdrop_temporal.nodes.decorator import Port, node
from flowdrop_temporal.nodes.panels import panel_of

Count = Setting[Annotated[int, Field(ge=0)]]
ExpiresIn = Setting[Annotated[float, Field(ge=0, le=MAX_WAIT)]]
"""Seconds after which an unanswered prompt expires. 0 is never (INT-23)."""

Approvers = Annotated[list[str] | str, Port(exposed=False, for_models=False)]


def _prompt(id: str) -> dict[str, Any]:
    traits = {"is_prompt": True, "exits": (TIMED_OUT,), "text_use": "reads"}
    return pure(id, "human", "flowdrop_interrupt") | traits


class AnswerOutputs(TypedDict):
    """The outputs that every prompt has: when it was answered, and by whom."""

    response_time: int
    user_id: str | None
    interrupt_id: Hidden[str]


def _answer_outputs(answered: Answered) -> AnswerOutputs:
    verdict = answered.verdict
    return AnswerOutputs(
        response_time=int(verdict.at), user_id=verdict.by, interrupt_id=verdict.interrupt_id
    )


class ConfirmationOutputs(AnswerOutputs):
    confirmed: bool
    active_branches: list[str]


@node(**_prompt("confirmation"))
def confirmation(
    context: Context,
    message: Json = "Do you want to continue?",
    confirm_label: Setting[str] = "Yes",
    cancel_label: Setting[str] = "No",
    branches: Branches = TRUE_FALSE,
    expires_in: ExpiresIn = 0,
    approvers: Approvers = [],
) -> ConfirmationOutputs:
    """Asks for a yes or a no. It is also a gateway on the answer."""
    if answered := context.answered:
        said = answered.verdict.value
        taken = decide(branches, said)["active_branches"] if branches else []
        return ConfirmationOutputs(
            confirmed=said, active_branches=taken, **_answer_outputs(answered)
        )
    raise WaitFor(
        ConfirmationWait(
            message=to_text(message),
            schema={"type": "boolean"},
            context={"confirm_label": confirm_label, "cancel_label": cancel_label},
            panel=panel_of(context, approvers),
            expires_in=expires_in or None,
        )
    )


class ChoiceOutputs(AnswerOutputs):
    selected: Json
    selection_count: int


@node(**_prompt("choice_input"), label="Choice")
def choice_input(
    context: Context,
    message: Json,
    options: Json,
    multiple: Setting[bool] = False,
    min_selections: Count = 1,
    max_selections: Count = 0,
    expires_in: ExpiresIn = 0,
    approvers: Approvers = [],
) -> ChoiceOutputs:
    """Asks for one of its options, or for several. An option is a value, or `{value, label}`."""
    if answered := context.answered:
        selected = _unmasked(answered.verdict.value, options, context, multiple=multiple)
        count = len(selected) if multiple else 1
        return ChoiceOutputs(selected=selected, selection_count=count, **_answer_outputs(answered))

    offered = [_option(each) for each in as_data("options", options, list)]
    most = min(max_selections or len(offered), len(offered))
    if not offered or (multiple and min_selections > most):
        raise NodeError("there are too few options for any answer to fit", code="validation")
    schema: dict[str, Json] = {"enum": (values := [each["value"] for each in offered])}
    if len(set(map(identity, context.secrets.scrub(values)))) < len(set(map(identity, values))):
        raise NodeError("two options differ only in a secret, which is masked", code="validation")
    if multiple:
        bounds = {"minItems": min_selections, "maxItems": most, "uniqueItems": True}
        schema = {"type": "array", "items": schema, **bounds}
    raise WaitFor(
        ChoiceWait(
            message=to_text(message),
            schema=schema,
            options=offered,
            panel=panel_of(context, approvers),
            expires_in=expires_in or None,
        )
    )


def _unmasked(selected: Json, options: Json, context: Context, *, multiple: bool) -> Json:
    """The chosen options with their secrets, which were masked for the person who chose."""
    if not context.secrets.are_known:
        return selected
    values = (_option(each)["value"] for each in as_data("options", options, list))
    meant = {identity(context.secrets.scrub(value)): value for value in values}
    chosen = [meant.get(identity(each), each) for each in (selected if multiple else [selected])]
    return chosen if multiple else chosen[0]


def _option(given: Json) -> dict[str, Json]:
    option = given if isinstance(given, dict) else {"value": given}
    if "value" not in option:
        raise NodeError("an option has no value", code="validation")
    label = to_text(option.get("label")) or to_text(option["value"])
    return {**option, "label": label, "description": to_text(option.get("description"))}


class TextPromptOutputs(AnswerOutputs):
    text: str
    length: int


@node(**_prompt("text_input_interrupt"), label="Ask for text")
def text_input_interrupt(
    context: Context,
    message: Json,
    placeholder: Setting[str] = "",
    multiline: Setting[bool] = False,
    min_length: Count = 0,
    max_length: Count = 0,
    default_value: Json = "",
    expires_in: ExpiresIn = 0,
    approvers: Approvers = [],
) -> TextPromptOutputs:
    """Asks for free text."""
    if answered := context.answered:
        text = answered.verdict.value
        return TextPromptOutputs(text=text, length=len(text), **_answer_outputs(answered))
    if 0 < max_length < min_length:
        raise NodeError("min_length is above max_length, so no answer fits", code="validation")
    bounds = {"minLength": min_length, "maxLength": max_length}
    raise WaitFor(
        TextWait(
            message=to_text(message),
            schema={"type": "string"} | {key: bound for key, bound in bounds.items() if bound},
            default=to_text(default_value) or None,
            context={"placeholder": placeholder, "multiline": multiline},
            panel=panel_of(context, approvers),
            expires_in=expires_in or None,
        )
    )


class FormOutputs(AnswerOutputs):
    data: dict[str, Json]


@node(**_prompt("form_input"), label="Form")
def form_input(
    context: Context,
    message: Json,
    schema: Json,
    default_values: Json = {},
    expires_in: ExpiresIn = 0,
    approvers: Approvers = [],
) -> FormOutputs:
    """Asks for an object that fits a JSON Schema."""
    if answered := context.answered:
        return FormOutputs(data=answered.verdict.value, **_answer_outputs(answered))
    form = {"type": "object", **repaired_schema(as_data("schema", schema, dict))}
    if fault := schema_fault(form):
        raise NodeError(f"schema is not a JSON Schema: {fault}", code="validation")
    if form["type"] != "object":
        kind = form["type"] if isinstance(form["type"], str) else type_name(form["type"])
        raise NodeError(f"schema must describe an object, not {kind}", code="validation")
    raise WaitFor(
        FormWait(
            message=to_text(message),
            schema=form,
            default=as_data("default_values", default_values, dict) or None,
            panel=panel_of(context, approvers),
            expires_in=expires_in or None,
        )
    )
