"""Reads the votes on a prompt from its workflow's history, and says why one is refused."""

from collections.abc import Iterable
from dataclasses import replace

from temporalio.client import Client
from temporalio.common import RawValue

from flowdrop_temporal.client import rpc
from flowdrop_temporal.core.errors import ConflictError, FlowDropError, InputError, NotAskedError
from flowdrop_temporal.jobs.verdicts import Decision, InterruptStatus, Verdict
from flowdrop_temporal.jobs.votes import GROUP, Panel, Tally, Vote, Voter, VoteRefusal
from flowdrop_temporal.protocol.interrupts import InterruptInput
from flowdrop_temporal.protocol.payloads import unpack_known
from flowdrop_temporal.settings import Principal

MAX_COMMENT = 2000
MAX_NAME = 1000


def voter_of(by: Principal | str | None, groups: Iterable[str] = ()) -> Voter:
    if isinstance(by, Principal):
        return Voter(by.identity, by.name, sorted(by.groups), by.email)
    if not isinstance(by, str | None) or len(by or "") > MAX_NAME:
        raise InputError(f"`by` must be text, of {MAX_NAME:,} characters at most.")
    named = [groups] if isinstance(groups, str) else list(groups)
    if not all(isinstance(each, str) for each in named):
        raise InputError("`groups` must be a list of names.")
    return Voter((by or "").strip(), by, named)


def checked_comment(comment: object) -> str | None:
    if not isinstance(comment, str | None) or len(comment or "") > MAX_COMMENT:
        raise InputError(f"A comment is text, of {MAX_COMMENT:,} characters at most.")
    return (comment or "").strip() or None


def as_stored(voter: Voter, panel: Panel) -> Voter:
    """The voter with only the groups that the panel names, as a person may be in hundreds."""
    named = {*panel.approvers, *panel.escalate_to}
    return replace(voter, groups=[each for each in voter.groups if GROUP + each in named])


async def stored_tally(client: Client, execution: rpc.Handle, argument: InterruptInput) -> Tally:
    """The tally with every vote that the server has stored, even if no worker has seen it."""
    tally = argument.voting_so_far().tally
    with rpc.translated(f"{execution.id} is past the namespace's retention"):
        history = await execution.fetch_history(rpc_timeout=rpc.TIMEOUT)
    for event in history.events:
        signal = event.workflow_execution_signaled_event_attributes
        if signal.signal_name not in ("vote", "escalate"):
            continue
        try:
            [raw] = await rpc.through_codec(client, execution.id, signal.input.payloads, RawValue)
            if signal.signal_name == "escalate":
                tally.escalate(unpack_known(raw, float))
            elif not argument.interrupt.is_overdue((vote := unpack_known(raw, Vote)).at):
                tally.count(vote)
        except ValueError:  # the workflow ignores a malformed signal too
            continue
    return tally


def refused(why: VoteRefusal, tally: Tally) -> FlowDropError:
    match why:
        case "SELF_APPROVAL":
            return NotAskedError("Whoever launched a run cannot vote on it.", code=why)
        case "NOT_ASSIGNED":
            return NotAskedError("This prompt asks other people.")
        case "ALREADY_ANSWERED":
            return ConflictError("You have voted already, and that vote stands.", code=why)
    return not_pending("resolved", _deciders(tally.decisions()))


def already(verdict: Verdict) -> ConflictError:
    return not_pending(verdict.status, _deciders(verdict.decisions) or [verdict.by])


def _deciders(decisions: list[Decision]) -> list[str | None]:
    """The names of those who decided: the one who said no, or else everyone who voted."""
    return [k.by for k in decisions if k.approved is False] or [k.by for k in decisions]


def not_pending(status: InterruptStatus, by: Iterable[str | None] = ()) -> ConflictError:
    code = "INTERRUPT_EXPIRED" if status == "expired" else "INTERRUPT_NOT_PENDING"
    names = " and ".join(filter(None, by)) if status == "resolved" else ""
    return ConflictError(
        f"The interrupt is already {status}{names and f', by {names}'}.", code=code
    )
