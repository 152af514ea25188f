"""A job's wait, from its opening to its verdict (INT-1, INT-3, INT-18, INT-20).

A verdict can come in any phase. The engine announces the verdict only after it has announced the
interrupt, and applies it only once the job is no longer in flight.
"""

from flowdrop_temporal.core.ids import InterruptId, RunId
from flowdrop_temporal.engine.jobs import Jobs
from flowdrop_temporal.engine.journal import Journal
from flowdrop_temporal.engine.state import Ending, Interrupt, SignalKind
from flowdrop_temporal.jobs.children import ChildReport
from flowdrop_temporal.jobs.outcomes import Failed
from flowdrop_temporal.jobs.tasks import Answered
from flowdrop_temporal.jobs.usage import without_usage
from flowdrop_temporal.jobs.verdicts import InterruptStatus, News, Verdict


class Interrupts:
    """Takes each interrupt through its phases, and applies its verdict to its job."""

    def __init__(self, journal: Journal, jobs: Jobs) -> None:
        self._journal, self._state, self._jobs = journal, journal.state, jobs

    def opened(self, interrupt: Interrupt) -> None:
        """Announce that the interrupt exists and can be answered."""
        self._journal.announce_interrupt("created", interrupt, **interrupt.waiting.announced())
        interrupt.phase = "calling"
        while interrupt.early_news:
            self._announce_news(interrupt, interrupt.early_news.pop(0))
        if interrupt.verdict:
            self._journal.announce_interrupt(interrupt.verdict.status, interrupt)

    def called(self, interrupt: Interrupt, failure: Failed | None = None) -> None:
        """Let the job begin to wait. With a `failure`, the interrupt has been closed already."""
        interrupt.phase = "waiting"
        if interrupt.verdict:
            self._apply_verdict(interrupt, interrupt.verdict, failure)
        else:
            self._jobs.move(self._state.jobs[interrupt.job_id], "interrupted")

    def closed(self, verdict: Verdict) -> None:
        """Take the first verdict on an interrupt, in whatever phase, and ignore later ones."""
        interrupt = self._state.interrupts.get(verdict.interrupt_id)
        if not interrupt or interrupt.verdict:
            return
        interrupt.verdict = verdict
        self._journal.revise()
        if interrupt.phase != "opening":
            self._journal.announce_interrupt(verdict.status, interrupt)
        if interrupt.phase == "waiting":
            self._apply_verdict(interrupt, verdict, None)

    def heard(self, news: News) -> None:
        """Take the news of a vote, a reminder or the like, unless the interrupt has its verdict."""
        interrupt = self._state.interrupts.get(news.interrupt_id)
        if not interrupt or interrupt.verdict:
            return
        if interrupt.phase == "opening":
            interrupt.early_news.append(news)
        else:
            self._announce_news(interrupt, news)

    def track(self, run_id: RunId) -> None:
        """Note a child of `job_async` before it starts, to keep its report for a later job."""
        self._state.tracked[run_id] = None

    def passed_on(self, interrupt: Interrupt, action: SignalKind) -> None:
        """Note that the interrupt's sub-workflow is being sent this signal."""
        interrupt.forwarded = action

    def reported(self, report: ChildReport) -> None:
        """Take the report of a sub-workflow that has ended."""
        run_id = report.run_id
        if run_id in self._state.tracked and self._state.tracked[run_id] is None:
            self._state.tracked[run_id] = report
            self._state.spend(report.usage)
            self._journal.revise()
        for interrupt in list(self._state.interrupts.values()):
            if interrupt.waiting.awaits(run_id):
                if not (interrupt.verdict or run_id in self._state.tracked):
                    self._state.spend(report.usage, self._state.jobs[interrupt.job_id])
                status: InterruptStatus = "resolved"
                if interrupt.forwarded == "cancel" and report.status == "cancelled":
                    status = "cancelled" if self._state.ending else "expired"
                value = without_usage(report)
                self.closed(Verdict(interrupt.id, status, self._journal.now(), value))

    def extended(self, interrupt_id: InterruptId, until: float) -> None:
        if (interrupt := self._state.interrupts.get(interrupt_id)) and not interrupt.verdict:
            interrupt.extend(until)
            self._journal.revise()
            if interrupt.phase != "opening":
                self._journal.announce_interrupt("extended", interrupt)

    def close_holds(self, status: InterruptStatus, by: str | None = None) -> bool:
        """Give every hold this verdict. Return False if no job is held."""
        waits = self._state.interrupts.items()
        held = [id for id, each in waits if each.waiting.answered_by == "retry"]
        for id in held:
            self.closed(Verdict(id, status, self._journal.now(), by=by))
        return bool(held)

    def _announce_news(self, interrupt: Interrupt, news: News) -> None:
        if news.decision:
            interrupt.decisions.append(news.decision)
        data = news.decision.shown() if news.decision else news.data
        self._journal.announce_interrupt(news.type, interrupt, **data)

    def _apply_verdict(
        self, interrupt: Interrupt, verdict: Verdict, failure: Failed | None
    ) -> None:
        del self._state.interrupts[interrupt.id]
        job, waiting = self._state.jobs[interrupt.job_id], interrupt.waiting
        job.interrupt_id = None
        is_handled_expiry = verdict.status == "expired" and waiting.on_expiry == "resume"
        if verdict.status == "resolved" or is_handled_expiry:
            answered = Answered(waiting, interrupt.created, verdict)
            if waiting.gives_job == "consent":
                job.consent = answered
            else:
                job.answered = answered if waiting.gives_job == "answer" else None
            self._jobs.move(job, "pending")
        elif failure and verdict.status == "cancelled":
            self._jobs.fail(job, failure)  # INT-20.3
        else:
            # A run that is ending closes its interrupts itself, and that must not count as a
            # cancel.
            if not self._state.ending:
                reason = f"the interrupt of {job.node} is {verdict.status}"  # INT-18
                self._journal.end(Ending("cancelled", {"signal_id": None, "reason": reason}))
            self._jobs.close(job, "cancelled")
