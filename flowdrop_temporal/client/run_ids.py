"""Which ids a run may have, and when a second launch under one id is a repeat of the first."""

from flowdrop_temporal.client import rpc
from flowdrop_temporal.core.errors import ConflictError, InputError
from flowdrop_temporal.core.values import Json, equal
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.names import (
    INTERRUPT_PREFIX,
    LINE_PREFIX,
    MAILBOX_PREFIX,
    MEMORY_PREFIX,
    PARCEL_PREFIX,
    RERUN_LINK_PREFIX,
    SESSION_PREFIX,
    WATCHDOG_PREFIX,
    WEBHOOKS_PREFIX,
)
from flowdrop_temporal.protocol.runs import Launch

_OUR_PREFIXES = (
    INTERRUPT_PREFIX,
    MAILBOX_PREFIX,
    PARCEL_PREFIX,
    WATCHDOG_PREFIX,
    WEBHOOKS_PREFIX,
    SESSION_PREFIX,
    MEMORY_PREFIX,
    RERUN_LINK_PREFIX,
    LINE_PREFIX,
)


def checked_id(id: str | None, plan: Plan) -> str:
    """The id that the caller chose for a run, or else a new one."""
    id = rpc.new_id(plan.workflow_id) if id is None else id
    if not rpc.is_valid_id(id) or id.startswith(_OUR_PREFIXES):
        raise InputError(
            f"A run's id is up to {rpc.MAX_ID_LENGTH} printable characters with no '/', and"
            f" does not begin with {' or '.join(_OUR_PREFIXES)}."
        )
    return id


def refuse_another_launch(id: str, existing: Launch, wanted: Launch) -> None:
    """Raise `ConflictError` unless `wanted` repeats the launch that already has this id.

    The workflow's content is not compared, so a caller's retry still succeeds after a deploy.
    """
    theirs, ours = identity_of(existing), identity_of(wanted)
    parts = (what for what in ours | theirs if not equal(theirs.get(what), ours.get(what)))
    if differs := next(parts, None):
        # Another workflow is not named, since the caller may be limited to their own.
        whose = "" if differs == "its workflow" else f" of the workflow {wanted.plan.workflow_id}"
        taken = f"The id {id!r} belongs to a run{whose}"
        advice = "Choose another id: see 'A used id' in the changelog."
        raise ConflictError(
            f"{taken}, whose launch differs in {differs}. {advice}", code="ID_TAKEN"
        )


def identity_of(launch: Launch) -> dict[str, Json]:
    """The parts in which two launches must agree to be the same, keyed by words for an error."""
    given = launch.state or launch
    source = launch.source and {"where it carries on from": [launch.source.from_node]}
    return (
        (source or {})
        | {
            "its workflow": launch.plan.workflow_id,
            "its inputs": given.inputs,
            "its message": given.message,
            "the run that it repeats": launch.rerun_of,
        }
        | ({} if launch.session is None else {"its session": launch.session})
    )
