"""`chat`: a conversation at the terminal, in which each line is a turn of a session."""

import asyncio
import shlex
import sys
from contextlib import aclosing, suppress

from flowdrop_temporal.cli import hosting
from flowdrop_temporal.cli.foreground import INTERRUPTED, hosted, watch
from flowdrop_temporal.cli.keyboard import Keyboard
from flowdrop_temporal.cli.output import one_line, say
from flowdrop_temporal.cli.prompts import Prompter, UnansweredError
from flowdrop_temporal.cli.running import RunArguments, launcher_in, tell_of_earlier_turns
from flowdrop_temporal.cli.turn_display import TurnDisplay, in_margin
from flowdrop_temporal.client.descendants import asks_below
from flowdrop_temporal.client.flowdrop import FlowDrop
from flowdrop_temporal.client.rpc import new_id
from flowdrop_temporal.client.run import Run
from flowdrop_temporal.client.sessions import SessionRecord
from flowdrop_temporal.client.transcripts import Line, message_of
from flowdrop_temporal.core.errors import InputError, TooLargeError
from flowdrop_temporal.core.values import LaunchInputs
from flowdrop_temporal.graph.chat import chat_inputs, message_input
from flowdrop_temporal.graph.input_checks import RefusedInputs, check_inputs
from flowdrop_temporal.graph.plan import Plan
from flowdrop_temporal.protocol.memory import digest, session_uuid
from flowdrop_temporal.protocol.names import OWN_QUEUE

RECALLED_MESSAGES, RECALLED_CHARACTERS = 10, 2000
"""How much of the earlier turns is shown when a session is taken up again."""


async def chat(source: RunArguments, session: str | None, port: int | None) -> int:
    """Talk until the input ends or the user leaves, and return the command's exit status."""
    async with source.connected(checks_inputs=False) as (flowdrop, plan, inputs):
        _check(plan, inputs)
        name = new_id(plan.workflow_id) if session is None else session
        conversation = Conversation(flowdrop, name, await launcher_in(flowdrop, name), port)
        await conversation.open()
        stop = hosting.stop_signal()
        talking = asyncio.create_task(conversation.talk(plan, inputs))
        stopping = asyncio.create_task(stop.wait())
        await asyncio.wait([talking, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        talking.cancel()
        try:
            with suppress(asyncio.CancelledError, UnansweredError):
                await talking
        finally:
            conversation.say_how_to_go_on(was_named=session is not None)
    return INTERRUPTED if stop.is_set() else int(conversation.has_failed)


def _check(plan: Plan, inputs: LaunchInputs) -> None:
    """Refuse inputs that no message could mend, before the user has typed one."""
    taker = message_input(plan.contract, inputs)
    try:
        check_inputs(plan.contract, chat_inputs(plan.contract, "", inputs))
    except RefusedInputs as refusal:
        if refusal.inputs != [taker]:
            raise
    if not (taker or plan.contract.chat_nodes):
        advice = "Add a chat_input, or an input named message."
        say(f"warning: no node gets what you type. {advice}", "yellow")


class Conversation:
    """One visit to a session."""

    def __init__(self, flowdrop: FlowDrop, name: str, by: str | None, port: int | None) -> None:
        self._flowdrop, self._name, self._by, self._port = flowdrop, name, by, port
        self._keyboard = Keyboard(echoes=True)
        self._session: SessionRecord | None = None
        self._open_run: str | None = None
        self._has_turns = self.has_failed = False

    async def open(self) -> None:
        """Find the session, if it has begun. Another user's raises `NotFoundError`."""
        sessions = self._flowdrop.sessions
        if await sessions.exists(self._name):
            self._session, self._has_turns = await sessions.get(self._name, by=self._by), True
        say(f"Session {one_line(self._name)}. Each line is a message. Ctrl-D leaves.", "bold")
        if self._session:
            await self._recall(self._session)

    async def talk(self, plan: Plan, inputs: LaunchInputs) -> None:
        flowdrop = self._flowdrop
        for run_id in self._session.open_runs if self._session else ():
            await self._take_up(flowdrop.run(run_id))
        # The queue is the session's, so that the next visit serves whatever this one leaves on it.
        flowdrop.task_queue = OWN_QUEUE + digest(flowdrop.task_queue, session_uuid(self._name))
        async with hosted(flowdrop, plan, self._port):
            while (message := await self._keyboard.ask()) is not None:
                if message.strip() and (run := await self._start(plan, inputs, message)):
                    await self._follow(flowdrop, run, plan)

    def say_how_to_go_on(self, *, was_named: bool) -> None:
        if self._open_run:
            cancel = shlex.join(["flowdrop-temporal", "cancel", self._open_run])
            say(f"The turn is still open. To give it up: {cancel}", "dim")
        if self._has_turns:
            words = sys.argv[1:] if was_named else [*sys.argv[1:], "--session", self._name]
            say(f"To carry on: {shlex.join(['flowdrop-temporal', *words])}")

    async def _start(self, plan: Plan, inputs: LaunchInputs, message: str) -> Run | None:
        """Begin a turn. A message that is refused ends nothing, and gives None."""
        flowdrop, name, by = self._flowdrop, self._name, self._by
        inputs = chat_inputs(plan.contract, message, inputs)
        self._has_turns = True  # first, as the user may leave while it starts
        try:
            run = await flowdrop.start(plan, inputs, message=message, session=name, by=by)
        except (InputError, TooLargeError) as error:
            say(f"error: {error}", "red")
            self.has_failed = True
            return None
        await tell_of_earlier_turns(flowdrop, name, by)
        return run

    async def _take_up(self, run: Run) -> None:
        """Show a turn that was left open from its beginning, and serve it to its end."""
        launch, queue = await run.launch(), (await run.summary()).task_queue
        say(f"> {one_line(message_of(launch))}")
        if not queue.startswith(OWN_QUEUE):
            say(f"  This turn runs on the workers of the task queue {queue}.", "dim")
        theirs = FlowDrop(self._flowdrop.client, task_queue=queue, public_url=launch.callback_base)
        async with hosted(theirs, launch.plan, self._port):
            await self._follow(theirs, run, launch.plan)

    async def _follow(self, flowdrop: FlowDrop, run: Run, plan: Plan) -> None:
        self._open_run, display = run.id, TurnDisplay(run, plan)
        prompter = Prompter(flowdrop, [], display.hidden, self._keyboard, waits=False)
        try:
            await watch(flowdrop, run, prompter, display.show, with_items=asks_below(plan))
            result = await run.result()
        except asyncio.CancelledError:
            display.note("Jobs in flight finish first. Ctrl-C again stops at once.")
            raise
        finally:
            display.end_line()
        self._open_run = None
        self.has_failed |= result.status == "failed"
        display.show_end(result)

    async def _recall(self, session: SessionRecord) -> None:
        recent: list[Line] = []
        async with aclosing(self._flowdrop.sessions.lines(session, only_ended=True)) as lines:
            async for line in lines:
                if line["content"] and line["role"] != "log" and "interrupt" not in line:
                    recent.append(line)
                if len(recent) == RECALLED_MESSAGES:
                    break
        for line in reversed(recent):
            if len(text := line["content"]) > RECALLED_CHARACTERS:
                text = f"{text[:RECALLED_CHARACTERS]}..."
            mark = "> " if line["role"] == "user" else ""
            say(in_margin(text) if line["role"] == "assistant" else mark + one_line(text), "dim")
