"""Decides where a job's scope leads, and when it is refused (MEM-6, MEM-7, MEM-13)."""

from flowdrop_temporal.core.errors import NodeError
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.memory.places import InLedger, InRun, Ledgers, new_session
from flowdrop_temporal.protocol.memory import MAX_KEYS, digest, session_uuid
from flowdrop_temporal.settings import Settings


def own_scope_id(run: RunInfo, scope: str) -> str:
    """What the scope means in this run. It is empty for `global`, and for `user` with no user."""
    ids = {
        "pipeline": run.run_id,
        "workflow": run.workflow_id,
        "session": run.session or _topmost(run),
        "user": run.owner,
    }
    return ids.get(scope) or ""


async def place_of(
    ledgers: Ledgers,
    run: RunInfo,
    settings: Settings,
    scope: str,
    scope_id: str,
    key: str,
    *,
    is_for_writing: bool,
) -> InRun | InLedger | None:
    """Where the key is kept, or None if the scope is refused."""
    if not scope_id and scope in ("session", "user"):
        return None
    is_own_session = scope == "session" and not run.session and scope_id == _topmost(run)
    if is_own_session or (scope == "pipeline" and scope_id in (run.run_id, *run.ancestors)):
        return InRun(ledgers.client, scope_id, digest(scope, key), scope_id == run.run_id)
    if scope != "session":
        return ledgers.key(scope, scope_id, key, settings.memory_idle)

    ledger = ledgers.session(scope_id)
    # The run's own session is missing only if it was deleted, and must not come back then.
    is_another = not run.session or session_uuid(scope_id) != session_uuid(run.session)
    if not (session := await ledger.read()) and is_another:
        session = new_session(scope_id, run.owner, settings.session_idle, None)
        if is_for_writing and not await ledger.start(session):
            session = await ledger.read()
    if not session or session.owner != run.owner:
        return None
    place = ledgers.key_in(session, key)
    if is_for_writing:
        if len(session.parts) >= MAX_KEYS and place.ledger.id not in session.parts:
            raise NodeError(f"a session has at most {MAX_KEYS:,} keys", code="limit_exceeded")
        await ledgers.add_key(session, place)
    return place


def _topmost(run: RunInfo) -> str:
    """The run that keeps the session of a launch that named none."""
    return run.ancestors[0] if run.ancestors else run.run_id
