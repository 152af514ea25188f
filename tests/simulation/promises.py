"""What must hold in every run. These checks keep their own books, apart from the engine's."""

from collections import Counter

from flowdrop_temporal.engine.routing import is_followed
from flowdrop_temporal.engine.state import NodeResult
from flowdrop_temporal.jobs.keys import job_key
from flowdrop_temporal.jobs.outcomes import Calling, Completed, Iterating
from flowdrop_temporal.jobs.verdicts import Verdict

JOB_ENDS = ("job.completed", "job.failed", "job.skipped", "job.cancelled")
VERDICTS = ("interrupt.resolved", "interrupt.cancelled", "interrupt.expired")
RUN_KEY = "00000000-0000-4000-8000-000000000000"


class Broken(AssertionError):
    """A promise that was not kept."""


def require(condition, promise, *evidence):
    if not condition:
        raise Broken("\n  ".join([promise, *map(repr, evidence)]))


class Promises:
    def __init__(self, plan, max_parallel):
        self._plan, self._max_parallel = plan, max_parallel
        self._events = []
        self._pending = None  # "cancel" or "pause"
        self._refusals = {}
        self._outcome = None  # that the first cause to end the run gives it
        self._stopped = False
        self._verdicts = {}  # the first on each interrupt
        self._owed = []  # the interrupts whose job has to run again
        self._votes = {}  # on each interrupt: those that the run has heard of, and not announced
        self._uses = Counter()
        self._consents = {}  # the job of each
        self._results = {}  # by job id, until their end is announced
        self._items = {}  # those that each foreach has yet to hand out, until it completes
        self._may_leave = set()  # each foreach whose `break` has been reached
        self._interrupts = {}  # the type of each open one
        self.created = set()  # the interrupts whose workflow was ever started
        self._calls = {}  # the outputs of each call, by the caller's job id and the call's id
        self._keys, self._ended = {}, {}  # the job of each key, and the status of each job

    def _may_start(self, what):
        require(not self._pending, "no job starts while a signal is pending", self._pending, what)
        require(not (self._outcome or self._stopped), "no job starts once the run is ending", what)

    # Jobs.

    def started(self, task, in_flight):
        self._may_start(task)
        self._no_item_is_dropped(task.node.id)  # a foreach has a task only for a new list
        nodes = [each.node.id for each in in_flight if not each.call_path]
        require(len(set(nodes)) == len(nodes), "the graph gives a node one job at a time", task)
        require(len(in_flight) <= self._max_parallel, "no more jobs run at once than the limit")
        owner = self._keys.setdefault(job_key(RUN_KEY, task), task.job_id)
        is_repeat = self._ended.get(owner) == "skipped"  # which leaves no result to count by
        require(owner == task.job_id or is_repeat, "each job has a key of its own", task)
        if calls := self._calls.get(task.job_id):
            results = [(result.id, result.outputs) for result in task.results]
            require(results == list(calls.items()), "a caller gets each result, in order", task)
        if task.answered:
            self._use(task.answered.verdict)
        if task.consent and self._consents.get(task.consent.waiting.id) != task.job_id:
            self._consents[task.consent.waiting.id] = task.job_id  # it covers the job's retries
            self._use(task.consent.verdict)

    def calling(self, task, is_created):
        require(is_created, "the interrupt exists before the call goes out", task)
        require(not task.answered, "an answer is used once, and not for the next call", task)

    def in_flight(self, job_ids, state):
        for id in job_ids:
            is_running = id in state.jobs and state.jobs[id].status == "running"
            require(is_running and state.finished is None, "a job is never cut off", id)

    def returned(self, task, outcome):
        if isinstance(outcome, Completed):
            self._results[task.job_id] = outcome.outputs
            self._stopped |= outcome.stop
        elif isinstance(outcome, Iterating):
            self._items[task.node.id] = list(outcome.items)
            self._may_leave.discard(task.node.id)
        elif isinstance(outcome, Calling):
            self._calls[task.job_id] = {call.id: "under way" for call in outcome.calls}

    def _no_item_is_dropped(self, node):
        require(node not in self._items, "no item is dropped", node, self._items.get(node))

    # Signals and answers.

    def signal_answered(self, signal, refusal):
        if signal.id in self._refusals:
            require(
                refusal == self._refusals[signal.id],
                "a repeated signal gets the same answer",
                signal,
            )
            return
        self._refusals[signal.id], pending = refusal, self._pending
        is_acceptable = {
            "cancel": not pending or (pending == "pause" and signal.force),
            "pause": not pending,
            "resume": pending == "pause",
            "retry": pending != "cancel" and "hold" in self._interrupts.values(),
        }[signal.action] and self._events[-1].type != "run.completed"
        require(is_acceptable == (not refusal), "signals follow INT-16", signal, pending, refusal)
        if is_acceptable and signal.action != "retry":
            self._pending = None if signal.action == "resume" else signal.action
        if self._pending == "cancel":
            self._outcome = self._outcome or "cancelled"

    def decided(self, verdict, waiting):
        if self._verdicts.setdefault(waiting.id, verdict) is verdict:
            resumes = (verdict.status, waiting.on_expiry) == ("expired", "resume")
            if verdict.status == "resolved" or resumes:
                self._owed.append(waiting.id)

    def heard(self, news):
        if news.interrupt_id not in self._verdicts:
            self._votes.setdefault(news.interrupt_id, []).append(news.decision.by)

    def reported(self, report, state, time):
        """A child's report is a verdict for each wait on it."""
        for interrupt in state.interrupts.values():
            if interrupt.waiting.awaits(report.run_id):
                status = "resolved"
                if (interrupt.forwarded, report.status) == ("cancel", "cancelled"):
                    status = "cancelled" if state.ending else "expired"
                value = {key: each for key, each in vars(report).items() if key != "usage"}
                self.decided(Verdict(interrupt.id, status, time, value), interrupt.waiting)

    def _use(self, verdict):
        id = verdict.interrupt_id
        self._uses[id] += 1
        require(verdict == self._verdicts[id], "the first answer wins", verdict)
        require(id in self._owed and self._uses[id] == 1, "an answer is used once", verdict)

    # Events.

    def announced(self, entries):
        for entry in entries:
            last = self._events[-1].type if self._events else None
            require(last != "run.completed", "run.completed is the last event", entry)
            require(entry.seq == len(self._events) + 1, "seq has no gaps", entry)
            self._events.append(entry)
            if entry.type == "job.started":
                self._may_start(entry)
            elif entry.job:
                self._job_ended(entry.job)
            elif entry.type.startswith("interrupt."):
                self._interrupt_changed(entry.type, entry.data)

    def _job_ended(self, job):
        outputs = self._results.pop(job.id, job.outputs)
        require(job.outputs == outputs, "what a job returns is recorded", job)
        self._ended[job.id] = job.status
        if job.parent:
            self._calls[job.parent][job.call_id] = outputs if job.status == "completed" else None
        else:
            self._note_breaks(job)
        if job.status == "failed":
            self._outcome = self._outcome or (None if job.routed else "failed")
        elif job.status == "cancelled" and not self._stopped:  # its interrupt had no answer
            self._outcome = self._outcome or "cancelled"
        elif job.status == "completed" and "iterationCount" in outputs.get("state_update", ()):
            self._outcome = self._outcome or "failed"
        elif job.status == "completed" and "loop_active" in outputs:
            require(job.node in self._items, "a foreach goes over its latest items alone", job)
            items = self._items[job.node]
            if outputs["loop_active"]:
                is_next = items and outputs["current_item"] == items.pop(0)
                require(is_next, "a foreach gives each item once, in order", job)
            else:
                may_end = not items or job.node in self._may_leave or self._fed_no_node(job.node)
                require(may_end, "no item is dropped", job, items)
                del self._items[job.node]

    def _note_breaks(self, job):
        node = next(node for node in self._plan.nodes if node.id == job.node)
        execution = NodeResult(job.node, 0, 0, job.outputs, job.routed)
        for edge in self._plan.edges if job.outputs is not None else ():
            if edge.breaks and edge.source == job.node and is_followed(edge, node, execution):
                left = next(k for k in reversed(self._plan.loops) if edge.target in k.body)
                around = (k for k in self._items if job.node in self._below(k))
                self._may_leave |= {edge.target, *(k for k in around if k in left.body)}

    def _below(self, node):
        found = [node]
        for source in found:
            edges = (k for k in self._plan.edges if k.target_port != "loop_back")
            found += {k.target for k in edges if k.source == source}.difference(found)
        return found

    def _fed_no_node(self, head):
        """With its last item. The others would feed none either."""
        fed = {
            k.target for k in self._plan.edges if k.source == head and k.target_port != "loop_back"
        }
        for entry in reversed(self._events[:-1]):
            if entry.job and entry.job.node == head:
                return True
            if (
                entry.job
                and not entry.job.parent
                and entry.job.node in fed
                and "loop_active" not in (entry.job.outputs or ())
            ):
                return False
        return False

    def _interrupt_changed(self, type, data):
        id = data["interrupt_id"]
        is_open = id in self._interrupts
        require(is_open != (type == "interrupt.created"), "an interrupt's events are in order", id)
        votes, promise = self._votes.get(id), "each vote is announced once, in order"
        if type == "interrupt.voted":
            require(votes and votes.pop(0) == data["by"], promise, data)
        elif type in VERDICTS:
            require(not votes, promise, votes)
            del self._interrupts[id]
        elif not is_open:
            self._interrupts[id] = data["interrupt_type"]

    # The end.

    def ended(self, state, result, open_interrupts, open_children):
        types, outcome = [entry.type for entry in self._events], self._outcome or "completed"
        require(types[-1] == "run.completed", "run.completed is the last event", types)
        status = self._events[-1].data["status"]
        require(status == outcome, "the first cause to end a run stands", outcome, status)
        cancels = [at for at, type in enumerate(types) if type == "run.cancelled"]
        expected = [len(types) - 2] if outcome == "cancelled" else []
        require(cancels == expected, "run.cancelled comes directly before run.completed", types)

        left = [state.jobs, state.queue, state.interrupts, state.signal, self._interrupts]
        left += [open_interrupts, open_children if outcome != "completed" else None]
        require(not any(left), "a run leaves nothing pending", left)
        require(not self._results, "what a job returns is recorded", self._results)
        skipped = result.metadata["skipped_node_ids"]
        require(state.latest.keys().isdisjoint(skipped), "a node with a result is not skipped")
        if not (self._stopped and outcome == "completed"):
            self._every_job_ended_once()
        if not (self._stopped or self._outcome):
            unused = [id for id in self._owed if not self._uses[id]]
            require(not unused, "an answer is never lost", unused)
            left = state.held, *(each.reentries for each in state.rounds.values())
            require(not any(left), "a completed run has no work left", left)
            for node in self._items:
                self._no_item_is_dropped(node)

    def _every_job_ended_once(self):
        jobs = [entry.job for entry in self._events if entry.type in JOB_ENDS]
        ids = sorted(int(job.id) for job in jobs)
        require(ids == list(range(1, len(ids) + 1)), "every job ends once", ids)
        nodes = {node.id for node in self._plan.nodes}
        require({job.node for job in jobs} == nodes, "every node runs or is skipped")  # BR-7
