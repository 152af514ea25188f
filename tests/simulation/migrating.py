"""A world in which the run is also asked, at any moment, to move to an edited plan."""

from collections import Counter
from dataclasses import replace

from flowdrop_temporal.core.values import dumps
from flowdrop_temporal.engine.edge_values import EdgeValues
from flowdrop_temporal.engine.migration.requests import Arrival, MigrationRequest
from flowdrop_temporal.engine.topology import Topology
from flowdrop_temporal.jobs.waits import Wait
from flowdrop_temporal.protocol.payloads import pack, unpack
from tests.simulation.host import SimulatedHost
from tests.simulation.promises import JOB_ENDS, Promises, require
from tests.simulation.revisions import revised
from tests.simulation.world import World

MOST_REQUESTS = 6


class MigrationPromises(Promises):
    """All the other promises hold too, but for what a move is meant to change."""

    def __init__(self, plan, max_parallel):
        super().__init__(plan, max_parallel)
        self._finished = set()  # the nodes that have a result, and no loop has come round to since
        self._rounds = {}  # when each loop's round began
        self._questions = {}  # the job, the settings and the inputs for which each prompt was made
        self._touched = set()  # the prompts whose node a move has changed, or fed in another way
        self.taken_back = set()
        self.is_holding = False  # a request is accepted, and the run has yet to move

    def moved(self, plan):
        old, self._plan = self._plan, plan
        for id, (node, *_) in self._questions.items():
            if _as_asked(old, node) != _as_asked(plan, node):
                self._touched.add(id)
        self._items = {k: v for k, v in self._items.items() if v or k in _ids(plan)}

    def started(self, task, in_flight):
        require(not self.is_holding, "no job starts while a migration is pending", task)
        is_repeat = not task.call_path and task.node.id in self._finished
        require(not is_repeat, "no finished job repeats", task)
        for answer in filter(None, (task.answered, task.consent)):
            if asked := self._questions.get(answer.waiting.id):
                now = task.node.id, task.node.settings, task.inputs
                is_same = asked[:2] == now[:2] and _given(asked[2]) == _given(now[2])
                require(is_same, "no answer passes to another question", asked, task)
        super().started(task, in_flight)

    def returned(self, task, outcome):
        if isinstance(outcome, Wait) and outcome.answered_by == "person":
            self._questions[outcome.id] = task.node.id, task.node.settings, task.inputs
        super().returned(task, outcome)

    def in_flight(self, job_ids, state):
        for loop in self._plan.loops:
            if (began := state.rounds[loop.head].began) != self._rounds.get(loop.head, 0):
                self._finished -= {k for node in loop.body for k in self._below(node) if began}
                self._rounds[loop.head] = began
        super().in_flight(job_ids, state)

    def _job_ended(self, job):
        if self._events[-1].data.get("reason") == "migrated":
            self._ended[job.id] = "skipped"  # it has left no result, and does not end the run
            return
        if job.outputs is not None and not job.parent:
            self._finished.add(job.node)
        super()._job_ended(job)

    def _interrupt_changed(self, type, data):
        if data.get("reason") == "migrated" and (id := data["interrupt_id"]) in self._questions:
            require(id in self._touched, "a question that is the same stays open", data)
            self.taken_back.add(id)
            self._verdicts[id] = self._events[-1].interrupt.verdict  # so no later one counts
        elif data.get("reason") == "migrated":
            kind = self._interrupts[data["interrupt_id"]]
            require(kind == "hold", "a wait for a machine stays open", data)
        super()._interrupt_changed(type, data)

    def ended(self, state, result, open_interrupts, open_children):
        self._owed = [id for id in self._owed if id not in self._touched]
        # The run does not wait for the verdict on a question that it has taken back.
        super().ended(state, result, open_interrupts.keys() - self.taken_back, open_children)
        require(not state.is_migrating, "a run leaves nothing pending")
        if not (self._stopped or self._outcome):
            values = EdgeValues(Topology(self._plan), state)
            left = [k for k in _ids(self._plan) if not (values.lacking(k) or k in state.visited)]
            require(not left, "a completed run has run each node that was ready", left)

    def _every_job_ended_once(self):
        jobs = [entry.job for entry in self._events if entry.type in JOB_ENDS]
        ids = Counter(job.id for job in jobs)
        begun = {entry.data["job_id"] for entry in self._events if entry.type == "job.started"}
        require(set(ids.values()) == {1} and begun <= ids.keys(), "every job ends once", ids)
        require({job.node for job in jobs} >= _ids(self._plan), "every node runs or is skipped")


def _ids(plan):
    return {node.id for node in plan.nodes}


def _given(inputs):
    return {port: value for port, value in inputs.items() if not port.startswith("__")}


def _as_asked(plan, id):
    settings = [(node.settings, node.gate) for node in plan.nodes if node.id == id]
    edges = {edge for edge in plan.edges if edge.target == id}
    return settings, edges, [each for each in plan.contract.inputs if each.node == id]


class MigratingHost(SimulatedHost):
    promises_of = MigrationPromises
    moves, _arrival = 0, None

    def can_hand_over(self):
        return True

    def migrate(self, departure):
        if self._dice.random() < 0.05:
            return "its state is too large"
        self._check()
        self.state, self.topology = departure.state, Topology(departure.request.plan)
        self._arrival, self.moves = unpack(pack(departure.arrival), Arrival), self.moves + 1
        self.promises.moved(self.topology.plan)
        self._nodes.follow(self.topology.plan)
        return super().continue_as_new()

    def continue_as_new(self):
        self._check()  # a refusal may have been announced
        super().continue_as_new()

    def _prepare(self, engine):
        if arrival := self._arrival:
            self._arrival = None
            engine.migrations.arrive(arrival)

    def _check(self):
        self.promises.is_holding = self.engine.migrations.pending is not None
        super()._check()
        if not self.engine.migrations.withdrawn:
            untold = [k for k in self.promises.taken_back if self.interrupts.get(k, "") is None]
            require(not untold, "a question that is taken back is closed", untold)

    async def run_task(self, task):
        """A question that is asked afresh has a new id, as a real one has."""
        ran = await super().run_task(task)
        if isinstance(last := ran.outcomes[-1], Wait):
            ran.outcomes[-1] = replace(last, id=f"{last.id}@{self.moves}")
        return ran


class MigratingWorld(World):
    host_of, option = MigratingHost, "--migrating "

    def __init__(self, seed):
        super().__init__(seed)
        self.meddling /= 4  # so that more runs last
        self._eagerness, self._requests = self._dice.choice([0.05, 0.15, 0.4]), []

    def run(self):
        tally = super().run()
        for entry in self.host.events:
            if entry.type == "run.migrated":
                tally["asked afresh"] += bool(entry.data["asked_afresh"])
                tally["passed over"] += bool(entry.data["passed_over"])
                tally["moves in completed runs"] += tally["runs completed"]
            tally["started over"] += (entry.type, entry.data.get("reason")) == _STARTS_OVER
        return tally

    def story(self):
        def drawn(plan):
            edges = (f"{k.source}.{k.source_port}>{k.target}.{k.target_port}" for k in plan.edges)
            return f"{plan.version}: {' '.join(edges)} {plan.loops}"

        plans = [drawn(request.plan) for request in self._requests]
        return "\n".join([*plans, super().story()])

    def _advance(self):
        dice, requests = self._dice, self._requests
        if len(requests) == MOST_REQUESTS or dice.random() > self._eagerness:
            return super()._advance()
        if requests and dice.random() < 0.1:
            return "migrate", dice.choice(requests).id
        focus = [job.node for job in self.host.state.jobs.values()]
        version = f"v{len(requests)}"
        plan = revised(self.host.topology.plan, dice, version, focus)
        requests.append(MigrationRequest(version, plan))
        return "migrate", version

    def _migrate(self, id):
        run = self.host
        request = next(each for each in self._requests if each.id == id)
        before = dumps(run.state)
        run.engine.migrations.foresee(request.plan)
        require(dumps(run.state) == before, "a dry run changes nothing")
        run.engine.migrations.request(request)

    def _compare_with_a_plain_run(self):
        """A plain run has one plan."""


_STARTS_OVER = "job.cancelled", "migrated"
