"""How an execution of a run begins: it reads its launch, and takes on this release's changes."""

import json
from contextlib import suppress
from dataclasses import replace

from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from flowdrop_temporal.core.ids import RunId
from flowdrop_temporal.core.stored import FORMAT_VERSION, NewerReleaseError
from flowdrop_temporal.engine.changes import Change, upgraded
from flowdrop_temporal.engine.state import Ending, State
from flowdrop_temporal.graph.older_clients import is_stripped
from flowdrop_temporal.jobs.keys import stand_in_parent
from flowdrop_temporal.jobs.outcomes import JobError
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.protocol.lines import place_of
from flowdrop_temporal.protocol.payloads import unpack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.workflows.common.run_lists import RunLists


def read_launch(raw: RawValue, lists: RunLists) -> Launch:
    """Parse the run's argument, and bring it up to date.

    Raises `NewerReleaseError`, or fails the run if the argument is no launch at all.
    """
    try:
        launch = unpack(raw, Launch).as_read()
    except ValueError:
        with suppress(ValueError, TypeError, KeyError):
            unparsed = json.loads(raw.payload.data)
            _refuse_a_newer_launch(unparsed["version"], unparsed.get("changes", []))
            # A run wrote such a launch, with something such as a kind of wait that is new to us.
            if "state" in unparsed or "newer_state" in unparsed:
                raise NewerReleaseError("the state of a run") from None
        message = "the argument is not a FlowDrop launch: start runs with FlowDrop.start"
        raise ApplicationError(message, type="MalformedLaunch", non_retryable=True) from None
    _refuse_a_newer_launch(launch.version, launch.changes)
    return _up_to_date(lists.taken_over(raw, launch))


def _refuse_a_newer_launch(version: int, changes: list[str]) -> None:
    if version > FORMAT_VERSION:
        raise NewerReleaseError(f"a launch of format {version}")
    if unknown := sorted(set(changes) - set(Change)):
        raise NewerReleaseError(f"a launch with the change {unknown[0][:100]!a}")


def _up_to_date(launch: Launch) -> Launch:
    """Take on each change that the launch lacks.

    In a replay of an execution that began before a change existed, `patched` is false for it.
    """
    for change in Change:
        if change not in launch.changes and workflow.patched(change.value):
            plan, changes = upgraded(launch.plan, change), [*launch.changes, change.value]
            launch = replace(launch, version=FORMAT_VERSION, plan=plan, changes=changes)
    # Values pass between a run and its sub-workflows, so they all use the key of the topmost.
    if Change.SECRET_MARKERS in launch.changes and not (launch.mask_key or launch.parent):
        launch = replace(launch, mask_key=workflow.uuid4().hex)
    return launch


def refusal(launch: Launch) -> Ending | None:
    """How a run ends at once if its plan has lost what decides who approves, or which nodes run."""
    if not launch.rerun_of or not is_stripped(launch.plan):
        return None
    message = "an older release made this rerun and left out a part: upgrade it, and launch anew"
    error = JobError(message=message, code="older_release", node_id=None, retryable=False)
    return Ending("failed", {"error": error})


def first_state(launch: Launch) -> State:
    state = launch.state or State(
        launch.version,
        workflow.info().workflow_start_time.timestamp(),
        launch.inputs,
        launch.message,
        launch.max_parallel,
        launch.rerun_of,
        awaits_turn=launch.is_turn,
    )
    state.version, state.changes = launch.version, launch.changes
    if not workflow.info().continued_run_id:
        state.place = place_of(launch)
    return state


def run_info(launch: Launch) -> RunInfo:
    info = workflow.info()
    key = info.first_execution_run_id
    return RunInfo(
        RunId(info.workflow_id),
        launch.plan.workflow_id,
        key,
        launch.max_bytes,
        launch.traceparent or stand_in_parent(key),
        launch.callback_base,
        launch_key=launch.key,
        mask_key=launch.mask_key,
        tracestate=launch.tracestate,
        ancestors=launch.ancestors,
        launchers=launch.launchers,
        session=launch.session,
        memory_queue=launch.memory_queue,
        seat=launch.seat,
        labels=launch.labels,
        shares_lists=Change.SHARED_LISTS in launch.changes,
    )
