"""The interrupt of a prompt that has a panel: it counts the votes, reminds, and escalates.

It has a workflow type of its own, which the first release does not know. So that release's workers
leave it alone, and its API cannot answer past the panel.
"""

from dataclasses import replace

from temporalio import workflow
from temporalio.common import RawValue

from flowdrop_temporal.core.values import Json
from flowdrop_temporal.jobs.verdicts import News, NewsType
from flowdrop_temporal.jobs.votes import Vote
from flowdrop_temporal.jobs.waits.prompt import APPROVAL_WORKFLOW
from flowdrop_temporal.protocol.interrupts import Answer, InterruptInput, InterruptResult
from flowdrop_temporal.protocol.names import VOTES_MEMO_KEY
from flowdrop_temporal.protocol.notices import MAX_QUESTION, Notice, Occasion
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.signals import despite_cancel, is_cancelled, signal, until
from flowdrop_temporal.workflows.interrupt import InterruptWorkflow
from flowdrop_temporal.workflows.notices import Notices

MOST_EVENTS = 200
"""It continues as new above this many events, since clients read the votes from its history."""

ANNOUNCED_IN_FULL = 400
"""The run hears of this many reminders, and then only of number 512, 1,024 and so on.

The same goes for news of channels. So no wait is long enough to fill the run's history.
"""


@workflow.defn(name=APPROVAL_WORKFLOW, sandboxed=False)
class ApprovalWorkflow(InterruptWorkflow):
    """The interrupt of an approval, or of a prompt or a gate that has approvers or channels."""

    @workflow.init
    def __init__(self, raw: RawValue) -> None:
        super().__init__(raw)
        self._argument = unpack(raw, InterruptInput)
        self._voting = self._argument.voting_so_far()
        self._tally, self._panel = self._voting.tally, self._voting.tally.panel
        self._news: list[News] = []  # what the run has yet to be told
        self._notices = Notices(self._voting.notices, self._notice, self._channel_changed)
        self._signals = 0  # how many have changed something
        if not self._argument.voting:
            self._notices.add(self._panel.notify, "opened")

    @workflow.run
    async def run(self, raw: RawValue) -> RawValue:
        return await despite_cancel(self.decide())

    # Signals.

    @signal(Vote)
    def vote(self, vote: Vote) -> None:
        """A vote that was received in time counts, however late a worker sees it."""
        if self.result or self.interrupt.is_overdue(vote.at) or not self._tally.count(vote):
            return
        self._news.append(News(self.interrupt.id, "voted", decision=vote.decision()))
        if self._tally.is_decided:
            self.resolve(Answer(vote.id, vote.at, vote.value, vote.voter.name, vote.traceparent))

    @signal(Answer)
    def answer(self, answer: Answer) -> None:
        """Only votes decide."""

    @signal()
    def remind(self) -> None:
        """Bring the next reminder forward, as a test does."""
        self._voting.next_reminder = self._voting.next_reminder and workflow.time()
        self._signals += 1

    @signal(float)
    def escalate(self, at: float) -> None:
        """Bring the escalation forward, as a test does."""
        self._tally.escalate(at)
        self._signals += 1

    # The wait.

    async def wait(self) -> None:
        """Wait for the result. The run has heard of every vote before this returns."""
        while self._news or not self.result:
            if self._news:
                await self._tell_the_run(self._news.pop(0))
            elif self.extension:
                await self.pass_on_extension()
            elif is_cancelled():
                self.close("cancelled")
            elif self.backstop and workflow.time() >= self.backstop:
                self.close("expired")
            else:
                await self._keep_people_told()
        verdict = replace(self.result.verdict, decisions=self._tally.decisions())
        self.result = InterruptResult(verdict, self.result.winner)

    async def _tell_the_run(self, news: News) -> None:
        if not await self.report_to(self.run_info.run_id, "news", pack(news)):
            self._news.clear()
            self.close("cancelled")  # the run was terminated
        elif news.decision and not self.result:
            # A voter learns from this that the vote counts, so the run must have it first.
            unheard = sum(bool(each.decision) for each in self._news)
            workflow.upsert_memo({VOTES_MEMO_KEY: pack(len(self._tally.votes) - unheard)})

    async def _keep_people_told(self) -> None:
        """Do one thing that is due, or wait until something may be."""
        voting, notices, now = self._voting, self._notices, workflow.time()
        escalation = None if voting.has_escalated else self._tally.escalates_at
        if notices.have_results:
            notices.take_results()
        elif workflow.info().get_current_history_length() > MOST_EVENTS:
            if not notices.are_in_flight:
                self._continue_as_new()
            await self._until_change()
        elif self.interrupt.is_overdue(now):  # the run is about to say so
            await self._until_change()
        elif escalation and now >= escalation:
            voting.has_escalated = True
            self._announce("escalated", to=self._panel.escalate_to)
            notices.add(self._channels(), "escalated")
        elif voting.next_reminder and now >= voting.next_reminder:
            self._remind(now)
        else:
            notices.start_attempts()
            await self._until_change(escalation, voting.next_reminder, notices.next_attempt())

    async def _until_change(self, *times: float | None) -> None:
        signals = self._signals

        def has_changed() -> object:
            is_signalled = self._news or self.result or self.extension or self._signals != signals
            return is_signalled or self._notices.have_results or is_cancelled()

        await until(has_changed, deadline=min(filter(None, (*times, self.backstop)), default=None))

    def _continue_as_new(self) -> None:
        keys = workflow.info().raw_memo
        workflow.continue_as_new(
            pack(replace(self._argument, interrupt=self.interrupt, voting=self._voting)),
            memo={key: workflow.memo_value(key, type_hint=RawValue) for key in keys},
        )

    # Reminders and notices.

    def _remind(self, now: float) -> None:
        """After an outage one reminder goes out, and not each one that was missed."""
        voting, every = self._voting, self._panel.remind_every
        assert every
        voting.reminders, voting.next_reminder = voting.reminders + 1, now + every
        if _is_announced(voting.reminders):
            self._announce("reminded", count=voting.reminders)
        self._notices.add(self._channels(), "reminded")

    def _channels(self) -> list[str]:
        panel = self._panel
        return panel.notify + (panel.escalate_notify if self._voting.has_escalated else [])

    def _notice(self, channel: str, occasion: Occasion) -> Notice:
        panel, run = self._panel, self.run_info
        question = self.interrupt.waiting.shown().message or ""
        return Notice(
            channel,
            occasion,
            self.interrupt.id,
            run.workflow_id,
            question[:MAX_QUESTION] + "…" * (len(question) > MAX_QUESTION),
            panel.approvers + (panel.escalate_to if self._voting.has_escalated else []),
            panel.required - len(self._tally.votes),
            run.callback_base,
        )

    def _channel_changed(self, channel: str, error: str | None) -> None:
        self._voting.channel_changes += 1
        if not _is_announced(self._voting.channel_changes):
            return
        if error:
            self._announce("notice_failed", channel=channel, error=error)
        else:
            self._announce("notice_sent", channel=channel)

    def _announce(self, type: NewsType, **data: Json) -> None:
        self._news.append(News(self.interrupt.id, type, data))


def _is_announced(count: int) -> bool:
    return count <= ANNOUNCED_IN_FULL or count.bit_count() == 1
