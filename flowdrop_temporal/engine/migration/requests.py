"""A request to move a run, from its receipt to its end.

A request is judged when it comes. If it is accepted, no job starts, and it is judged again once the
jobs in flight have ended (INT-5), since what they did may stand in its way.
"""

from dataclasses import dataclass, field, replace

from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.journal import Journal
from flowdrop_temporal.engine.migration.assessment import Consequences, assess
from flowdrop_temporal.engine.migration.report import CannotMigrate, Migration
from flowdrop_temporal.engine.state import Interrupt, State
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.graph.versions import version_of
from flowdrop_temporal.jobs.verdicts import Verdict

REMEMBERED = 10
"""Of how many of its latest requests a run can say how they stand."""


@dataclass(frozen=True)
class MigrationRequest:
    id: str
    plan: Plan
    changes: list[str] = field(default_factory=list)  # those that the plan was compiled with
    reason: str | None = None
    by: str | None = None
    callback_base: str | None = None  # for a run that was launched with none


@dataclass(frozen=True)
class Arrival:
    """What an execution that has moved its run tells the next one."""

    request_id: str
    consequences: Consequences
    reason: str | None = None
    by: str | None = None


@dataclass(frozen=True)
class Departure:
    request: MigrationRequest
    state: State
    arrival: Arrival


class Migrations:
    """The part of the engine that moves its run to another plan."""

    def __init__(self, topology: Topology, journal: Journal, jobs: Jobs) -> None:
        self._topology, self._journal, self._jobs = topology, journal, jobs
        self._state = journal.state
        self.pending: MigrationRequest | None = None
        self.withdrawn: list[Interrupt] = []  # their workflows have yet to be told

    def foresee(self, plan: Plan) -> Migration:
        """What a request would come to now. This changes nothing."""
        versions = version_of(self._topology.plan), version_of(plan)
        if self._state.ending:
            has_ended = self._state.finished is not None
            return Migration("refused", *versions, "it has ended" if has_ended else "it is ending")
        if versions[0] == versions[1]:
            # With another request pending, there is something to do: to give that one up.
            return Migration("possible" if self.pending else "unchanged", *versions)
        try:
            _, found = assess(self._topology, Topology(plan), self._without_brief_jobs(plan))
        except CannotMigrate as refusal:
            return Migration("refused", *versions, str(refusal))
        return Migration("possible", *versions, None, found.asked_afresh, found.passed_over)

    def request(self, request: MigrationRequest) -> None:
        """Accept or refuse a request. One that is not refused replaces any that is pending."""
        if request.id in self._state.migrations:
            return
        found = self.foresee(request.plan)
        if found.status != "refused" and self.pending:
            if self._state.migrations[self.pending.id].version == found.version:
                self._note(request.id, replace(found, status="pending"))
                return
            self.refuse(f"a later request, for the version {found.version}, has replaced this one")
        if found.status == "possible" and found.from_version == found.version:
            found = replace(found, status="unchanged")
        elif found.status == "possible":
            found, self.pending = replace(found, status="pending"), request
            self._state.is_migrating = True
        self._note(request.id, found)
        if found.status == "refused":
            self._announce_refusal(found)

    def depart(self) -> Departure | None:
        """Judge the pending request for good. The caller continues as new with the departure."""
        request = self.pending
        assert request
        if self._state.ending:
            self.refuse("it began to end before its jobs in flight had finished")
            return None
        try:
            state, found = assess(self._topology, Topology(request.plan), self._state, request.id)
        except CannotMigrate as refusal:
            self.refuse(str(refusal))
            return None
        return Departure(request, state, Arrival(request.id, found, request.reason, request.by))

    def refuse(self, why: str) -> None:
        """Give up the pending request. The run goes on with the plan that it has."""
        assert self.pending
        asked = self._state.migrations[self.pending.id]
        refused = Migration("refused", asked.from_version, asked.version, why)
        self.pending = None
        self._settle(refused)
        self._announce_refusal(refused)

    def arrive(self, arrival: Arrival) -> None:
        """Begin the first execution under the new plan. Then `withdrawn` have to be cancelled."""
        journal, found = self._journal, arrival.consequences
        asked = self._state.migrations[arrival.request_id]
        self._arrived = replace(
            asked, status="migrated", asked_afresh=found.asked_afresh, passed_over=found.passed_over
        )
        journal.announce(
            "run.migrated",
            from_version=asked.from_version,
            version=asked.version,
            asked_afresh=found.asked_afresh,
            passed_over=found.passed_over,
            reason=arrival.reason,
            by=arrival.by,
        )
        for interrupt in found.withdrawn:
            interrupt.verdict = Verdict(interrupt.id, "cancelled", journal.now())
            journal.announce_interrupt("cancelled", interrupt, reason="migrated")
        for job in found.cancelled:
            job.status, job.finished, job.interrupt_id = "cancelled", journal.now(), None
            job.consent = job.answered = None
            journal.announce_job("cancelled", job, reason="migrated")
        self._jobs.catch_up(found.reached, found.passed_over)
        self.withdrawn = [each for each in found.withdrawn if each.waiting.taken_by]
        if not self.withdrawn:
            self.took_back()

    def took_back(self) -> None:
        """Note that the questions which differ are closed, so that jobs may start and ask anew."""
        self.withdrawn = []
        self._settle(self._arrived)

    def _settle(self, outcome: Migration) -> None:
        """Give the outcome to each request that has waited for this very move."""
        state = self._state
        waited = "pending", outcome.from_version, outcome.version
        state.migrations = {
            id: outcome if (each.status, each.from_version, each.version) == waited else each
            for id, each in state.migrations.items()
        }
        state.is_migrating = bool(self.pending or self.withdrawn)
        self._journal.revise()

    def _note(self, id: str, found: Migration) -> None:
        known = self._state.migrations
        known[id] = found
        older = [k for k in known if not (self.pending and k == self.pending.id)][:-REMEMBERED]
        for forgotten in older:
            del known[forgotten]
        self._journal.revise()

    def _announce_refusal(self, refused: Migration) -> None:
        if self._state.finished is None:
            data = {"version": refused.version, "message": refused.refusal}
            self._journal.announce("run.migration_refused", **data)

    def _without_brief_jobs(self, plan: Plan) -> State:
        """The state as if no pure job had started whose node is gone. Such a job ends at once."""
        state, nodes, ids = self._state, self._topology.nodes, {node.id for node in plan.nodes}
        brief = {
            id: replace(job, started=None)
            for id, job in self._jobs.running.items()
            if nodes[job.node].pure and job.node not in ids and not job.interrupt_id
        }
        return replace(state, jobs=state.jobs | brief)
