"""Chooses which of a run's events are posted, and hands them to the run's webhooks workflow.

A run posts its own `run.*` events and the events of its prompts. A sub-workflow posts only the
latter, and starts a workflow for that only once it has a prompt.
"""

from dataclasses import replace
from itertools import islice

from flowdrop_temporal.core.ids import InterruptId
from flowdrop_temporal.core.stored import without_additions
from flowdrop_temporal.core.values import Json
from flowdrop_temporal.engine.changes import Change
from flowdrop_temporal.engine.state import Interrupt, JournalEntry, State
from flowdrop_temporal.protocol.names import WEBHOOKS_PREFIX, WEBHOOKS_WORKFLOW
from flowdrop_temporal.protocol.payloads import pack
from flowdrop_temporal.protocol.runs import Launch
from flowdrop_temporal.protocol.webhooks import Outbox
from flowdrop_temporal.workflows.common.commands import Commands
from flowdrop_temporal.workflows.common.signals import tell

MAX_LISTED_WAITS = 100


class WebhookFeed:
    """One execution's side of its run's webhooks."""

    def __init__(self, launch: Launch, state: State, commands: Commands) -> None:
        self._launch, self._state, self._commands = launch, state, commands
        self._has_prompts = Change.PROMPT_WEBHOOKS in launch.changes
        self.prompt_webhooks = launch.prompt_webhooks  # for the next execution's launch

    def would_lose(self, unpublished: list[JournalEntry]) -> bool:
        """Whether a continue-as-new has to wait until these have been handed over."""
        is_on = self._launch.has_webhooks and self._has_prompts
        return is_on and bool(self._chosen(unpublished))

    async def hand_over(self, entries: list[JournalEntry]) -> None:
        if not (events := self._chosen(entries)):
            return
        commands, is_child = self._commands, not self._launch.webhooks
        id, run = WEBHOOKS_PREFIX + commands.run.key, without_additions(commands.run)
        if events[0].type == "run.started" or (is_child and self.prompt_webhooks == "on"):
            self.prompt_webhooks = "started" if is_child else self.prompt_webhooks
            run = replace(run, tracestate=commands.run.tracestate)
            outbox = pack(Outbox(run, events, is_of_a_child=is_child))
            await commands.start(WEBHOOKS_WORKFLOW, id, outbox, "Webhooks")
        else:
            await tell(id, "post", pack(Outbox(run, events)))

    def _chosen(self, entries: list[JournalEntry]) -> list[JournalEntry]:
        if not self._has_prompts:
            return [each for each in entries if each.type.startswith("run.")]
        closed = {each.interrupt.id: each.interrupt for each in entries if each.interrupt}
        chosen: list[JournalEntry] = []
        for entry in entries:
            if entry.type.startswith("interrupt."):
                id: InterruptId = entry.data["interrupt_id"]
                interrupt = closed.get(id) or self._state.interrupts.get(id)
                if interrupt and interrupt.waiting.answered_by == "person":
                    chosen.append(replace(entry, interrupt=None))
            elif not self._launch.webhooks:
                # This tells the webhooks' workflow of a sub-workflow to end, and is not posted.
                if entry.type == "run.completed" and (chosen or self.prompt_webhooks == "started"):
                    chosen.append(entry)
            elif entry.type == "run.interrupted":
                chosen.append(replace(entry, data=self._waits()))
            elif entry.type.startswith("run."):
                chosen.append(entry)
        return chosen

    def _waits(self) -> dict[str, Json]:
        """The data of `run.interrupted`. A timer, a hold or a child has no id to be read by."""
        waits = self._state.interrupts.values()
        return {
            "interrupt_id": next(filter(None, map(_readable_id, waits)), None),
            "waits": [
                {"interrupt_id": _readable_id(k), "node_id": k.node, "type": k.waiting.type}
                for k in islice(waits, MAX_LISTED_WAITS)
            ],
        }


def _readable_id(interrupt: Interrupt) -> InterruptId | None:
    return interrupt.id if interrupt.waiting.workflow_type else None
