"""Makes the argument of a run's workflow."""

import dataclasses
import os
from collections.abc import Mapping

from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.core.errors import InputError, TooLargeError
from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.labels import as_text, checked_labels, from_inputs, value_fault
from flowdrop_temporal.core.limits import MAX_INLINE_BYTES, MAX_STORED_BYTES, too_large
from flowdrop_temporal.core.stored import FORMAT_VERSION
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.graph.input_checks import check_inputs
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.activities import checked_inputs
from flowdrop_temporal.protocol.payloads import pack, size
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.settings import Principal, Settings
from flowdrop_temporal.telemetry import traces


def message_limit(client: Client) -> int:
    return MAX_STORED_BYTES if client.data_converter.external_storage else MAX_INLINE_BYTES


def new_launch(
    plan: Plan, inputs: Mapping[str, Json], message: str | None, settings: Settings, client: Client
) -> Launch:
    """Make the launch of a new run. Raises `InputError` if the plan refuses the inputs."""
    inputs = checked_inputs(inputs, message)
    check_inputs(plan.contract, inputs)
    return Launch(
        FORMAT_VERSION,
        plan,
        inputs,
        message,
        callback_base=settings.public_url,
        max_bytes=message_limit(client),
        max_parallel=settings.max_parallel_jobs,
        fast_path=settings.fast_path,
        webhooks=bool(settings.webhook_url),
        changes=[change.value for change in Change],
    )


def relaunch(run_id: str, source: Launch, public_url: str | None) -> Launch:
    """The argument of a rerun. It has no parent, even if its source had one."""
    given = source.state or source
    return dataclasses.replace(
        source.detached(),
        version=FORMAT_VERSION,
        inputs=given.inputs,
        message=given.message,
        callback_base=public_url or source.callback_base,
        rerun_of=RunId(run_id),
        lists=None,
    )


def labelled(launch: Launch, given: Mapping[str, Json] | None) -> Launch:
    """The launch with its workflow's labels and, over them, those given. Raises `InputError`."""
    if given in (None, {}) and not launch.plan.labels:
        return launch
    own, taken = checked_labels({} if given is None else given), {}
    for name, value in from_inputs(launch.plan.labels, launch.inputs).items():
        if name not in own and (fault := value_fault(value)):
            source = launch.plan.labels[name]
            raise InputError(f"The input {source} is the label {name!r}, but it {fault}.")
        if name not in own and not _has_a_secret(as_text(value)):
            taken[name] = value
    if any(map(_has_a_secret, (*own, *own.values()))):
        raise InputError("A label holds one of the secrets, and no codec covers a label.")
    return dataclasses.replace(launch, labels=checked_labels(taken | own))


def secret_label(launch: Launch, plan: Plan) -> str | None:
    """Why the run cannot take on this later plan, if a label that is new in it holds a secret."""
    labels = launch.with_plan(plan).labels.items()
    found = (name for name, value in labels if name not in launch.labels and _has_a_secret(value))
    name = next(found, None)
    return name and f"the new label {name!r} would hold one of the secrets"


def _has_a_secret(text: str) -> bool:
    """A short secret may be a part of any order's number, so it counts only as the whole text."""
    secrets = (os.environ[name] for name in os.environ if name.startswith("FLOWDROP_SECRET_"))
    return any(each in text if len(each) >= 8 else each == text for each in secrets if each)


def launched_by(launch: Launch, by: Principal | str | None) -> Launch:
    """The launch with one more person who may not approve what its run asks for."""
    if isinstance(by, Principal):  # the identity comes last, as that makes it the run's owner
        return launched_by(launched_by(launch, by.email), by.identity)
    if not isinstance(by, str | None):
        raise InputError("`by` must be text.")
    if not by:
        return launch
    earlier = [each for each in launch.launchers if each != by]
    return dataclasses.replace(launch, launchers=[*earlier, by])


def packed(launch: Launch) -> RawValue:
    """Encode a launch, with the current span as its trace's root. Raises `TooLargeError`."""
    headers = traces.trace_headers()
    parent, state = headers.get("traceparent"), headers.get("tracestate")
    argument = pack(dataclasses.replace(launch, traceparent=parent, tracestate=state))
    if size(argument) > launch.max_bytes:
        what = "The workflow with its inputs"
        raise TooLargeError(too_large(what, size(argument), launch.max_bytes))
    return argument
