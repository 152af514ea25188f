"""A run that was launched in a session waits for its turn, and passes the turn on when it ends."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from flowdrop_temporal.engine.machine import Engine
from flowdrop_temporal.engine.state import Ending
from flowdrop_temporal.jobs.outcomes import JobError
from flowdrop_temporal.jobs.tasks import RunInfo
from flowdrop_temporal.protocol.memory import TurnReply, TurnRequest
from flowdrop_temporal.protocol.names import BEGIN_TURN_ACTIVITY, END_TURN_ACTIVITY
from flowdrop_temporal.protocol.payloads import pack, unpack
from flowdrop_temporal.workflows.common.signals import until

LONGEST_PAUSE = 300


class SessionTurn:
    """One run's place in its session."""

    def __init__(self, engine: Engine, run: RunInfo) -> None:
        self._engine, self._run = engine, run
        self.is_called = False  # the turn before has said that it is over
        self.is_behind = False  # an earlier turn was found open

    async def wait(self) -> None:
        """Ask for the turn until it comes.

        A turn that is terminated calls nobody. So this also asks unprompted, and less often the
        longer it has waited.
        """
        engine, state = self._engine, self._engine.state
        while state.awaits_turn and not state.ending:
            self.is_called = False
            reply = unpack(await self._perform(BEGIN_TURN_ACTIVITY), TurnReply)
            if reply.refusal:
                error = JobError(
                    message=reply.refusal, code="no_session", node_id=None, retryable=False
                )
                engine.end(Ending("failed", {"error": error}))
            elif reply.chat:
                engine.begin_turn(reply.chat)
            else:
                self.is_behind = True
                pause = min(1 + (workflow.time() - state.started) / 4, LONGEST_PAUSE)
                await until(
                    lambda: self.is_called or state.ending,
                    deadline=workflow.time() + pause,
                    summary="Wait for an earlier turn",
                )

    async def end(self) -> None:
        await self._perform(END_TURN_ACTIVITY)

    async def _perform(self, activity: str) -> RawValue:
        plan = self._engine.topology.plan
        read = {(edge.source, edge.source_port) for edge in plan.edges}
        read |= {(output.node, output.port) for output in plan.outputs}
        wants_history = any(
            (node, port) in read
            for node in plan.contract.chat_nodes
            for port in ("history", "output")
        )
        reply: RawValue = await workflow.execute_activity(
            activity,
            pack(TurnRequest(self._run, wants_history)),
            result_type=RawValue,
            start_to_close_timeout=timedelta(minutes=10),
            heartbeat_timeout=timedelta(seconds=10),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
        )
        return reply
